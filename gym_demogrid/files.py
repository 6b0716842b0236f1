"""Writing a file whole or not at all, and never over another unasked."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from gym_demogrid.errors import DemoGridError
from gym_demogrid.locking import try_lock

FilePath = str | os.PathLike[str]
_DRAFTS = f".{'[0-9a-f]' * 16}.partial"


class WouldOverwriteError(DemoGridError, FileExistsError):
    """Something is already stored there."""


def real_path(path: FilePath) -> Path:
    return Path(path).expanduser().resolve()


def same_file(first: FilePath, second: FilePath) -> bool:
    """However each is spelt, and whether or not it exists yet."""
    first, second = real_path(first), real_path(second)
    return first.samefile(second) if first.exists() and second.exists() else first == second


def check_free(path: FilePath, overwrite: bool) -> None:
    if Path(path).expanduser().exists() and not overwrite:
        raise WouldOverwriteError(f"{path} already exists. Choose another name, or ask to overwrite it")


def check_writable(folder: FilePath) -> None:
    """That the folder can be written in, once it and its parents are made."""
    path = real_path(folder)
    existing = next(parent for parent in (path, *path.parents) if parent.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise DemoGridError(f"cannot write in {folder}: {existing} is not a writable folder")


def check_target(path: FilePath, overwrite: bool) -> None:
    """Refuse now a file that could not be written later."""
    check_free(path, overwrite)
    if real_path(path).is_dir():
        raise DemoGridError(f"cannot write {path}: it is a folder")
    check_writable(real_path(path).parent)


def claim(path: Path) -> BinaryIO | None:
    """The file, open and locked, or None if another writer has it. Whoever holds it may delete it."""
    while True:
        file = open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o666))  # noqa: SIM115
        if not try_lock(file):
            file.close()
            return None
        if os.fstat(file.fileno()).st_nlink:
            return file
        file.close()  # Its last holder deleted it between our opening and locking it.


def clear_drafts(folder: Path) -> None:
    """Delete what killed writers left. A live one holds the lock on its draft."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError), open(draft, "rb") as file:
            if try_lock(file):
                draft.unlink()


@contextmanager
def new_file(path: FilePath, overwrite: bool = False, durable: bool = True) -> Iterator[BinaryIO]:
    """`durable` waits for the disk and tidies the folder, which is too slow for thousands of small files."""
    target = real_path(path)
    check_free(target, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    if durable:
        clear_drafts(target.parent)
    file = None
    while file is None:
        file = claim(draft := target.with_name(f".{secrets.token_hex(8)}.partial"))
    try:
        with file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)  # A private file stays private.
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
            check_free(target, overwrite)
            if sys.platform == "win32":  # It cannot rename an open file.
                file.close()
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
