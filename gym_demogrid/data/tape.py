"""The episode in progress."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gym_demogrid.data.codec import storable
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import snapshot, stack


def episode_success(is_success: Any, total_reward: float, reward_threshold: float | None) -> bool | None:
    """The env's own word, or else whether the return reaches the threshold that it was registered with."""
    if is_success is not None:
        return bool(is_success)
    return None if reward_threshold is None else bool(total_reward >= reward_threshold)


class Tape:
    """Copies one episode as it happens. `action` must already be a copy, taken before the env saw it."""

    def __init__(self, source: Source, reward_threshold: float | None, info_keys: Iterable[str] = ()) -> None:
        self.source, self.reward_threshold = source, reward_threshold
        self.info_keys = (info_keys,) if isinstance(info_keys, str) else tuple(info_keys)
        # The observation, action, reward, kept info and outcome of each step. A row is added in one operation, so
        # that an interrupt cannot leave half a step, or the last step without its ending.
        self.rows: list[tuple[Any, Any, float, Any, Any]] = []
        self.inherited_rows = 0  # From before a fork.
        self._start: tuple[Any, Any, Any] = None, None, None

    def begin(
        self,
        observation: Any,
        info: Mapping[str, Any],
        seed: int | None,
        options: Mapping[str, Any] | None = None,
        origin: dict[str, Any] | None = None,
    ) -> None:
        self.rows.clear()
        self.inherited_rows = 0
        self._start = seed, options and storable(dict(options)), origin
        self.rows.append((snapshot(observation), None, 0.0, self.info_keys and self._kept(info), None))

    def add(
        self, action: Any, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Mapping[str, Any]
    ) -> None:
        if self.rows:
            copy = observation.copy() if type(observation) is np.ndarray else snapshot(observation)  # Spares a call.
            outcome = terminated, truncated, info.get("is_success")
            self.rows.append((copy, action, float(reward), self.info_keys and self._kept(info), outcome))

    def _kept(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return {key: snapshot(info[key]) for key in self.info_keys if key in info}

    def episode(self) -> Episode | None:
        """What has been taped, or None before the first step."""
        if len(self.rows) < 2 or len(self.rows) == self.inherited_rows:
            return None
        observations, actions, rewards, infos, outcomes = zip(*self.rows, strict=True)
        terminated, truncated, is_success = outcomes[-1]
        seed, options, origin = self._start
        return Episode(  # By position, since keywords show in the time of recording short episodes.
            stack(self.source.observation_space, observations),
            stack(self.source.action_space, actions[1:]),
            np.array(rewards[1:], float),
            bool(terminated),
            bool(truncated),
            seed,
            options,
            episode_success(is_success, sum(rewards), self.reward_threshold),
            storable(list(infos)) if self.info_keys else [],
            origin,
        )
