"""Images in a replay: each frame of a stack is stored once, and compressed."""

import math
from typing import Any

import numpy as np
import zstandard
from gymnasium import spaces

SMALLEST_FRAME = 4096  # Bytes. Smaller ones are not worth the time.


def holds_frames(space: spaces.Space[Any]) -> bool:
    if not (isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) in (2, 3, 4)):
        return False
    return math.prod(sorted(space.shape)[-2:]) >= SMALLEST_FRAME


class FrameColumn:
    """A slot holds its frames as bytes objects, which it shares with the slot before it wherever they are equal.

    It looks at the pixels, so it needs no word on whether, or how, the env stacks its frames.
    """

    def __init__(self, space: Any, slots: int) -> None:
        self.shape, self.ndim = space.shape, len(space.shape) + 1
        channels_last = len(self.shape) == 3 and np.argmin(self.shape) == 2
        is_one_frame = len(self.shape) == 2 or (channels_last and self.shape[2] in (1, 3))
        self._axis = None if is_one_frame else 2 if channels_last else 0  # That the frames are stacked along.
        count = 1 if self._axis is None else self.shape[self._axis]
        self._size = math.prod(self.shape) // count
        self.rows = np.empty((slots, count), object)
        self.rows.fill(zstandard.compress(bytes(self._size)))
        self._latest: dict[int, list[tuple[bytes, bytes]]] = {}  # Plain and compressed, of slots with no successor yet.

    def write(self, slots: np.ndarray, values: Any) -> None:
        values = np.asarray(values, np.uint8).reshape(len(slots), *self.shape)
        compress = zstandard.ZstdCompressor(1).compress
        for slot, value in zip(slots.tolist(), values, strict=True):
            known, own = self._latest.pop(slot - 1, []), list[tuple[bytes, bytes]]()
            for frame in [value] if self._axis is None else np.moveaxis(value, 2, 0) if self._axis else value:
                plain = frame.tobytes()
                # The copy drops the spare room that the compressor leaves after its output.
                own.append(
                    next((pair for pair in own + known if pair[0] == plain), None)
                    or (plain, bytes(memoryview(compress(plain))))
                )
            self.rows[slot], self._latest[slot] = [stored for _, stored in own], own

    def read(self, slots: np.ndarray) -> np.ndarray:
        wanted, expand = self.rows[slots].ravel().tolist(), zstandard.ZstdDecompressor().decompress
        plain = {stored: expand(stored) for stored in set(wanted)}
        frames = np.frombuffer(bytearray().join(map(plain.__getitem__, wanted)), np.uint8)
        if self._axis == 2:
            return np.moveaxis(frames.reshape(*slots.shape, self.shape[2], *self.shape[:2]), -3, -1)
        return frames.reshape(*slots.shape, *self.shape)

    __getitem__, __setitem__ = read, write

    def state_dict(self) -> dict[str, Any]:
        numbers: dict[bytes, int] = {}
        rows = [numbers.setdefault(stored, len(numbers)) for stored in self.rows.ravel().tolist()]
        return {"frames": list(numbers), "rows": rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows, self._latest = np.array(state["frames"], object)[state["rows"]].reshape(self.rows.shape), {}
