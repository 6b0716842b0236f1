"""A file's records as episodes. Once they add up to much, their observations are left on disk."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, BinaryIO

from gym_demogrid.data import deferred
from gym_demogrid.data.deferred import Deferred, OpenFile, Place
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.packing import SPLIT, Unpacker, bytes_in, observations_from, observations_record
from gym_demogrid.data.records import FRAME, read_record
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import map_leaves, snapshot
from gym_demogrid.files import FilePath


class Reader:
    def __init__(self, file: BinaryIO, path: FilePath, source: Source, checks_all: bool) -> None:
        self._file, self._path, self._unpacker, self._checks_all = file, path, Unpacker(source), checks_all
        self.episodes: list[Episode] = []
        self._held: list[tuple[int, int]] = []  # The number and start of each episode whose observations are in memory.
        self._allowance = deferred.HELD_BYTES

    @cached_property
    def _open_file(self) -> OpenFile:
        return OpenFile(os.dup(self._file.fileno()), os.path.abspath(self._path))

    def _deferred(self, number: int, start: int, rows: int, unpack: Callable[[bytearray], Any]) -> Deferred:
        frame = os.pread(self._open_file.descriptor, FRAME.size, start)
        return Deferred.at(Place(self._open_file, start, frame, f"episode {number} of {self._path}"), rows, unpack)

    def read_next(self, start: int, room: int) -> int:
        """Returns the room that is left."""
        payload, left = read_record(self._file, room, None if self._checks_all else SPLIT)
        if payload is None or payload.startswith(SPLIT):
            self._read_split(start, start + room - left)
            return left
        self._allowance -= len(payload)
        self.episodes.append(self._unpacker.episode(payload))
        self._held.append((len(self.episodes) - 1, start))
        if self._allowance < 0:
            self._let_go()
        return left

    def _read_split(self, start: int, end: int) -> None:
        first, room = read_record(self._file, end - self._file.seek(start + FRAME.size + len(SPLIT)))
        episode, unpack, rows = self._unpacker.without_observations(first)
        self._allowance -= bytes_in(episode.observations)
        self.episodes.append(episode.changed(observations=self._deferred(len(self.episodes), end - room, rows, unpack)))
        self._file.seek(end)

    def _let_go(self) -> None:
        """The actions and rewards are copied, since they share the observations' memory."""
        for number, start in self._held:
            episode = self.episodes[number]
            stored = self._deferred(number, start, episode.observation_count, self._unpacker.observations)
            actions, rewards = map_leaves(snapshot, (episode.actions, episode.rewards))
            self.episodes[number] = episode.changed(observations=stored, actions=actions, rewards=rewards)
        self._held.clear()

    def finish(self) -> list[Episode]:
        if self._allowance < 0:
            self._let_go()
        elif len(self._held) < len(self.episodes):
            return [e.changed(observations=e.deferred.read_to_keep()) if e.deferred else e for e in self.episodes]
        return self.episodes


def spilled(episodes: Iterable[Episode]) -> Iterator[Episode]:
    """The same episodes. Once they add up to much, their observations go to a temporary file."""
    allowance, file, end = deferred.HELD_BYTES, None, 0
    for episode in episodes:
        allowance -= 0 if episode.deferred else bytes_in(episode.observations)
        if allowance >= 0 or episode.deferred:
            yield episode
            continue
        if file is None:
            with tempfile.TemporaryFile() as nameless:
                file = OpenFile(os.dup(nameless.fileno()), "")
        record, outline = observations_record(episode.observations)
        with open(file.descriptor, "ab", closefd=False) as writer:
            writer.write(record)
        place, rows = Place(file, end, record[: FRAME.size], "a temporary copy"), episode.observation_count
        end += len(record)
        yield episode.changed(observations=Deferred.at(place, rows, partial(observations_from, outline, rows)))
