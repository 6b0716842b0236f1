"""Episodes as the payloads of records. Arrays are stored bare, so that loading need not parse or copy them."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gym_demogrid.data.codec import decode, encode
from gym_demogrid.data.episode import FIELDS, Episode
from gym_demogrid.data.records import framed, framed_value, uncompressed
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_leaves, map_space, pick

PACKED = b"\xc1ARR"  # MessagePack never uses the first byte.
SPLIT = b"\xc1OBS"
SPLIT_FROM = 2**18  # Bytes of observations.
_HEAD = struct.Struct("<4sIQ")  # That mark, the number of steps, and where the arrays end.
_ALIGNMENT = 16  # Enough for every dtype.


def _fields(attributes: dict[str, Any]) -> dict[str, Any]:
    """Without any that the user has added to the episode, which version 1 stored too."""
    return {name: attributes[name] for name in FIELDS if name != "actors" or attributes.get(name) is not None}


def bytes_in(observations: Any) -> int:
    if type(observations) is np.ndarray:
        return observations.nbytes
    return sum(leaf.nbytes for leaf in leaves(observations) if isinstance(leaf, np.ndarray))


def observations_record(observations: Any) -> tuple[bytes, Any]:
    """Also returns their outline: the same tree with no rows in its arrays. Other leaves stay in that."""
    arrays = [np.ascontiguousarray(leaf) for leaf in leaves(observations) if isinstance(leaf, np.ndarray)]
    parts = [part for array in arrays for part in (array, bytes(-array.nbytes % _ALIGNMENT)) if len(part)]
    outline = map_leaves(lambda leaf: leaf[:0].copy() if isinstance(leaf, np.ndarray) else leaf, observations)
    return framed(parts, sum(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays)), outline


def observations_from(outline: Any, rows: int, payload: bytearray) -> Any:
    start = 0

    def filled(leaf: Any) -> Any:
        nonlocal start
        if not isinstance(leaf, np.ndarray):
            return leaf
        array = np.ndarray((rows, *leaf.shape[1:]), leaf.dtype, payload, start)
        start += array.nbytes + -array.nbytes % _ALIGNMENT
        return array

    observations = map_leaves(filled, outline)
    if start != len(payload):
        raise ValueError("its observations do not match its number of steps")
    return observations


class Packer:
    """Checks each episode against its source, and packs it."""

    def __init__(self, source: Source) -> None:
        self._spaces = source.observation_space, source.action_space
        self._is_array = (*(map_space(lambda leaf: isinstance(leaf, ARRAY_SPACES), s) for s in self._spaces), True)
        self._all_arrays, self._nested = all(leaves(self._is_array)), self._is_array != (True, True, True)
        self._layouts: dict[tuple[np.dtype[Any], ...], bytes] = {}

    def record(self, episode: Episode) -> bytes:
        episode.check(*self._spaces)
        observations = episode.observations
        if bytes_in(observations) >= SPLIT_FROM:
            record, outline = observations_record(observations)
            others = _fields(vars(episode)) | {"observations": outline, "rows": episode.observation_count}
            return uncompressed(b"".join([SPLIT, framed_value(others), record]))
        whole = episode.rewards is not None and episode.observation_count > len(episode.rewards)
        if not (self._all_arrays and whole and episode.actors is None):
            return framed_value(_fields(vars(episode) | {"observations": observations}))
        trees = observations, episode.actions, episode.rewards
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

    def without_observations(self, payload: bytearray) -> tuple[Episode, Callable[[bytearray], Any], int]:
        """From the first part of a split record. Also returns what unpacks the second, and how many rows that has."""
        values = decode(payload)
        outline, rows = values["observations"], values["rows"]
        # Arrays that take no memory stand in for them, to be checked.
        stand_in = map_leaves(
            lambda v: np.broadcast_to(np.zeros((), v.dtype), (rows, *v.shape[1:])) if isinstance(v, np.ndarray) else v,
            outline,
        )
        episode = Episode(**_fields(values | {"observations": stand_in}))
        episode.check(*self._spaces)
        return episode, partial(observations_from, outline, rows), rows

    def observations(self, payload: bytearray) -> Any:
        return self.episode(payload).observations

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
