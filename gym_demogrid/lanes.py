"""Many envs of one recipe, stepped together: on the engine where that is provably the same, or else by Gymnasium."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from gym_demogrid.data.trees import map_leaves, map_space
from gym_demogrid.playing import Step
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.scoring import Score, Scorekeeper
from gym_demogrid.recipes.success import SuccessRule

Steps = tuple[Any, np.ndarray, np.ndarray, np.ndarray]  # Stacked observations, rewards, terminated and truncated.


class Reset(NamedTuple):
    seed: int | None
    options: dict[str, Any] | None = None


class Lanes(Protocol):
    """After an episode ends, that lane spends the next `step` on its reset, on every Gymnasium version."""

    ended: np.ndarray

    def reset(self, resets: Sequence[Reset]) -> Any: ...

    def step(self, actions: Any) -> Steps: ...

    def score(self, lane: int) -> Score:
        """Of that lane's episode, ended or not."""

    def close(self) -> None: ...


def make_lanes(make_env: Callable[[], Env], count: int, rule: SuccessRule) -> Lanes:
    first = make_env()
    if compiled_form(first) and rule.function is None:  # A function needs whole episodes.
        from gym_demogrid.compiled_lanes import CompiledLanes

        return CompiledLanes(first, count, rule)
    return GymnasiumLanes([first, *(make_env() for _ in range(count - 1))], rule)


class _Lane(Scorekeeper):
    """It resets itself and keeps its endings from the vector env, whose autoreset differs between versions."""

    start, ending = Reset(None), (False, False)

    def __init__(self, env: Env, rule: SuccessRule, first: Env) -> None:
        super().__init__(env, rule)
        # A custom space may be equal only to itself, which the vector env would refuse.
        self.observation_space, self.action_space = first.observation_space, first.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        start, self.start, self.ending = self.start, Reset(None), (False, False)
        return super().reset(seed=start.seed, options=start.options)[0], {}

    def step(self, action: Any) -> Step:
        if any(self.ending):
            return self.reset()[0], 0.0, False, False, {}
        observation, reward, terminated, truncated, _ = super().step(action)
        self.ending = terminated, truncated
        return observation, float(reward), False, False, {}


class GymnasiumLanes:
    checkpointed = ()  # Nothing can put such envs back as they were.

    def __init__(self, envs: list[Env], rule: SuccessRule) -> None:
        self._lanes = [_Lane(env, rule, envs[0]) for env in envs]
        self._vector = gym.vector.SyncVectorEnv([partial(self._lanes.__getitem__, at) for at in range(len(envs))])
        self._tree = map_space(lambda leaf: None, envs[0].observation_space)
        self.ended = np.zeros(len(envs), bool)

    def _stacked(self, observations: Any) -> Any:
        """Gymnasium gives text and the like as tuples, which here stand for Tuple spaces."""
        return map_leaves(lambda _, leaf: list(leaf) if isinstance(leaf, tuple) else leaf, self._tree, observations)

    def reset(self, resets: Sequence[Reset]) -> Any:
        for lane, start in zip(self._lanes, resets, strict=True):
            lane.start = start
        self.ended = np.zeros_like(self.ended)
        return self._stacked(self._vector.reset()[0])

    def step(self, actions: Any) -> Steps:
        observations, rewards, *_ = self._vector.step(actions)
        terminated, truncated = np.array([lane.ending for lane in self._lanes], bool).T.copy()
        self.ended = terminated | truncated
        return self._stacked(observations), rewards, terminated, truncated

    def score(self, lane: int) -> Score:
        return self._lanes[lane].score()

    def close(self) -> None:
        self._vector.close()
