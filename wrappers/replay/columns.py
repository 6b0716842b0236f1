"""Compact arrays of observations or actions, one row for each slot."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.trees import ARRAY_SPACES, map_leaves, map_space

_PACK_FROM = 32


class Column:
    """One leaf space. Vectors of zeros and ones take a bit each, until a value arrives that is neither."""

    def __init__(self, space: spaces.Space[Any], slots: int) -> None:
        fixed = isinstance(space, ARRAY_SPACES)
        self.shape: tuple[int, ...] = tuple(space.shape or ()) if fixed else ()
        self.dtype = np.dtype(space.dtype if fixed else object)
        self.size = int(np.prod(self.shape))
        unit_box = isinstance(space, spaces.Box) and (space.low == 0).all() and (space.high == 1).all()
        self.packed = self.size >= _PACK_FROM and (unit_box or isinstance(space, spaces.MultiBinary))
        # Zeros cost no memory until they are written to.
        self.rows = (
            np.zeros((slots, -(-self.size // 8)), np.uint8)
            if self.packed
            else np.zeros((slots, *self.shape), self.dtype)
        )

    def write(self, slots: np.ndarray, values: Any) -> None:
        if self.dtype == object:
            values = np.fromiter(values, object, len(slots))
        elif self.packed:
            flat = np.reshape(values, (len(slots), self.size))
            ones = flat == 1
            if np.count_nonzero(ones) == np.count_nonzero(flat != 0):
                self.rows[slots] = np.packbits(ones, axis=1)
                return
            self._unpack()
        self.rows[slots] = np.asarray(values).reshape(len(slots), *self.shape)

    def _unpack(self) -> None:
        used = np.flatnonzero(self.rows.any(axis=1))
        rows = np.zeros((len(self.rows), *self.shape), self.dtype)
        rows[used] = self.read(used)
        self.rows, self.packed = rows, False

    def read(self, slots: np.ndarray) -> np.ndarray:
        rows = self.rows.take(slots, axis=0)
        if not self.packed:
            return rows
        return np.unpackbits(rows, axis=-1, count=self.size).astype(self.dtype).reshape(*slots.shape, *self.shape)


class Columns:
    """A `Column` for each leaf of a space."""

    def __init__(self, space: spaces.Space[Any], slots: int) -> None:
        self.tree = map_space(lambda leaf: Column(leaf, slots), space)

    def write(self, slots: np.ndarray, values: Any) -> None:
        map_leaves(lambda column, leaf: column.write(slots, leaf), self.tree, values)

    def read(self, slots: np.ndarray) -> Any:
        if isinstance(self.tree, Column):
            return self.tree.read(slots)
        return map_leaves(lambda column: column.read(slots), self.tree)
