"""One recorded episode."""

import math
from collections.abc import Callable, Sized
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space

from gym_demogrid.data.deferred import Deferred
from gym_demogrid.data.trees import check_stacked, join, leaves, pick, same
from gym_demogrid.errors import DemoGridError


@dataclass(eq=False)
class Episode:
    """T steps: T+1 observations, and T actions and rewards. Nested spaces give dicts or tuples of arrays.

    What was never stored stays missing: there may be only T observations, and `rewards` may be None.
    """

    observations: Any
    actions: Any
    rewards: Any = None
    terminated: bool = False
    truncated: bool = False
    seed: int | None = None
    options: dict[str, Any] | None = None
    success: bool | None = None  # None where the env does not say.
    infos: list[dict[str, Any]] = field(default_factory=list)  # T+1 dicts of the chosen keys, or none.
    origin: dict[str, Any] | None = None  # What replays an episode that has no seed.
    actors: np.ndarray | None = None  # Who acted at each step: 0 is the demonstrator. None is 0 throughout.

    def __len__(self) -> int:
        return len(leaves(self.actions)[0] if self.rewards is None else self.rewards)

    @property
    def deferred(self) -> Deferred | None:
        """Its observations, if they are on disk."""
        return None

    @property
    def observation_count(self) -> int:
        if deferred := self.deferred:
            return deferred.rows
        seen = self.observations
        first: Any = seen if type(seen) is np.ndarray else next(iter(leaves(seen)), None)
        return len(first) if isinstance(first, list) or getattr(first, "shape", None) else len(self) + 1

    def changed(self, **changes: Any) -> Episode:
        """As `dataclasses.replace`, but it leaves observations on disk."""
        values = (
            {name: getattr(self, name) for name in FIELDS[1:]} | {"observations": vars(self)["observations"]} | changes
        )
        return (StoredEpisode if isinstance(values["observations"], Deferred) else Episode)(**values)

    def mapped(self, convert: Callable[[Any], Any], rows: int | None = None) -> Episode:
        """With converted observations. Those on disk are converted when they are read."""
        if self.deferred is None:
            return self.changed(observations=convert(self.observations))
        return self.changed(observations=self.deferred.mapped(convert, rows or self.deferred.rows))

    def with_next_observations(self) -> Episode | None:
        """Only the steps that a TD target can be made of, if there are any.

        A step that terminates needs no next observation, so its own fills that place.
        """
        if self.observation_count > len(self):
            return self
        if self.terminated:
            return self.mapped(_with_last_twice, len(self) + 1)
        if len(self) == 1:
            return None
        earlier = {name: None if (v := getattr(self, name)) is None else pick(v, slice(-1)) for name in _OF_STEPS}
        return self.changed(**earlier, truncated=False, infos=self.infos[:-1])

    def part(self, start: int, stop: int) -> Episode:
        """Some of its steps, with no seed to replay them from. It keeps the whole's success."""
        steps = {
            name: None if (v := getattr(self, name)) is None else pick(v, slice(start, stop)) for name in _OF_STEPS
        }
        ending = {} if stop >= len(self) else {"terminated": False, "truncated": False}
        rows = min(stop + 1, self.observation_count) - start
        seen = self.mapped(partial(pick, index=slice(start, stop + 1)), rows)
        return seen.changed(**steps, **ending, seed=None, origin=None, infos=[])

    @property
    def taught(self) -> np.ndarray:
        """At which steps the demonstrator acted."""
        return np.ones(len(self), bool) if self.actors is None else self.actors == 0

    @property
    def cut(self) -> bool:
        """Whether a reset, a close or an interrupt stopped it before the env ended it."""
        return not (self.terminated or self.truncated)

    @property
    def total_reward(self) -> float:
        """NaN without rewards."""
        return math.nan if self.rewards is None else float(self.rewards.sum())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Episode) and all(same(getattr(self, name), getattr(other, name)) for name in FIELDS)

    def __repr__(self) -> str:
        end = "cut" if self.cut else "terminated" if self.terminated else "truncated"
        return f"Episode({len(self)} steps, return {self.total_reward:g}, {end}, seed {self.seed})"

    def check(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        rewards = self.rewards
        fits = isinstance(rewards, np.ndarray) and rewards.ndim == 1 and rewards.dtype.kind in "iuf"
        if not (fits or (rewards is None and isinstance(leaves(self.actions)[0], Sized))) or not (steps := len(self)):
            raise DemoGridError("rewards must be a NumPy array of one number for each step, with at least one step")
        check_stacked("actions", action_space, self.actions, steps)
        if self.deferred is None:
            lacks_last = self.observation_count == steps
            name = "observations (one more than the actions, or as many)"
            check_stacked(name, observation_space, self.observations, steps + 1 - lacks_last)
        if self.actors is not None:
            check_stacked("actors", Discrete(256), self.actors, steps)
        self.check_details(steps)

    def check_details(self, steps: int) -> None:
        """All but the observations, actions and rewards."""
        if not isinstance(self.infos, list) or (self.infos and len(self.infos) != steps + 1):
            raise DemoGridError(f"infos must be an empty list, or a list of {steps + 1} dicts")
        values = self.terminated, self.truncated, self.seed, self.options, self.success, self.origin
        if not all(map(isinstance, values, _FIELD_TYPES.values(), strict=True)):
            name = next(name for name, kind in _FIELD_TYPES.items() if not isinstance(getattr(self, name), kind))
            raise DemoGridError(f"{name} cannot be a {type(getattr(self, name)).__name__}")
        if self.seed is not None and self.seed < 0:
            raise DemoGridError(f"seed cannot be negative; got {self.seed}")


class StoredEpisode(Episode):
    """One whose observations are read from disk when they are asked for."""

    @property
    def deferred(self) -> Deferred | None:
        return held if isinstance(held := vars(self)["observations"], Deferred) else None

    @property
    def observations(self) -> Any:
        return self.deferred.read() if self.deferred else vars(self)["observations"]

    @observations.setter
    def observations(self, values: Any) -> None:
        vars(self)["observations"] = values


def _with_last_twice(observations: Any) -> Any:
    return join([observations, pick(observations, slice(-1, None))])


FIELDS = tuple(Episode.__dataclass_fields__)
_OF_STEPS = ("actions", "rewards", "actors")
_FIELD_TYPES: dict[str, Any] = {
    "terminated": (bool, np.bool_),
    "truncated": (bool, np.bool_),
    "seed": (type(None), int, np.integer),
    "options": (type(None), dict),
    "success": (bool, type(None), np.bool_),
    "origin": (dict, type(None)),
}
