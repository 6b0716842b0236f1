"""List the envs, agents and studies."""

import argparse
import textwrap
import tomllib

import gymnasium as gym


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> None:
    from gym_demogrid.baselines.registry import AGENTS
    from gym_demogrid.benchmarks.planning.shipped import shipped_studies
    from gym_demogrid.recipes.recipe import env_creator
    from gym_demogrid.registration import BANDIT_ID, ENVS

    def show(name: str, about: str) -> None:
        print(textwrap.fill(about, 100, initial_indent=f"  {name:29}", subsequent_indent=" " * 31))

    print("Envs")
    for env_id in (*ENVS, BANDIT_ID):
        show(env_id, (env_creator(gym.registry[env_id]).__doc__ or "").split("\n")[0])
    print("\nAgents")
    for name, entry in AGENTS.items():
        show(name, entry.about + (f" [{entry.extra}]" if entry.extra else ""))
    show("sb3:NAME", "An algorithm of stable-baselines3 [baselines] or sb3-contrib [contrib], such as sb3:PPO")
    show("sb3:NAME+demos", "An off-policy one with demonstrations in its replay [baselines]")
    show("sb3:NAME+bc", "Any of them, starting from a cloned policy [baselines]")
    show("module:Class", "An agent of your own, or your subclass of an SB3 algorithm")
    print("\nStudies")
    for name, path in shipped_studies().items():
        show(name, tomllib.loads(path.read_text(encoding="utf-8"))["title"])
    print("\nBrackets name the extra that an agent needs.")
