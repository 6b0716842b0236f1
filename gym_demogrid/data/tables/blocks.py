"""What every format is read into: blocks of named columns."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gym_demogrid.errors import DemoGridError

MAX_ROWS, MAX_ELEMENTS_AT_ONCE = 10**8, 2**32


class Text(str):
    """A cell that is no number, which is an error only if its column is needed."""

    problem: str

    @classmethod
    def of(cls, text: str, problem: str) -> Text:
        cell = cls(text)
        cell.problem = problem
        return cell


@dataclass
class Block:
    """A column is an array, or anything else with a `shape` and a `dtype` that can be sliced by rows."""

    columns: dict[str, Any]
    is_episode: bool = False  # The file's structure says so, unless its columns mark several.
    unreadable: dict[str, str] = field(default_factory=dict)  # Why, by name.
    is_group: bool = False  # An episode whatever its flags say: robomimic's are set at every success.
    is_matrix: bool = False  # Each column is [episodes, steps].


class View:
    """A column that is made from others as its rows are asked for."""

    def __init__(self, length: int, rows: Callable[[slice], np.ndarray]) -> None:
        self._rows, first = rows, rows(slice(0, 1))
        self.shape, self.dtype = (length, *first.shape[1:]), first.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._rows(rows)


def read(column: Any, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
    if not isinstance(rows, slice):
        if isinstance(column, np.ndarray):
            return np.asarray(column[rows])
        return read(column, slice(rows.min(), rows.max() + 1))[rows - rows.min()]
    count = len(range(*rows.indices(column.shape[0])))
    if count > MAX_ROWS or count * np.prod(column.shape[1:], dtype=float) > MAX_ELEMENTS_AT_ONCE:
        raise DemoGridError(f"{count:,} rows of shape {list(column.shape[1:])} are over the limit for one episode")
    return np.array(column[rows])


def numbers(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values
    cells = values.ravel().tolist()
    wrong = next((cell for cell in cells if isinstance(cell, str | bytes | dict)), None)
    if wrong is None and (again := column_of(cells)).dtype.kind in "biuf":
        return again.reshape(*values.shape, *again.shape[1:])
    if wrong is None:  # The first row that is not numbers in the commonest shape.
        shapes = [each.shape if (each := column_of([cell])).dtype != object else None for cell in cells]
        usual = Counter(shapes).most_common(1)[0][0]
        wrong = next((cell for cell, shape in zip(cells, shapes, strict=True) if shape != usual), cells[0])
    problem = wrong.problem if isinstance(wrong, Text) else f"a row has {str(wrong)[:60]!r}"
    raise DemoGridError(f"{name} must be numbers of one shape, but {problem}")


def _is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell)


def column_of(cells: list[Any]) -> np.ndarray:
    """A missing cell is NaN. Cells that make no array of numbers stay as they are."""
    if not isinstance(first := next((cell for cell in cells if not _is_missing(cell)), 0), str):
        try:
            blank = np.full(np.shape(first), np.nan)
            array = np.array([blank if _is_missing(cell) else cell for cell in cells])
            if array.dtype.kind in "biuf":
                return array
        except ValueError, OverflowError:
            pass
    return np.fromiter(cells, object, len(cells))


def flattened(nest: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nest.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def is_blank(values: np.ndarray) -> np.ndarray:
    """For each row."""
    flat = values.reshape(len(values), -1)
    return np.isnan(flat).all(axis=1) if flat.dtype.kind == "f" else np.zeros(len(flat), bool)
