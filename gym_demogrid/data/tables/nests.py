"""JSON and other nests of lists and dicts as blocks. A dict is one step, a run of steps, or holds a list of those."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gym_demogrid.data.tables.blocks import Block, column_of, flattened
from gym_demogrid.data.tables.roles import may_be
from gym_demogrid.errors import DemoGridError


def _rank(value: Any) -> int:
    if isinstance(value, Mapping):
        return min(map(_rank, value.values()), default=0)
    return 1 + (_rank(value[0]) if value else 0) if isinstance(value, list) else 0


def _of_steps(steps: list[Any]) -> dict[str, np.ndarray]:
    rows = [dict(flattened(step)) for step in steps]
    return {name: column_of([row.get(name) for row in rows]) for name in dict.fromkeys(n for row in rows for n in row)}


def columns_of(run: Mapping[str, Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, value in flattened(run):
        if isinstance(value, list) and value and all(isinstance(each, Mapping) for each in value):
            columns |= {f"{name}/{key}": column for key, column in _of_steps(value).items()}
        elif isinstance(value, np.ndarray):
            columns[name] = value
        else:
            columns[name] = column_of(value) if isinstance(value, list) else column_of([value])[0, ...]
    return columns


@dataclass
class Nests:
    chosen: Mapping[str, str]  # The user's names for roles.
    rank: int  # Of one observation, or of its simplest part.

    def _values(self, role: str, record: Mapping[str, Any]) -> list[Any]:
        return [value for name, value in flattened(record) if may_be(role, name, self.chosen)]

    def is_run_of_steps(self, record: Mapping[str, Any]) -> bool:
        actions, seen = self._values("actions", record), self._values("observations", record)
        if not (actions and seen and all(isinstance(value, list) for value in (actions[0], seen[0]))):
            return False
        rewards = self._values("rewards", record)
        if rewards and not isinstance(rewards[0], list):
            return False
        listed = bool(rewards) or any(isinstance(flags, list) for flags in self._values("dones", record))
        return len(seen[0]) - len(actions[0]) in (0, 1) and (listed or min(map(_rank, seen)) > self.rank)

    def blocks(self, records: Iterable[Any], depth: int = 0, about: Mapping[str, Any] = {}) -> Iterator[Block]:
        """`about` is what stood beside the list, such as an episode's seed."""
        steps = []
        for record in records:
            if isinstance(record, list):
                yield from self.blocks(record, depth + 1)
            elif not isinstance(record, Mapping):
                raise DemoGridError(f"expected steps or episodes with named fields, and found {str(record)[:40]!r}")
            elif self.is_run_of_steps(record):
                yield Block(columns_of(record), is_episode=True)
            elif inner := self._inner_lists(record):
                beside = {name: value for name, value in record.items() if not isinstance(value, list | Mapping)}
                for each in inner:
                    yield from self.blocks(each, depth + 1, beside)
            else:
                steps.append(record)
        if steps:
            yield Block(columns_of(about) | _of_steps(steps), is_episode=depth > 0)

    def _inner_lists(self, record: Mapping[str, Any]) -> list[list[Any]]:
        """Of a dict that only holds steps or episodes."""
        if any(may_be("observations", str(name), self.chosen) for name in record):
            return []
        lists = [[value] if isinstance(value, Mapping) else value for value in record.values()]
        return [each for each in lists if isinstance(each, list) and each and self._has_actions(each[0])]

    def _has_actions(self, value: Any) -> bool:
        if isinstance(value, list):
            return bool(value) and self._has_actions(value[0])
        return isinstance(value, Mapping) and any(
            may_be("actions", name, self.chosen) or self._has_actions(item) for name, item in value.items()
        )


def _decoded(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise DemoGridError(f"{where or f'line {error.lineno}'} is not valid JSON: {error.msg}") from None


def read_json(path: Path, nests: Nests) -> Iterator[Block]:
    """RLlib names its JSON lines .json, so a first line that is a whole object, with more after it, means lines."""
    with open(path, encoding="utf-8-sig") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        opening = [line.strip() for _, line in islice(lines, 2)]
        file.seek(0)
        if len(opening) == 2 and all(line[0] + line[-1] in ("{}", "[]") for line in opening):
            yield from nests.blocks(_decoded(line, f"line {at}") for at, line in enumerate(file, 1) if line.strip())
        else:
            content = _decoded(file.read(), "")
            yield from nests.blocks(content if isinstance(content, list) else [content])
