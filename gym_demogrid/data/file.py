"""The demonstration file: a header, then records that are only ever appended. See docs/file-formats.md."""

import gc
import mmap
import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import gymnasium as gym
import zstandard

from gym_demogrid.data.codec import MALFORMED, decode
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.packing import PACKED, SPLIT, Packer
from gym_demogrid.data.reader import Reader
from gym_demogrid.data.records import FRAME, framed_value, read_record
from gym_demogrid.data.source import Source
from gym_demogrid.errors import DemoFileError, DemoGridError
from gym_demogrid.files import FilePath
from gym_demogrid.locking import LOCK_SH, lock, unlock
from gym_demogrid.recipes.naming import gymnasiums_wrappers

MAGIC = b"\x89DEMOS\r\n"
VERSION = 3
HEADER = struct.Struct("<8sIQI")  # Magic, version, committed length, CRC of those two.
# Packed, split, a map with or without actors, Zstandard, zlib.
_OPENINGS = PACKED, SPLIT, b"\x8a\xacobs", b"\x8b\xacobs", zstandard.FRAME_HEADER, b"\x78\x01"
_PAYLOAD_OPENING = re.compile(b"|".join(map(re.escape, _OPENINGS)))
_SALVAGE_HINT = "To copy out the episodes that are whole, run: demogrid convert FILE NEW_FILE --salvage"


def header_bytes(committed: int, version: int = VERSION) -> bytes:
    return HEADER.pack(MAGIC, version, committed, zlib.crc32(committed.to_bytes(8, "little"), version - 1))


def source_bytes(source: Source) -> bytes:
    data = source.to_data()
    try:
        Source.from_data(data)
    except MALFORMED as error:
        raise DemoGridError(f"a file from {source} could not be read back: {error}") from None
    return framed_value(data)


@contextmanager
def _writers_waiting(file: BinaryIO) -> Iterator[None]:
    lock(file, LOCK_SH)
    try:
        yield
    finally:
        unlock(file)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes no garbage, and scanning the growing list for some would make it slower than linear."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def committed_length(file: BinaryIO, path: FilePath, salvage: bool = False) -> int:
    """Bytes past this length are an append that never finished."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(HEADER.size)
    if not head:
        raise DemoFileError(f"{path} is empty: nothing was recorded in it")
    if not MAGIC.startswith(head[: len(MAGIC)]):
        raise DemoFileError(f"{path} is not a demonstration file")
    if len(head) < HEADER.size:
        raise DemoFileError(f"{path} is cut off inside its header")
    _, version, committed, _ = HEADER.unpack(head)
    if version > VERSION:
        raise DemoFileError(
            f"{path} has format version {version}, from a newer release; this one reads up to version "
            f"{VERSION}. Upgrade gym-demogrid"
        )
    if salvage:
        return size
    if not version or head != header_bytes(committed, version):
        raise DemoFileError(f"{path} has a damaged header. {_SALVAGE_HINT}")
    if committed > size:
        raise DemoFileError(f"{path} is cut off: it should have {committed:,} bytes and has {size:,}. {_SALVAGE_HINT}")
    return committed


def read_source(file: BinaryIO, end: int, path: FilePath) -> tuple[Source, bool]:
    """Also says whether the file was begun before version 3, which brought the success rule."""
    try:
        data = decode(read_record(file, end - file.tell())[0])
        return Source.from_data(data), "success" not in data
    except MALFORMED as error:
        raise DemoFileError(f"{path} is damaged in its description of the env: {error}") from None


def read_file(path: FilePath, salvage: bool = False) -> tuple[Source, list[Episode]]:
    """With `salvage`, damaged episodes are passed over and a cut-off end is left out."""
    with open(path, "rb", buffering=2**16) as file, _collector_paused():
        with _writers_waiting(file):  # Committed bytes never change, so the rest needs no lock.
            end = committed_length(file, path, salvage)
        source, predates_the_rule = read_source(file, end, path)
        reader, room = Reader(file, path, source, checks_all=salvage), end - file.tell()
        while room > 0:
            start = end - room
            try:
                room = reader.read_next(start, room)
            except MALFORMED as error:
                if not salvage:
                    raise DemoFileError(
                        f"{path} is damaged at episode {len(reader.episodes)}: {error}. {_SALVAGE_HINT}"
                    ) from None
                room = end - file.seek(_next_likely_record(file, start, end))
        episodes = reader.finish()
    if predates_the_rule:
        _judge_again(source, episodes)
    return source, episodes


def _judge_again(source: Source, episodes: list[Episode]) -> None:
    """Those versions set an episode's return against `reward_threshold`, which is for the mean, even if it was cut."""
    referee, spec = source.referee(), gym.registry.get(source.env_id or "")
    # Gymnasium's own envs and wrappers never report success, so their verdicts can only have come from that.
    names = gymnasiums_wrappers()
    unfounded = str(spec and spec.entry_point).startswith("gymnasium.") and all(n in names for n, _ in source.wrappers)
    for episode in episodes:
        if referee.goal or unfounded:
            episode.success = referee.judge_stored(episode)
        elif episode.success and episode.cut:
            episode.success = False


def _next_likely_record(file: BinaryIO, damaged_at: int, end: int) -> int:
    """A damaged record's size cannot be trusted, so look for how payloads begin."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = _PAYLOAD_OPENING.search(content, damaged_at + FRAME.size + 1, end)
        return found.start() - FRAME.size if found else end


def write_episodes(file: BinaryIO, source: Source, episodes: Iterable[Episode]) -> None:
    file.write(header_bytes(0) + source_bytes(source))
    packer = Packer(source)
    for episode in episodes:
        file.write(packer.record(episode))
    committed = file.tell()
    file.seek(0)
    file.write(header_bytes(committed))
    file.flush()
