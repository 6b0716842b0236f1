"""One recorded episode."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from gym_demogrid.data.trees import check_stacked, same
from gym_demogrid.errors import DemoGridError


@dataclass(eq=False)
class Episode:
    """T steps: T+1 observations, and T actions and rewards. Nested spaces give dicts or tuples of arrays."""

    observations: Any
    actions: Any
    rewards: np.ndarray
    terminated: bool = False
    truncated: bool = False
    seed: int | None = None
    options: dict[str, Any] | None = None
    success: bool | None = None  # None where the env does not say.
    infos: list[dict[str, Any]] = field(default_factory=list)  # T+1 dicts of the chosen keys, or none.
    origin: dict[str, Any] | None = None  # What replays an episode that has no seed.

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def cut(self) -> bool:
        """Whether a reset, a close or an interrupt stopped it before the env ended it."""
        return not (self.terminated or self.truncated)

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Episode) and same(vars(self), vars(other))

    def __repr__(self) -> str:
        end = "cut" if self.cut else "terminated" if self.terminated else "truncated"
        return f"Episode({len(self)} steps, return {self.total_reward:g}, {end}, seed {self.seed})"

    def check(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        rewards = self.rewards
        if not (isinstance(rewards, np.ndarray) and rewards.ndim == 1 and len(rewards) and rewards.dtype.kind in "iuf"):
            raise DemoGridError("rewards must be a NumPy array of one number for each step, with at least one step")
        steps = len(rewards)
        check_stacked("actions", action_space, self.actions, steps)
        check_stacked("observations (one more than the actions)", observation_space, self.observations, steps + 1)
        self.check_details(steps)

    def check_details(self, steps: int) -> None:
        """All but the observations, actions and rewards."""
        if not isinstance(self.infos, list) or (self.infos and len(self.infos) != steps + 1):
            raise DemoGridError(f"infos must be an empty list, or a list of {steps + 1} dicts")
        values = self.terminated, self.truncated, self.seed, self.options, self.success, self.origin
        if not all(map(isinstance, values, _FIELD_TYPES.values())):
            name = next(name for name, kind in _FIELD_TYPES.items() if not isinstance(getattr(self, name), kind))
            raise DemoGridError(f"{name} cannot be a {type(getattr(self, name)).__name__}")
        if self.seed is not None and self.seed < 0:
            raise DemoGridError(f"seed cannot be negative; got {self.seed}")


_FIELD_TYPES: dict[str, Any] = {
    "terminated": (bool, np.bool_),
    "truncated": (bool, np.bool_),
    "seed": (type(None), int, np.integer),
    "options": (type(None), dict),
    "success": (bool, type(None), np.bool_),
    "origin": (dict, type(None)),
}
