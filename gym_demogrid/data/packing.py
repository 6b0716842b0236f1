"""Episodes as the payloads of records. Arrays are stored bare, so that loading need not parse or copy them."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from gym_demogrid.data.codec import decode, encode
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.records import framed, framed_value
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_leaves, map_space, pick

PACKED = b"\xc1ARR"  # MessagePack never uses the first byte.
_HEAD = struct.Struct("<4sIQ")  # That mark, the number of steps, and where the arrays end.
_ALIGNMENT = 16  # Enough for every dtype.


def _fields(attributes: dict[str, Any]) -> dict[str, Any]:
    """Without any that the user has added to the episode, which version 1 stored too."""
    return {name: attributes[name] for name in Episode.__dataclass_fields__}


class Packer:
    """Checks each episode against its source, and packs it."""

    def __init__(self, source: Source) -> None:
        self._spaces = source.observation_space, source.action_space
        self._is_array = (*(map_space(lambda leaf: isinstance(leaf, ARRAY_SPACES), s) for s in self._spaces), True)
        self._all_arrays, self._nested = all(leaves(self._is_array)), self._is_array != (True, True, True)
        self._layouts: dict[tuple[np.dtype[Any], ...], bytes] = {}

    def record(self, episode: Episode) -> bytes:
        episode.check(*self._spaces)
        if not self._all_arrays:
            return framed_value(_fields(vars(episode)))
        trees = episode.observations, episode.actions, episode.rewards
        arrays: Sequence[np.ndarray] = trees
        if self._nested:  # In the order of the spaces' keys, so that the dtypes alone decide the layout.
            trees = map_leaves(lambda _, leaf: leaf, self._is_array, trees)
            arrays = leaves(trees)
        parts: list[Any] = [b""]
        end, dtypes = _HEAD.size, []
        for array in arrays:
            parts.append(np.ascontiguousarray(array))
            end += array.nbytes
            if padding := -end % _ALIGNMENT:
                parts.append(bytes(padding))
                end += padding
            dtypes.append(array.dtype)
        if (layout := self._layouts.get(key := tuple(dtypes))) is None:
            layout = self._layouts[key] = encode(list(pick(trees, slice(0))))
        parts[0] = _HEAD.pack(PACKED, len(episode.rewards), end)
        ending = episode.terminated, episode.truncated
        rest = encode([layout, *ending, episode.seed, episode.options, episode.success, episode.infos, episode.origin])
        parts.append(rest)
        return framed(parts, end + len(rest))


class _Layout:
    """Where a payload's arrays are, worked out from an episode's observations, actions and rewards with no rows."""

    def __init__(self, encoded: bytes) -> None:
        self._empty = observations, actions, rewards = tuple(decode(encoded))
        self._nested = not all(isinstance(tree, np.ndarray) for tree in self._empty)
        self._columns = [
            (extra_rows, leaf.shape[1:], leaf.dtype, leaf.itemsize * math.prod(leaf.shape[1:]))
            for extra_rows, tree in ((1, observations), (0, actions), (0, rewards))
            for leaf in leaves(tree)
        ]

    def trees(self, payload: bytearray, steps: int) -> Sequence[Any]:
        arrays, start = [], _HEAD.size
        for extra_rows, shape, dtype, row_bytes in self._columns:
            rows = steps + extra_rows
            arrays.append(np.ndarray((rows, *shape), dtype, payload, start))
            start += rows * row_bytes
            start += -start % _ALIGNMENT
        if start != len(payload) or not steps:
            raise ValueError("its arrays do not match its number of steps")
        if not self._nested:
            return arrays
        arrays.reverse()
        return map_leaves(lambda _: arrays.pop(), self._empty)


class Unpacker:
    """Unpacks each episode, and checks it against its source."""

    def __init__(self, source: Source) -> None:
        self._spaces = source.observation_space, source.action_space
        self._fitting: dict[bytes, _Layout] = {}  # Arrays that fit the spaces once fit them at any length.

    def episode(self, payload: bytearray) -> Episode:
        """The episode's arrays keep `payload` as their memory."""
        mark, steps, end = _HEAD.unpack_from(payload)
        if mark != PACKED:
            episode = Episode(**_fields(decode(payload)))
            episode.check(*self._spaces)
            return episode
        encoded, *details = decode(payload[end:])
        del payload[end:]  # Large infos would otherwise stay in memory twice.
        known = self._fitting.get(encoded)
        layout = known or _Layout(encoded)
        episode = Episode(*layout.trees(payload, steps), *details)
        if known:
            episode.check_details(steps)
        else:
            episode.check(*self._spaces)
            self._fitting[encoded] = layout
        return episode
