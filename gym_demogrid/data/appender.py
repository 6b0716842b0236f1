"""Adding episodes to a demonstration file, so that no crash or other writer can cost one."""

import os
import time
from collections import deque
from pathlib import Path

from gym_demogrid.data.episode import Episode
from gym_demogrid.data.file import HEADER, committed_length, header_bytes, read_source, source_bytes
from gym_demogrid.data.packing import Packer
from gym_demogrid.data.source import Source
from gym_demogrid.data.tape import Tape
from gym_demogrid.files import FilePath
from gym_demogrid.locking import LOCK_EX, lock

_SYNC_SECONDS = 1.0
_OPEN_FLAGS = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)


class Appender:
    """Adds episodes to a file that other processes may be adding to.

    The file is opened afresh for each episode, so a fork, a pickle or a file that was replaced loses nothing.
    It is used by its descriptor, since making a file object takes as long as the write.
    """

    def __init__(self, path: FilePath, source: Source) -> None:
        self.path, self.source = str(Path(path).expanduser().absolute()), source
        self.unsaved: deque[bytes] = deque()  # A record stays here until it is committed, however a write fails.
        self._source_record, self._packer = source_bytes(source), Packer(source)
        self._attempted_at: int | None = None
        self._synced_at, self._has_unsynced = time.monotonic(), False
        Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        self.flush(sync=False)  # The first sync covers the header too.

    def hold(self, episode: Episode, tape: Tape) -> bytes:
        """Move the episode from its tape into this appender's care, for the next `write`. Returns its record."""
        record = self._packer.record(episode)
        try:
            self.unsaved.append(record)
        finally:  # Ctrl-C must not leave it in both.
            tape.rows.clear()
        return record

    def take_back(self, record: bytes) -> bool:
        """Remove a saved record, if nothing has been added after it."""
        with open(self.path, "r+b", buffering=0) as file:
            lock(file, LOCK_EX)
            end = committed_length(file, self.path)
            if (start := end - len(record)) < 0 or not _holds(file.fileno(), start, end, record):
                return False
            file.seek(0)
            file.write(header_bytes(start))
            os.fsync(file.fileno())  # A file that is shorter than its header says counts as damaged.
            file.truncate(start)
        return True

    def write(self) -> None:
        """Slow recordings, such as a person's, reach the disk at once; fast ones pay for that once a second."""
        if self.unsaved:
            self.flush(time.monotonic() - self._synced_at >= _SYNC_SECONDS)

    def flush(self, sync: bool = True) -> None:
        try:
            descriptor = os.open(self.path, _OPEN_FLAGS, 0o666)
            try:
                lock(descriptor, LOCK_EX)  # Closing the file unlocks it.
                end = self._prepare(descriptor)
                while self.unsaved:
                    end = self._commit_next(descriptor, end, sync)
                if sync:
                    os.fsync(descriptor)
                    self._synced_at, self._has_unsynced = time.monotonic(), False
            finally:
                os.close(descriptor)
        except OSError as error:
            problem = f"cannot record to {self.path}: {error.strerror}. Episodes saved earlier are intact"
            raise OSError(error.errno, problem) from None

    def _prepare(self, descriptor: int) -> int:
        """Start an empty file, or check that an existing one is from this env. Returns where to append."""
        start = os.read(descriptor, HEADER.size + len(self._source_record))
        size = os.lseek(descriptor, 0, os.SEEK_END)
        if start == header_bytes(size) + self._source_record:
            return size
        if not size:
            end = HEADER.size + len(self._source_record)
            _write_at(descriptor, 0, header_bytes(end) + self._source_record)
            return end
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            end = committed_length(file, self.path)
            read_source(file, end, self.path)[0].check_same(self.source, f"cannot append to {self.path}")
            length = file.tell() - HEADER.size
            file.seek(HEADER.size)
            self._source_record = file.read(length)  # The same env in the file's own bytes, to know it next time.
        if size > end and self.unsaved:
            os.ftruncate(descriptor, end)
        return end

    def _commit_next(self, descriptor: int, end: int, sync: bool) -> int:
        record = self.unsaved[0]
        if self._attempted_at is None or not _holds(descriptor, self._attempted_at, end, record):
            self._attempted_at = end
            _write_at(descriptor, end, record)
            # Syncing the record before the header that commits it is no use behind records that were not.
            self._has_unsynced |= not sync
            if not self._has_unsynced:
                os.fsync(descriptor)
            end += len(record)
            os.lseek(descriptor, 0, os.SEEK_SET)
            os.write(descriptor, header_bytes(end))
        self.unsaved.popleft()
        self._attempted_at = None
        return end


def _holds(descriptor: int, offset: int, end: int, record: bytes) -> bool:
    """Ctrl-C can fall between committing a record and noting that it is saved."""
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(offset)
        return offset < end and file.read(len(record)) == record


def _write_at(descriptor: int, offset: int, data: bytes) -> None:
    """Write all of `data`, or leave the file ending at `offset`."""
    os.lseek(descriptor, offset, os.SEEK_SET)
    try:
        written = os.write(descriptor, data)
        while written < len(data):
            written += os.write(descriptor, memoryview(data)[written:])
    except OSError:
        os.ftruncate(descriptor, offset)
        raise
