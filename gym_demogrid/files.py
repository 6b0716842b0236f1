"""Writing a file whole or not at all, and never over another unasked."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gym_demogrid.errors import DemoGridError

FilePath = str | os.PathLike[str]


class WouldOverwriteError(DemoGridError, FileExistsError):
    """Something is already stored there."""


def check_free(path: FilePath, overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise WouldOverwriteError(f"{path} already exists. Choose another name, or ask to overwrite it")


@contextmanager
def new_file(path: FilePath, overwrite: bool = False, durable: bool = True) -> Iterator[BinaryIO]:
    """`durable` waits for the disk, which is too slow for thousands of small files."""
    target = Path(path).expanduser().resolve()
    check_free(target, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(draft, "xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        check_free(target, overwrite)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
