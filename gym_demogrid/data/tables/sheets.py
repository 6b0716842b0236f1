"""CSV as programs and spreadsheets save it."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from gym_demogrid.data.tables.blocks import Block, Text, column_of
from gym_demogrid.data.tables.nests import Nests
from gym_demogrid.data.tables.roles import may_be
from gym_demogrid.errors import DemoGridError

SEPARATORS = ";\t|, "
SAMPLED_LINES, ROWS_AT_ONCE, LONGEST_CELL = 60, 20_000, 2**24
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, **dict.fromkeys(("", "na", "n/a", "none", "null"), np.nan)}
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
Row = tuple[int, list[str]]  # With its line's number.


def _rows(path: Path, separator: str) -> Iterator[Row]:
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+\u2212]?[\d.,]+(e[-+]?\d+)?\s*", cell, re.IGNORECASE))


def _names_both(cells: list[str], chosen: Mapping[str, str]) -> int:
    """How many of the two essential roles it names, in cells of their own."""
    short = [cell for cell in cells if not re.search(r"[;,\t|]", cell)]
    return sum(any(may_be(role, cell, chosen) for cell in short) for role in ("observations", "actions")) * (
        len(cells) > 1
    )


def _layout(path: Path, chosen: Mapping[str, str]) -> tuple[str, int, list[str] | None]:
    """The separator, the line that the header or else the data starts at, and the header."""
    samples = {separator: list(islice(_rows(path, separator), SAMPLED_LINES)) for separator in SEPARATORS}

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(cells) for _, cells in samples[separator] if len(cells) > 1)
        named = max((_names_both(cells, chosen) for _, cells in samples[separator]), default=0)
        return named, 4 * max(widths.values(), default=0) // len(samples[separator] or [0]) // 3

    separator = max(SEPARATORS, key=regularity)
    if not (sample := samples[separator]):
        raise DemoGridError("it is empty")
    line, cells = max(sample, key=lambda row: (_names_both(row[1], chosen), _filled(row[1])))
    if all(_is_number(cell) for cell in cells if cell.strip()) and not _names_both(cells, {}):
        return separator, line, None
    return (
        separator,
        line,
        [cell.strip().lstrip("#").strip() for cell in cells if cell.strip() != "#" or separator != " "],
    )


class _Numbers:
    """Reads cells, and notes which decimal marks the file has used."""

    def __init__(self) -> None:
        self.sure: dict[str, str] = {}  # An example of each mark that cannot be a thousands separator.
        self.unsure: dict[str, str] = {}

    def _note(self, cell: str, line: int) -> None:
        for mark in ",.":
            if mark in cell and mark not in self.sure:
                found = self.unsure if _MAY_BE_THOUSANDS.fullmatch(cell.strip()) else self.sure
                found.setdefault(mark, f"{cell.strip()!r} on line {line}")

    def _cell(self, cell: str, line: int) -> Any:
        text = cell.strip().replace("\u2212", "-")
        try:
            if text.lower() in _WORDS:
                return _WORDS[text.lower()]
            # As Python or NumPy prints an array. A spreadsheet may put one negative number in round brackets.
            if text[0] + text[-1] == "[]" or (text[0] + text[-1] == "()" and ", " in text):
                spaced = re.sub(r"(?<=[\d.\]e])\s+(?=[-\d\[.])", ",", text.replace("(", "[").replace(")", "]"))
                return np.array(json.loads(re.sub(r"\.(?!\d)", ".0", spaced).lower()), float)
            number = float(text.replace(",", "."))
        except ValueError, TypeError, RecursionError:
            return Text.of(cell.strip(), f"line {line} has {cell.strip()[:40]!r}")
        self._note(text, line)
        return number

    def column(self, cells: tuple[str, ...], lines: tuple[int, ...]) -> np.ndarray:
        try:
            values = np.array(cells, float)
        except ValueError:
            return column_of(list(map(self._cell, cells, lines, strict=True)))
        for at in np.flatnonzero(values % 1 > 0)[: 0 if "." in self.sure else None].tolist():
            self._note(cells[at], lines[at])
        return values

    def check(self) -> None:
        comma, point = ({**self.unsure, **self.sure}.get(mark) for mark in ",.")
        if comma and point:
            raise DemoGridError(
                f"it has both {comma} and {point}. Save it with one decimal mark, and no thousands separators"
            )
        if comma and "," not in self.sure:
            raise DemoGridError(
                f"{comma} could have a decimal comma or a thousands separator. Save it with decimal points"
            )


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    if all(part.dtype != object and part.shape[1:] == parts[0].shape[1:] for part in parts):
        return np.concatenate(parts)
    return column_of([cell for part in parts for cell in part])


def read_csv(path: Path, nests: Nests) -> Iterator[Block]:
    limit = csv.field_size_limit(LONGEST_CELL)
    try:
        separator, first, header = _layout(path, nests.chosen)
        rows = (
            row for row in _rows(path, separator) if row[0] >= first + bool(header) and not _is_aside(row[1], header)
        )
        names, reader, parts = header, _Numbers(), list[list[np.ndarray]]()
        while chunk := list(islice(rows, ROWS_AT_ONCE)):
            names = names or list(map(str, range(len(chunk[0][1]))))
            for line, cells in chunk:
                if len(cells) != len(names) and (_filled(cells[len(names) :]) or any(names[len(cells) :])):
                    raise DemoGridError(f"line {line} has {len(cells)} cells, where the others have {len(names)}")
            lines, cells_by_row = zip(*chunk, strict=True)
            by_column = islice(zip_longest(names, *cells_by_row, fillvalue=""), len(names))
            parts.append([reader.column(column[1:], lines) for column in by_column])
    finally:
        csv.field_size_limit(limit)
    if not (names and parts):
        raise DemoGridError("it has no rows of data")
    reader.check()
    columns: dict[str, Any] = {}
    for name, pieces in zip(names, zip(*parts, strict=True), strict=True):
        while name in columns:  # `Roles` refuses the pair if it is needed.
            name += " "
        columns[name] = _joined(list(pieces))
    yield Block({name: column for name, column in columns.items() if name.strip()})


def _is_aside(cells: list[str], header: list[str] | None) -> bool:
    """A comment, or the header again."""
    return cells[0].startswith("#") or (
        header is not None and cells[-1].strip() == header[-1] and [c.strip() for c in cells] == header
    )
