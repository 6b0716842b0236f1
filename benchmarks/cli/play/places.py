"""An action as a row of numbers, so that each key can set its own place in it."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.trees import leaves, map_leaves, map_space
from gym_demogrid.errors import DemoGridError, number, whole_number

_NO_BOUND = 2**31 - 1  # The largest value of a dtype says only that there is no bound.


def _bounds(space: spaces.Space[Any]) -> tuple[Any, Any, bool]:
    """The lowest and highest values, and whether they are whole numbers."""
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1, True
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1, True
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), 1, True
    if isinstance(space, spaces.Box):
        return space.low, space.high, space.dtype is not None and space.dtype.kind != "f"
    raise DemoGridError(f"keys can give Discrete, Box, MultiDiscrete and MultiBinary actions, and not {space}")


class Places:
    """Arrays are read in C order, and Dict and Tuple spaces part after part."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space, self._parts = space, map_space(lambda part: part, space)
        columns = [np.reshape(np.broadcast_arrays(*_bounds(part)), (3, -1)) for part in leaves(self._parts)]
        low, high, whole = np.hstack(columns).astype(float)
        self.low, self.high = np.where(low > -_NO_BOUND, low, -np.inf), np.where(high < _NO_BOUND, high, np.inf)
        self.whole = whole.astype(bool)
        self.is_discrete = isinstance(space, spaces.Discrete)

    def __len__(self) -> int:
        return len(self.low)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).all())

    def checked(self, name: str, place: int, value: Any) -> float:
        low, high = self.low[place], self.high[place]
        if self.whole[place]:
            whole = int(value) if isinstance(value, bool | float) and float(value).is_integer() else value
            return whole_number(name, whole, int(max(low, -_NO_BOUND)), int(min(high, _NO_BOUND)))
        # A bound of 0.7 in single precision is a little under the 0.7 that a user types.
        slack = 1e-6 * abs(value) if isinstance(value, float) and np.isfinite(value) else 0
        return float(np.clip(number(name, value, low - slack, high + slack), low, high))

    def row_of(self, name: str, action: Any) -> np.ndarray:
        """From an action of the space, or from its numbers in a list."""
        if isinstance(action, dict) and isinstance(self._parts, dict):
            action = tuple(action.get(key) for key in self._parts)
        values = [value for leaf in leaves(action) for value in np.array(leaf, object).ravel()]
        if len(values) != len(self):
            raise DemoGridError(
                f"{name} must have {len(self)} number{'s' * (len(self) > 1)} for {self.space}; got {action!r}"
            )
        return np.array([self.checked(name, place, value) for place, value in enumerate(values)], float)

    def action_of(self, row: np.ndarray) -> Any:
        values = iter(row)

        def next_part(part: Any) -> Any:
            array = np.fromiter(values, float, int(np.prod(part.shape))).astype(part.dtype).reshape(part.shape)
            return int(array) if isinstance(part, spaces.Discrete) else array

        return map_leaves(next_part, self._parts)
