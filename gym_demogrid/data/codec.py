"""Plain data to bytes and back, through MessagePack. Reading builds values and never runs code."""

import os
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache, partial
from typing import Any

import msgpack
import numpy as np
from gymnasium.spaces import GraphInstance

from gym_demogrid.errors import DemoGridError

_ARRAY, _SCALAR, _TUPLE, _BIG_INT, _GRAPH, _UNSTORED = range(1, 7)
_PLAIN_KINDS = "biufcSU"
_MAX_DEPTH = 32
_FIRST_BUFFER = 1024  # It grows as needed. The default is too large to allocate for each small array.
_NUMPY_VALUES = (np.ndarray, np.generic)
_make_extension = partial(tuple.__new__, msgpack.ExtType)  # Its constructor checks what is known to hold.

# Whatever a library raises over bytes that are not what they claim. Gymnasium 0.29 checks by assertion.
MALFORMED = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    RecursionError,
    SyntaxError,
    struct.error,
    zlib.error,
)


@dataclass(frozen=True)
class Unstored:
    """Stands for an object that is not plain data, such as a function among an env's arguments."""

    type_name: str


@lru_cache(maxsize=64)
def _dtype(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.kind not in _PLAIN_KINDS:
        raise ValueError(f"arrays of {dtype} are not allowed")
    return dtype


@lru_cache(maxsize=1024)
def _array_head(dtype: np.dtype[Any], shape: tuple[int, ...], size: int) -> bytes:
    """What comes before the bytes of any array like this."""
    packed = msgpack.packb((dtype.str, shape, bytes(size)), buf_size=_FIRST_BUFFER)
    return packed[: len(packed) - size]


def _extension(value: Any) -> Any:
    if isinstance(value, _NUMPY_VALUES) and value.dtype.kind in _PLAIN_KINDS:
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
        raw = value.tobytes()
        return _make_extension((code, _array_head(value.dtype, value.shape, len(raw)) + raw))
    if isinstance(value, tuple):
        return msgpack.ExtType(_GRAPH if isinstance(value, GraphInstance) else _TUPLE, encode(list(value)))
    if type(value) is int:
        return _make_extension((_BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)))
    if isinstance(value, Unstored):
        return msgpack.ExtType(_UNSTORED, value.type_name.encode())
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    plain: Any
    for plain in (dict, list, str, int, float):
        if isinstance(value, plain):
            return plain(value)
    raise DemoGridError(f"cannot store a {type(value).__name__}: only numbers, text, arrays and containers of them")


def encode(value: Any) -> bytes:
    return msgpack.packb(
        value, default=_extension, strict_types=True, unicode_errors="surrogatepass", buf_size=_FIRST_BUFFER
    )


def _restore(code: int, payload: bytes, depth: int = 0) -> Any:
    if code == _ARRAY:
        name, shape, raw = msgpack.unpackb(payload)
        if type(raw) is not bytes:  # A number here would be taken for a size to allocate.
            raise ValueError("an array has no bytes")
        return np.ndarray(shape, _dtype(name), bytearray(raw))
    if code == _BIG_INT:
        return int.from_bytes(payload, "little", signed=True)
    if code == _SCALAR:
        return _restore(_ARRAY, payload)[()]
    if code in (_TUPLE, _GRAPH) and depth < _MAX_DEPTH:
        items = decode(payload, partial(_restore, depth=depth + 1))
        return tuple(items) if code == _TUPLE else GraphInstance(*items)
    if code == _UNSTORED:
        return Unstored(payload.decode())
    raise ValueError(f"unknown or too deeply nested value of type {code}")


def decode(data: bytes | bytearray | memoryview, restore: Callable[[int, bytes], Any] = _restore) -> Any:
    return msgpack.unpackb(data, ext_hook=restore, strict_map_key=False, unicode_errors="surrogatepass")


def storable(value: Any) -> Any:
    """A copy of `value` as it will be read back, with `Unstored` in place of what is not plain data."""
    try:
        return decode(encode(value))
    except DemoGridError:
        if isinstance(value, dict):
            return {storable(key): storable(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(storable, value))
        return Unstored(type(value).__name__)


def is_plain(value: Any) -> bool:
    """Whether all of a value that was read back had been stored."""
    if isinstance(value, dict | list | tuple):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, Unstored)
