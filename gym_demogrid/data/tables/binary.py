"""NumPy's, HDF5's and Arrow's files as blocks. Nothing is unpickled, and no other file is read on a file's word."""

import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from gym_demogrid.data.tables.blocks import Block, column_of
from gym_demogrid.data.tables.nests import Nests
from gym_demogrid.data.tables.roles import may_be
from gym_demogrid.errors import DemoGridError, require

PICKLED = "it holds Python objects, which only pickle could read, and that can run any code. Save it as plain arrays"
MAX_COLUMNS = 100_000


def natural(name: Any) -> list[Any]:
    """An order with demo_2 before demo_10."""
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"(\d+)", str(name)))]


class _Stream:
    """An array in NumPy's format, read a slice at a time. It is quick for as long as the slices go forward."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_columns, self.dtype = read_header(file)
        self._file, self._start = file, file.tell()
        if not self.dtype.hasobject and math.prod(self.shape) * self.dtype.itemsize != size - self._start:
            raise ValueError("an array is not of the size that it claims")

    def whole(self) -> np.ndarray:
        self._file.seek(self._start)
        flat = np.frombuffer(self._file.read(), self.dtype)
        return flat.reshape(self.shape, order="F" if self._by_columns else "C")

    def column(self) -> Any:
        return self.whole() if self._by_columns or len(self.shape) < 2 or self.dtype.names else self

    def __getitem__(self, rows: slice) -> np.ndarray:
        wanted, row_bytes = range(*rows.indices(self.shape[0])), math.prod(self.shape[1:]) * self.dtype.itemsize
        self._file.seek(self._start + wanted.start * row_bytes)
        return np.frombuffer(self._file.read(len(wanted) * row_bytes), self.dtype).reshape(len(wanted), *self.shape[1:])


def _of_one_array(array: np.ndarray) -> Iterator[Block]:
    if array.dtype.names:
        yield Block({name: array[name] for name in array.dtype.names})
    elif array.ndim not in (2, 3) or not array.size or array.shape[-1] > MAX_COLUMNS:
        raise DemoGridError(
            f"one array must be [steps, columns] or [episodes, steps, columns], not {list(array.shape)}"
        )
    else:
        yield Block({str(at): array[..., at] for at in range(array.shape[-1])}, is_matrix=array.ndim == 3)


def read_npy(path: Path, nests: Nests) -> Iterator[Block]:
    with open(path, "rb") as file:
        if _Stream(file, path.stat().st_size).dtype.hasobject:
            raise DemoGridError(PICKLED)
    yield from _of_one_array(np.load(path, mmap_mode="r", allow_pickle=False))


def read_npz(path: Path, nests: Nests) -> Iterator[Block]:
    with zipfile.ZipFile(path) as archive:
        members = (member for member in archive.infolist() if member.filename.endswith(".npy"))
        arrays = {member.filename[:-4]: _Stream(archive.open(member), member.file_size) for member in members}
        if len(arrays) == 1 and not (only := next(iter(arrays.values()))).dtype.hasobject:
            yield from _of_one_array(only.whole())
            return
        columns = {name: array.column() for name, array in arrays.items() if not array.dtype.hasobject}
        yield from _grouped(Block(columns, unreadable={name: PICKLED for name in arrays if name not in columns}), nests)


def _grouped(block: Block, nests: Nests) -> Iterator[Block]:
    """One block for each group that has actions of its own, as robomimic's data/demo_0 has."""
    groups: dict[str, dict[str, Any]] = {}
    for name, column in block.columns.items():
        if found := re.fullmatch(r"(.*?\d+)/(.+)", name):
            groups.setdefault(found[1], {})[found[2]] = column
    episodes = [name for name, own in groups.items() if any(may_be("actions", each, nests.chosen) for each in own)]
    if episodes:
        yield from (
            Block(groups[name], True, block.unreadable, is_group=True) for name in sorted(episodes, key=natural)
        )
    else:  # Everything may stand under one name, as under "data".
        shared = {name.partition("/")[0] for name in block.columns}
        inside = len(shared) == 1 and all("/" in name for name in block.columns)
        yield (
            Block({n.partition("/")[2]: c for n, c in block.columns.items()}, False, block.unreadable)
            if inside
            else block
        )


def read_hdf5(path: Path, nests: Nests) -> Iterator[Block]:
    h5py, block = require("h5py", "hdf5"), Block({})

    def note(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or item.shape is None:
            return
        if item.is_virtual or item.external:
            block.unreadable[name] = "it is stored in another file, and a file never chooses what is read"
        elif h5py.check_string_dtype(item.dtype):
            block.columns[name] = item.asstr()  # Left unread unless it is needed: damaged text can hang HDF5.
        else:
            block.columns[name] = item if item.shape else np.array(item[()])

    with h5py.File(path, "r") as file:
        file.visititems(note)  # It follows no link to another file.
        yield from _grouped(block, nests)


def _from_arrow(column: Any, types: Any) -> np.ndarray:
    shape, values = [len(column)], column.combine_chunks()
    while not values.null_count:
        values = getattr(values, "storage", values)  # Hugging Face's and Arrow's own tensors are lists inside.
        if types.is_integer(values.type) or types.is_floating(values.type) or types.is_boolean(values.type):
            return values.to_numpy(zero_copy_only=False).reshape(shape)
        if not (
            types.is_list(values.type) or types.is_large_list(values.type) or types.is_fixed_size_list(values.type)
        ):
            break
        lengths = set(require("pyarrow.compute", "arrow").list_value_length(values).unique().to_pylist())
        if len(lengths) != 1:
            break
        shape, values = [*shape, *lengths], values.flatten()
    return column_of(column.to_pylist())


def _of_table(table: Any, left_out: list[str], nests: Nests) -> Iterator[Block]:
    if table.num_rows and nests.is_run_of_steps(table.slice(0, 1).to_pylist()[0]):
        yield from nests.blocks(row for batch in table.to_batches(64) for row in batch.to_pylist())
        return
    types = require("pyarrow.types", "arrow")
    while any(types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    columns = {name: _from_arrow(column, types) for name, column in zip(table.column_names, table.columns, strict=True)}
    yield Block(columns, unreadable=dict.fromkeys(left_out, "it holds encoded images or other bytes"))


def _split_names(schema: Any) -> tuple[list[str], list[str]]:
    encoded = [field.name for field in schema if "binary" in str(field.type)]
    return [name for name in schema.names if name not in encoded], encoded


def read_parquet(path: Path, nests: Nests) -> Iterator[Block]:
    with require("pyarrow.parquet", "arrow").ParquetFile(path) as file:
        wanted, encoded = _split_names(file.schema_arrow)
        table = file.read(wanted)
    yield from _of_table(table, encoded, nests)


def read_arrow(path: Path, nests: Nests) -> Iterator[Block]:
    arrow = require("pyarrow", "arrow")
    with arrow.memory_map(str(path)) as file:
        is_stream = file.read(6) != b"ARROW1"  # As Hugging Face's datasets are.
        file.seek(0)
        table = (arrow.ipc.open_stream if is_stream else arrow.ipc.open_file)(file).read_all()
        table.validate(full=True)
        wanted, encoded = _split_names(table.schema)
        yield from _of_table(table.select(wanted), encoded, nests)
