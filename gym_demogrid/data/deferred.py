"""Observations that stay on disk until they are asked for."""

import io
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.data.codec import MALFORMED
from gym_demogrid.data.records import FRAME, read_record
from gym_demogrid.data.trees import leaves
from gym_demogrid.errors import DemoFileError

HELD_BYTES = 2**26  # Demonstrations up to this size are simply held in memory.
_by_path = ContextVar("by_path", default=False)
_latest: list[tuple[Deferred, Any]] = []


@contextmanager
def pickled_by_path() -> Iterator[None]:
    """For a process that shares this disk. Any other pickle holds the data itself, so that it outlives the file."""
    token = _by_path.set(True)
    try:
        yield
    finally:
        _by_path.reset(token)


class OpenFile:
    """It stays open, so renaming, replacing or deleting the file costs its readers nothing."""

    def __init__(self, descriptor: int, path: str) -> None:
        self.descriptor, self.path = descriptor, path
        weakref.finalize(self, os.close, descriptor)

    def is_at_its_path(self) -> bool:
        return os.path.exists(self.path) and os.path.samestat(os.stat(self.path), os.fstat(self.descriptor))

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self.path,)


def _opened(path: str) -> OpenFile:
    return OpenFile(os.open(path, os.O_RDONLY), path)


class Place(NamedTuple):
    """Of one record. Its frame tells whether the file still holds that record there."""

    file: OpenFile | bytes
    start: int
    frame: bytes
    name: str

    def stored(self) -> bytes:
        if isinstance(self.file, bytes):
            return self.file
        return os.pread(self.file.descriptor, FRAME.size + FRAME.unpack(self.frame)[0], self.start)

    def __reduce__(self) -> tuple[Any, ...]:
        shared = _by_path.get() and isinstance(self.file, OpenFile) and self.file.is_at_its_path()
        return Place, (self.file if shared else self.stored(), *self[1:])


def _read(place: Place, unpack: Callable[[bytearray], Any]) -> Any:
    stored = place.stored()
    try:
        if not stored.startswith(place.frame):
            raise ValueError("the file has been written over")
        return unpack(read_record(io.BytesIO(stored), len(stored))[0])
    except MALFORMED as error:
        raise DemoFileError(f"{place.name} is damaged: {error}. `demogrid convert --salvage` copies the rest") from None


def _converted(convert: Callable[[Any], Any], original: Deferred) -> Any:
    return convert(original.read())


class Deferred:
    def __init__(self, rows: int, load: Callable[[], Any], place: Place | None = None) -> None:
        self.rows, self._load, self.place = rows, load, place

    @classmethod
    def at(cls, place: Place, rows: int, unpack: Callable[[bytearray], Any]) -> Deferred:
        return cls(rows, partial(_read, place, unpack), place)

    def mapped(self, convert: Callable[[Any], Any], rows: int) -> Deferred:
        return Deferred(rows, partial(_converted, convert, self))

    def read_to_keep(self) -> Any:
        return self._load()

    def read(self) -> Any:
        """The latest is kept, for loops over its steps. It is read-only, since a change would be lost."""
        for deferred, values in _latest:
            if deferred is self:
                return values
        values = None  # The last one must go before the next comes.
        _latest.clear()
        values = self._load()
        for leaf in leaves(values):
            if isinstance(leaf, np.ndarray):
                leaf.flags.writeable = False
        _latest[:] = [(self, values)]
        return values

    def __deepcopy__(self, memo: Any) -> Deferred:
        return self
