"""The episode in progress."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gym_demogrid.data.codec import storable
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.records import MAX_RECORD_BYTES
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import leaves, snapshot, stack
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.recipes.success import LAST_STEP_KEY, Ending, Referee, SuccessRule, flagged_in

MAX_EPISODE_STEPS = 1_000_000


class Tape:
    """Copies one episode as it happens. `action` must already be a copy, taken before the env saw it."""

    def __init__(self, source: Source, referee: Referee, info_keys: Iterable[str] = ()) -> None:
        self.source, self.referee, self._success_key = source, referee, referee.rule.key
        self.info_keys = (info_keys,) if isinstance(info_keys, str) else tuple(info_keys)
        # The observation, action, reward, kept info and outcome of each step. A row is added in one operation, so
        # that an interrupt cannot leave half a step, or the last step without its ending.
        self.rows: list[tuple[Any, Any, float, Any, Any]] = []
        self.inherited_rows = 0  # From before a fork.
        self._start: tuple[Any, Any, Any] = None, None, None
        self._saw_success_key = False
        self._every_key = referee.rule.function is not None  # It may read any, however few are stored.
        self._keeps_info = bool(self.info_keys) or self._every_key

    @classmethod
    def of(cls, env: Env, recipe: Recipe | None = None, info_keys: Iterable[str] = (), success: Any = None) -> Tape:
        """For an env that `recipe` made, or else for any env and `success` rule."""
        source, rule = Source.of(env, recipe), recipe.success if recipe else SuccessRule.of(success)
        source.success = rule.text
        return cls(source, Referee.of(env, rule), info_keys)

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
        self.rows.append((snapshot(observation), None, 0.0, self._keeps_info and self._kept(info), None))

    def add(
        self, action: Any, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Mapping[str, Any]
    ) -> None:
        if self.rows:
            copy = observation.copy() if type(observation) is np.ndarray else snapshot(observation)  # Spares a call.
            outcome = terminated, truncated, info.get(LAST_STEP_KEY), (flag := info.get(self._success_key))
            if flag is not None:
                self._saw_success_key = True
            self.rows.append((copy, action, float(reward), self._keeps_info and self._kept(info), outcome))

    @property
    def longest(self) -> int:
        """How many steps of the episode in progress one record can hold."""
        step_bytes = sum(leaf.nbytes for leaf in leaves(self.rows[0][0]) if isinstance(leaf, np.ndarray))
        return min(MAX_EPISODE_STEPS, MAX_RECORD_BYTES // (step_bytes + 64) - 1)

    def _kept(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return {key: snapshot(info[key]) for key in (info if self._every_key else self.info_keys) if key in info}

    def episode(self) -> Episode | None:
        """What has been taped, or None before the first step."""
        if len(self.rows) < 2 or len(self.rows) == self.inherited_rows:
            return None
        observations, actions, rewards, infos, outcomes = zip(*self.rows, strict=True)
        terminated, truncated, reported, _ = outcomes[-1]
        seed, options, origin = self._start
        episode = Episode(  # By position, since keywords show in the time of recording short episodes.
            stack(self.source.observation_space, observations),
            stack(self.source.action_space, actions[1:]),
            np.array(rewards[1:], float),
            bool(terminated),
            bool(truncated),
            seed,
            options,
            None,
            list(infos) if self._every_key else [],
            origin,
        )
        flagged = flagged_in(outcome[3] for outcome in outcomes[1:]) if self._saw_success_key else None
        ending = Ending(terminated, truncated, rewards[-1], self.referee.counted(sum(rewards)), reported, flagged)
        episode.success = self.referee.judge(ending, episode)
        if self._keeps_info:
            kept = [{key: info[key] for key in self.info_keys if key in info} for info in infos]
            episode.infos = storable(kept) if self.info_keys else []
        return episode
