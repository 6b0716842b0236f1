"""List the envs and agents."""

import argparse
import textwrap

import gymnasium as gym


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> None:
    from gymnasium.envs.registration import load_env_creator

    from gym_demogrid.baselines.registry import AGENTS
    from gym_demogrid.registration import ENVS

    def show(name: str, about: str) -> None:
        print(textwrap.fill(about, 100, initial_indent=f"  {name:29}", subsequent_indent=" " * 31))

    print("Envs")
    for env_id in ENVS:
        show(env_id, (load_env_creator(str(gym.registry[env_id].entry_point)).__doc__ or "").split("\n")[0])
    print("\nAgents")
    for name, entry in AGENTS.items():
        show(name, entry.about + (f" [{entry.extra}]" if entry.extra else ""))
    show("sb3:NAME", "A stable-baselines3 algorithm, such as sb3:PPO [baselines]")
    show("module:Class", "An agent of your own")
    print("\nBrackets name the extra that an agent needs.")
