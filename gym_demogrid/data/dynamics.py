"""Asking an env what follows from a recorded observation, where that is all of its state, as in classic control."""

import copy
import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.data.episode import Episode
from gym_demogrid.errors import DemoGridError
from gym_demogrid.recipes.layers import Env, altering_layers

_STATES: dict[str, Callable[[Any], Any]] = {
    "CartPoleEnv": np.array,
    "MountainCarEnv": np.array,
    "Continuous_MountainCarEnv": np.array,
    "PendulumEnv": lambda seen: np.array([np.arctan2(seen[1], seen[0]), seen[2]]),
    "AcrobotEnv": lambda seen: np.array([np.arctan2(seen[1], seen[0]), np.arctan2(seen[3], seen[2]), *seen[4:]]),
}
SAMPLED_STEPS, CLEARLY_CLOSER, ROUGHLY = 1000, 0.2, 0.3


class Dynamics:
    """It steps a copy, so the env may be in use."""

    def __init__(self, env: Any) -> None:
        self._env, self._state_of = copy.copy(env), _STATES[type(env).__name__]
        self._env.render_mode = None

    @classmethod
    def of(cls, env: Env | None) -> Dynamics | None:
        if env is None or altering_layers(env):
            return None
        kind = type(env.unwrapped)
        if kind.__name__ == "AcrobotEnv" and not HAS_NATIVE_VECTOR:  # Gymnasium 0.29's cannot step on NumPy 2.
            return None
        return cls(env.unwrapped) if kind.__name__ in _STATES and kind.__module__.startswith("gymnasium.") else None

    def show(self, env: Any, observation: np.ndarray) -> None:
        """Put `env` itself in that state, to be drawn."""
        env.unwrapped.state = self._state_of(observation.astype(float))

    def step(self, observation: np.ndarray, action: Any) -> tuple[np.ndarray, float, bool]:
        self._env.state, self._env.steps_beyond_terminated = self._state_of(observation.astype(float)), None
        if isinstance(space := self._env.action_space, Discrete) and not 0 <= action < space.n:
            raise DemoGridError(f"the action {action} is not in {space}")
        following, reward, terminated, _, _ = self._env.step(action)
        return following, float(reward), bool(terminated)

    def _error(self, episodes: Sequence[Episode], shift: int) -> float:
        """As a share of how far a step moves."""
        steps = ((episode, at) for episode in episodes for at in range(1, len(episode) - 1))
        missed = moved = 0.0
        for episode, at in islice(steps, SAMPLED_STEPS):
            now, following = episode.observations[at : at + 2]
            missed += np.abs(self.step(now, episode.actions[at + shift])[0] - following).sum()
            moved += np.abs(following - now).sum()
        return missed / moved if moved else math.inf if missed else 0.0

    def explains(self, episodes: Sequence[Episode]) -> bool:
        """Whether they roughly follow it, and are not, say, scaled or from another version."""
        return self._error(episodes, 0) < ROUGHLY

    def shift_of(self, episodes: Sequence[Episode]) -> int:
        """1 if what follows each observation comes of the next step's action, -1 if of the last step's, or else 0."""
        errors = {shift: self._error(episodes, shift) for shift in (0, 1, -1)}
        best = min(errors, key=errors.__getitem__)
        return best if errors[best] < min(CLEARLY_CLOSER * errors[0], ROUGHLY) else 0


def shift_message(shift: int) -> str:
    whose = "next" if shift > 0 else "previous"
    return f"the actions are shifted by one step: what follows each observation comes of the {whose} step's action"
