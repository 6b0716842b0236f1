"""Scripted demonstrators for the DemoGrid envs."""

from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.errors import DemoGridError, probability, whole_number


class Demonstrator:
    """Call `reset()` before each episode, then call it with each observation to get an action.

    It assumes that its action is carried out. If another one is, say so with `took(action)`.
    """

    def __init__(self, expert: Any, action_count: int, error_rate: float, seed: int | None) -> None:
        self.expert = expert
        self.action_count = action_count
        self.error_rate = probability("error_rate", error_rate)
        # A stream of its own, apart from any generator that the user made from the same seed.
        self.rng = np.random.default_rng(None if seed is None else [whole_number("seed", seed, 0), 1])

    def reset(self) -> None:
        self.expert.reset()

    def __call__(self, observation: Any) -> int:
        action = self.expert.choose(observation)
        if self.error_rate and self.rng.random() < self.error_rate:
            action = int(self.rng.integers(self.action_count))
        self.expert.took(action)
        return action

    def took(self, action: int) -> None:
        self.expert.took(whole_number("action", action, 0, self.action_count - 1))


def has_demonstrator(env: gym.Env[Any, Any]) -> bool:
    return hasattr(env.unwrapped, "expert") and hasattr(env.unwrapped, "world")


def make_demonstrator(env: gym.Env[Any, Any], error_rate: float = 0.0, seed: int | None = None) -> Demonstrator:
    """The env's scripted demonstrator. With probability `error_rate` it takes a uniformly random action."""
    inner: Any = env.unwrapped
    if not has_demonstrator(env):
        name = inner.spec.id if inner.spec else type(inner).__name__
        raise DemoGridError(f"{name} has no scripted demonstrator; only DemoGrid envs do")
    if env.observation_space != inner.observation_space:
        raise DemoGridError(
            f"the demonstrator reads the env's own observations, {inner.observation_space}, "
            f"but a wrapper has changed them to {env.observation_space}"
        )
    return Demonstrator(inner.expert(), inner.world.action_count, error_rate, seed)
