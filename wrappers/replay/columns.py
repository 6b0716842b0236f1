"""Compact arrays of observations or actions, one row for each slot."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.trees import ARRAY_SPACES, map_leaves, map_space
from gym_demogrid.engine.jit import kernel
from gym_demogrid.wrappers.replay.frames import FrameColumn, holds_frames

_PACK_FROM = 32


@kernel
def _pack(values: np.ndarray, slots: np.ndarray, rows: np.ndarray) -> bool:
    """Write each value as a bit. Returns False, with the rows unfit to read, if one is neither 0 nor 1."""
    for at in range(len(slots)):
        source, row = values[at], rows[slots[at]]
        for byte in range(len(row)):
            row[byte] = 0
        for place in range(len(source)):
            if source[place] != 0:
                if source[place] != 1:
                    return False
                row[place >> 3] |= 128 >> (place & 7)
    return True


class Column:
    """One leaf space. Vectors of zeros and ones take a bit each, until a value arrives that is neither."""

    checkpointed = ("rows", "packed")

    def __init__(self, space: spaces.Space[Any], slots: int) -> None:
        fixed = isinstance(space, ARRAY_SPACES)
        self.shape: tuple[int, ...] = tuple(space.shape or ()) if fixed else ()
        self.dtype = np.dtype(space.dtype if fixed else object)
        self.size = int(np.prod(self.shape))
        unit_box = isinstance(space, spaces.Box) and (space.low == 0).all() and (space.high == 1).all()
        binary = unit_box or isinstance(space, spaces.MultiBinary)
        self.packed = binary and self.size >= _PACK_FROM and self.dtype != np.float16  # Numba has no float16.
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
            if _pack(np.asarray(values, self.dtype).reshape(len(slots), self.size), slots, self.rows):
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

    checkpointed = ("tree",)

    def __init__(self, tree: Any) -> None:
        self.tree = tree

    def write(self, slots: np.ndarray, values: Any) -> None:
        map_leaves(lambda column, leaf: column.write(slots, leaf), self.tree, values)

    def read(self, slots: np.ndarray) -> Any:
        return map_leaves(lambda column: column.read(slots), self.tree)


def make_columns(space: spaces.Space[Any], slots: int) -> Column | FrameColumn | Columns:
    tree = map_space(lambda leaf: (FrameColumn if holds_frames(leaf) else Column)(leaf, slots), space)
    return Columns(tree) if isinstance(tree, dict | tuple) else tree
