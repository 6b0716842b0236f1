"""Adding episodes to a demonstration file, so that no crash or other writer can cost one."""

import os
import time
from collections import deque
from pathlib import Path
from typing import BinaryIO

import portalocker

from gym_demogrid.data.episode import Episode
from gym_demogrid.data.file import HEADER, committed_length, header_bytes, read_source, record_bytes, source_bytes
from gym_demogrid.data.source import Source
from gym_demogrid.files import FilePath

_SYNC_SECONDS = 1.0


class Appender:
    """Adds episodes to a file that other processes may be adding to.

    The file is opened afresh for each episode, so a fork, a pickle or a file that was replaced loses nothing.
    """

    def __init__(self, path: FilePath, source: Source) -> None:
        self.path, self.source = Path(path).expanduser().absolute(), source
        self.unsaved: deque[bytes] = deque()  # A record stays here until it is committed, however a write fails.
        self._source_record = source_bytes(source)
        self._attempted_at: int | None = None
        self._synced_at, self._has_unsynced = time.monotonic(), False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.flush(sync=False)  # The first sync covers the header too.

    def hold(self, episode: Episode) -> None:
        """Take the episode into this appender's care, for the next `write` or `flush`."""
        episode.check(self.source.observation_space, self.source.action_space)
        self.unsaved.append(record_bytes(vars(episode)))

    def write(self) -> None:
        """Slow recordings, such as a person's, reach the disk at once; fast ones pay for that once a second."""
        if self.unsaved:
            self.flush(sync=time.monotonic() - self._synced_at >= _SYNC_SECONDS)

    def flush(self, sync: bool = True) -> None:
        try:
            with open(self.path, "r+b", buffering=0, opener=_open_or_create) as file:
                portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)  # Closing the file unlocks it.
                end = self._prepare(file)
                while self.unsaved:
                    end = self._commit_next(file, end, sync)
                if sync:
                    os.fsync(file.fileno())
                    self._synced_at, self._has_unsynced = time.monotonic(), False
        except OSError as error:
            problem = f"cannot record to {self.path}: {error.strerror}. Episodes saved earlier are intact"
            raise OSError(error.errno, problem) from None

    def _prepare(self, file: BinaryIO) -> int:
        """Start an empty file, or check that an existing one is from this env. Returns where to append."""
        if file.seek(0, os.SEEK_END) == 0:
            end = HEADER.size + len(self._source_record)
            _write_at(file, 0, header_bytes(end) + self._source_record)
            return end
        end = committed_length(file, self.path)
        if file.read(len(self._source_record)) != self._source_record:
            file.seek(HEADER.size)
            read_source(file, end, self.path).check_same(self.source, f"cannot append to {self.path}")
        return end

    def _commit_next(self, file: BinaryIO, end: int, sync: bool) -> int:
        record = self.unsaved[0]
        if not self._already_committed(file, end, record):
            self._attempted_at = end
            _write_at(file, end, record)
            # Syncing the record before the header that commits it is no use behind records that were not.
            self._has_unsynced |= not sync
            if not self._has_unsynced:
                os.fsync(file.fileno())
            end += len(record)
            file.seek(0)
            file.write(header_bytes(end))
        self.unsaved.popleft()
        self._attempted_at = None
        return end

    def _already_committed(self, file: BinaryIO, end: int, record: bytes) -> bool:
        """Ctrl-C can fall between committing a record and noting that it is saved."""
        if self._attempted_at is None or self._attempted_at >= end:
            return False
        file.seek(self._attempted_at)
        return file.read(len(record)) == record


def _open_or_create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o666)


def _write_at(file: BinaryIO, offset: int, data: bytes) -> None:
    """Make `data` the end of the file, or leave the file ending at `offset`."""
    if file.seek(0, os.SEEK_END) > offset:
        file.truncate(offset)
    file.seek(offset)
    try:
        left = memoryview(data)
        while left:
            left = left[file.write(left) :]
    except OSError:
        file.truncate(offset)
        raise
