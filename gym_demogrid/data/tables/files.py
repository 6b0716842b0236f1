"""Files and folders as blocks, by the ends of their names."""

import csv
import os
import tokenize
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from gym_demogrid.data.codec import MALFORMED
from gym_demogrid.data.file import MAGIC
from gym_demogrid.data.tables import binary
from gym_demogrid.data.tables.blocks import Block
from gym_demogrid.data.tables.nests import Nests, read_json
from gym_demogrid.data.tables.roles import may_be
from gym_demogrid.data.tables.sheets import read_csv
from gym_demogrid.errors import DemoGridError, MissingExtraError

READERS = {
    ".npz": binary.read_npz,
    ".npy": binary.read_npy,
    **dict.fromkeys((".h5", ".hdf5"), binary.read_hdf5),
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_csv),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    ".parquet": binary.read_parquet,
    **dict.fromkeys((".arrow", ".feather"), binary.read_arrow),
}
_REFUSED = {
    **dict.fromkeys(
        (".pkl", ".pickle", ".pt", ".pth"), "reading it could run any code. Save its arrays with numpy.savez"
    ),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "save it as CSV"),
}
_UNREADABLE = (*MALFORMED, OSError, EOFError, RuntimeError, csv.Error, zipfile.BadZipFile, tokenize.TokenError)


def is_table(place: Any) -> bool:
    if not isinstance(place, str | os.PathLike):
        return False
    path = Path(place).expanduser()
    if not (path.is_file() and path.suffix.lower() in (*READERS, *_REFUSED)):
        return path.is_dir()
    with open(path, "rb") as file:  # One of our own files may have been given any name.
        return file.read(len(MAGIC)) != MAGIC


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except MissingExtraError, FileNotFoundError, PermissionError:
        raise
    except DemoGridError as error:
        raise DemoGridError(f"{path}: {error}") from None
    except UnicodeError:
        raise DemoGridError(f"{path} is not UTF-8 text. Save it as UTF-8") from None
    except _UNREADABLE as error:
        raise DemoGridError(f"{path} cannot be read: {error or type(error).__name__}") from None


def files_in(folder: Path) -> list[Path]:
    """LeRobot keeps its steps under data/, and only descriptions elsewhere."""
    top = folder / "data" if (folder / "data").is_dir() else folder
    found = [
        path
        for path in top.rglob("*")
        if path.suffix.lower() in READERS.keys() - {".txt"}
        and path.is_file()
        and not any(part[0] in "._~" for part in path.relative_to(top).parts)
    ]
    if len({READERS[path.suffix.lower()] for path in found}) > 1:  # Beside any other kind, JSON is a description.
        found = [path for path in found if path.suffix.lower() != ".json"]
    if len({READERS[path.suffix.lower()] for path in found}) != 1:
        kinds = sorted({path.suffix for path in found})
        raise DemoGridError(
            f"{folder} must hold files of one kind that can be read, and has {', '.join(kinds) or 'none'}"
        )
    return sorted(found, key=binary.natural)


def _is_folder_of_columns(files: list[Path], nests: Nests) -> bool:
    """As observations.npy and actions.npy."""
    return any(path.suffix == ".npy" and may_be("actions", path.stem, nests.chosen) for path in files)


def blocks_in(path: Path, nests: Nests) -> Iterator[tuple[Path, Iterator[Block]]]:
    """For each file. Its blocks must be used before the next are asked for."""
    if not path.is_dir():
        path.stat()
        if (suffix := path.suffix.lower()) not in READERS:
            raise DemoGridError(f"{path}: {_REFUSED.get(suffix) or 'its name must end in one of ' + ' '.join(READERS)}")
        yield path, READERS[suffix](path, nests)
    elif _is_folder_of_columns(files := files_in(path), nests):
        for folder, own in groupby(files, lambda file: file.parent):
            yield folder, _of_arrays(list(own))
    else:
        for file in files:
            yield file, (replace(block, is_episode=True) for block in READERS[file.suffix.lower()](file, nests))


def _of_arrays(files: list[Path]) -> Iterator[Block]:
    yield Block({file.stem: np.load(file, mmap_mode="r", allow_pickle=False) for file in files}, is_episode=True)
