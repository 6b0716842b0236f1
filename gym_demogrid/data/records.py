"""The framing of a demonstration file's records: sizes, a checksum and compression. See docs/file-formats.md."""

import os
import struct
import zlib
from collections.abc import Sequence
from typing import Any, BinaryIO

import zstandard

from gym_demogrid.data.codec import encode
from gym_demogrid.errors import DemoGridError

FRAME = struct.Struct("<QQI")  # Stored size, size once expanded (0 if not compressed), CRC of the stored bytes.
MAX_RECORD_BYTES = 2**32 - 1
_COMPRESS_FROM = 2**14
_MAX_EXPANSION = 1032  # The most that zlib reaches. It keeps a small file from filling memory.


def framed(parts: Sequence[Any], size: int) -> bytes:
    """A record whose payload is these buffers end to end, `size` bytes in all."""
    if size > MAX_RECORD_BYTES:
        raise DemoGridError(f"an episode of {size / 2**30:.1f} GiB is over the limit of 4 GiB")
    if size < _COMPRESS_FROM:
        stored, expanded_size = b"".join(parts), 0
    else:  # Part by part, since joining large ones takes longer than compressing them.
        frames = map(zstandard.ZstdCompressor().compress, parts)
        stored, expanded_size = b"".join(frames).ljust(size // _MAX_EXPANSION + 1, b"\0"), size
    return FRAME.pack(len(stored), expanded_size, zlib.crc32(stored)) + stored


def uncompressed(payload: bytes) -> bytes:
    return FRAME.pack(len(payload), 0, zlib.crc32(payload)) + payload


def framed_value(value: Any) -> bytes:
    payload = encode(value)
    return framed([payload], len(payload))


def read_record(file: BinaryIO, room: int, unread_mark: bytes | None = None) -> tuple[Any, int]:
    """The next payload, and how many bytes are left of `room` after it. Asking the file would be a system call.

    A large one that opens with `unread_mark` is given as None, and the file is left somewhere inside it.
    """
    stored_size, expanded_size, checksum = FRAME.unpack(file.read(FRAME.size))
    too_expanded = expanded_size and expanded_size > min(MAX_RECORD_BYTES, stored_size * _MAX_EXPANSION)
    room -= FRAME.size + stored_size
    if room < 0 or too_expanded:
        raise ValueError(f"it claims an impossible size of {max(stored_size, expanded_size):,} bytes")
    if unread_mark and stored_size >= _COMPRESS_FROM and not expanded_size:
        if file.read(len(unread_mark)) == unread_mark:
            return None, room
        file.seek(-len(unread_mark), os.SEEK_CUR)
    stored = file.read(stored_size)
    if zlib.crc32(stored) != checksum:
        raise ValueError("its checksum is wrong")
    return _expanded(stored, expanded_size) if expanded_size else bytearray(stored), room


def _expanded(stored: bytes, size: int) -> bytearray:
    if not stored.startswith(zstandard.FRAME_HEADER):  # Written as version 1.
        return bytearray(zlib.decompressobj().decompress(stored, size))
    payload = bytearray(size)  # NumPy would ask for huge pages, which a virtual machine can be slow to hand over.
    try:
        if zstandard.ZstdDecompressor().stream_reader(stored, read_across_frames=True).readinto(payload) < size:
            raise ValueError("it is shorter than it claims")
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    return payload
