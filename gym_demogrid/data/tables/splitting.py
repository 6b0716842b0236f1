"""Where a block's episodes begin and end."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from gym_demogrid.data.tables.blocks import Block
from gym_demogrid.errors import DemoGridError

Spans = tuple[list[np.ndarray], str]  # The rows of each episode, and what marked them.


def _cut_at(starts: Any, count: int) -> list[np.ndarray]:
    return [np.arange(*pair) for pair in pairwise(sorted({0, *map(int, starts), count}))]


def _changes(ids: np.ndarray) -> np.ndarray:
    return np.flatnonzero(ids[1:] != ids[:-1]) + 1


def _by_id(ids: np.ndarray, counter: np.ndarray | None, ended: np.ndarray | None) -> list[np.ndarray]:
    """Envs side by side interleave their episodes, and a second session may use the first one's ids again."""
    if ids.dtype.kind == "f" and np.isnan(ids).any():
        raise DemoGridError(f"row {np.isnan(ids).argmax() + 1:,} of the data has no episode number")
    groups: dict[Any, list[np.ndarray]] = {}
    for run in _cut_at(_changes(ids), len(ids)):
        groups.setdefault(ids[run[0]], []).append(run)
    spans = []
    for name, runs in groups.items():
        rows = np.concatenate(runs)
        if counter is not None and len(np.unique(counter[rows])) == len(rows):
            spans.append(rows[np.argsort(counter[rows])])
        elif counter is not None:
            spans += np.split(rows, np.flatnonzero(np.diff(counter[rows]) <= 0) + 1)
        elif ended is not None or len(runs) == 1:
            sizes = np.cumsum(list(map(len, runs)))[:-1]
            spans += np.split(rows, [] if ended is None else sizes[ended[rows[sizes - 1]]])
        else:
            raise DemoGridError(
                f"episode {name} comes in several stretches. Give --column step=NAME, to put them in order"
            )
    return sorted(spans, key=np.min)


def _check_no_gaps(counter: np.ndarray, spans: list[np.ndarray]) -> None:
    strides = [np.diff(counter[rows]) for rows in spans]
    if np.mean(np.concatenate([[1], *strides]) == 1) > 0.5:  # Otherwise it counts something else.
        for number, (rows, stride) in enumerate(zip(spans, strides, strict=True)):
            if (stride != 1).any():
                at = int((stride != 1).argmax())
                raise DemoGridError(
                    f"episode {number} goes from step {counter[rows[at]]:g} to step {counter[rows[at + 1]]:g}, so "
                    "rows are missing or doubled. If that column means something else, give --column step=none"
                )


def _by_counts(counts: np.ndarray, count: int, role: str) -> list[np.ndarray]:
    ends = np.cumsum(counts) if role == "episode_lengths" else counts
    last_fits = not len(ends) or (ends[-1] == count if role == "episode_lengths" else ends[-1] <= count)
    if not (last_fits and (np.diff(ends, prepend=0) > 0).all()):
        raise DemoGridError(
            f"its {role} do not divide its {count:,} steps. Give --column {role}=none if they mean something else"
        )
    return _cut_at(ends, count)


def _at_limit(spans: list[np.ndarray], limit: int) -> Iterator[np.ndarray]:
    return (rows[at : at + limit] for rows in spans for at in range(0, len(rows), limit))


def split(small: Mapping[str, np.ndarray], count: int, block: Block, limit: int | None, breaks: Any) -> Spans:
    """`small` has the columns of one number a row. `breaks` finds the rows that do not follow from the one before."""
    flags = [small[role] != 0 for role in ("terminated", "truncated", "dones") if len(small.get(role, ())) == count]
    ended, counter = np.any(flags, axis=0) if flags else None, small.get("step")
    counter = counter if counter is not None and len(counter) == count and counter.dtype != object else None
    spans, mark = _marked(small, count, ended, counter)
    if spans is None:
        after_ends = np.flatnonzero(ended) + 1 if ended is not None else np.zeros(0, int)
        # An episode of its own may be flagged on its last few rows, or on every one that counts as a success.
        flagged_tail = len(after_ends) == count + 1 - after_ends.min(initial=count + 1)
        if block.is_group or (block.is_episode and flagged_tail):
            spans, mark = [np.arange(count)], "the file's own structure"
        elif len(after_ends):
            spans, mark = _cut_at(after_ends, count), "the flags that end them"
        elif counter is not None and (np.diff(counter) < 0).any():
            spans, mark = _cut_at(np.flatnonzero(np.diff(counter) <= 0) + 1, count), "where the step count starts again"
        elif len(found := breaks()):
            spans, mark = _cut_at(found, count), "where an observation is not the last step's next one"
        else:
            spans, mark = [np.arange(count)], "nothing, so all its rows are one episode"
        unflagged_time_outs = ended is not None or count % (limit or 1) == 0
        if (
            limit
            and max(map(len, spans)) > limit
            and unflagged_time_outs
            and "truncated" not in small
            and not (block.is_episode or block.is_group)
        ):
            spans, mark = (
                list(_at_limit(spans, limit)),
                f"{mark if len(after_ends) else 'their length'}, and the env's time limit",
            )
    if counter is not None:
        _check_no_gaps(counter, spans)
    return spans, mark


def _marked(small: Mapping[str, np.ndarray], count: int, ended: Any, counter: Any) -> tuple[Any, str]:
    if len(small.get("episode", ())) == count:
        return _by_id(small["episode"], counter, ended), "their numbers"
    if "episode_starts" in small:
        starts = small["episode_starts"]
        are_flags = len(starts) == count and np.isin(starts, (0, 1)).all()
        return (
            _cut_at(np.flatnonzero(starts), count)
            if are_flags
            else _by_counts(starts[starts > 0], count, "episode_starts")
        ), "their starts"
    for role in ("episode_lengths", "episode_ends"):
        if role in small:
            return _by_counts(small[role], count, role), f"their {role.partition('_')[2]}"
    return None, ""
