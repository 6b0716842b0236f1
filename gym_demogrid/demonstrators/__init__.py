"""Scripted demonstrators for the DemoGrid envs."""

from typing import Any

from gym_demogrid.errors import DemoGridError, probability, whole_number
from gym_demogrid.playing import Policy, as_policy
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.offers import compiled_form, grid_inside
from gym_demogrid.seeding import Stream, fresh_seed


class Demonstrator:
    """Call `reset()` before each episode, then call it with each observation to get an action.

    It assumes that its action is carried out. If another one is, say so with `took(action)`.
    """

    def __init__(self, expert: Any, action_count: int, error_rate: float, seed: int | None) -> None:
        self.expert = expert
        self.action_count = action_count
        self.error_rate = probability("error_rate", error_rate)
        # A stream of its own, apart from any generator that the user made from the same seed.
        self.rng = Stream.DEMONSTRATOR.of(fresh_seed() if seed is None else whole_number("seed", seed, 0))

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


def has_demonstrator(env: Env) -> bool:
    grid = grid_inside(env)
    return grid is not None and env.action_space == grid.action_space


def make_demonstrator(env: Env, error_rate: float = 0.0, seed: int | None = None) -> Demonstrator:
    """The env's scripted demonstrator. With probability `error_rate` it takes a uniformly random action."""
    grid = grid_inside(env)
    if grid is None:
        inner = env.unwrapped
        name = inner.spec.id if inner.spec else type(inner).__name__
        raise DemoGridError(f"{name} has no scripted demonstrator; only DemoGrid envs do")
    if env.observation_space != grid.observation_space:
        raise DemoGridError(
            f"the demonstrator reads the env's own observations, {grid.observation_space}, "
            f"but a wrapper has changed them to {env.observation_space}"
        )
    return Demonstrator(grid.expert(), grid.world.action_count, error_rate, seed)


def demonstrator_on(env: Env, error_rate: float, seed: int | None) -> Policy:
    """For this very env. It looks past the wrappers, so they may change the observations in any way."""
    teacher, grid = make_demonstrator(env.unwrapped, error_rate, seed), grid_inside(env)
    if not has_demonstrator(env):
        raise DemoGridError(
            f"the demonstrator has the env's own actions, and a wrapper has made them {env.action_space}"
        )
    if grid is None or compiled_form(env):
        return as_policy(teacher)
    return as_policy(teacher)._replace(act=lambda observation: teacher(grid.current_observation()))
