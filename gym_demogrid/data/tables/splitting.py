"""Where a block's episodes begin and end."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from gym_demogrid.data.tables.blocks import Block
from gym_demogrid.data.tables.roles import FLAGS
from gym_demogrid.errors import DemoGridError

Spans = tuple[list[np.ndarray], str]  # The rows of each episode, and what marked them.
_NOTHING = "nothing, so all its rows are one episode"


def _cut_at(starts: Any, count: int) -> list[np.ndarray]:
    return [np.arange(*pair) for pair in pairwise(sorted({0, *map(int, starts), count}))]


def _changes(ids: np.ndarray) -> np.ndarray:
    return np.flatnonzero(ids[1:] != ids[:-1]) + 1


def _restarts(counter: np.ndarray) -> np.ndarray:
    return np.flatnonzero(counter[1:] == counter.min()) + 1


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
            spans += np.split(rows, _restarts(counter[rows]))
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


def _by_marks(small: Mapping[str, np.ndarray], count: int, ended: Any, counter: Any) -> Spans | None:
    if len(small.get("episode", ())) == count:
        return _by_id(small["episode"], counter, ended), "their numbers"
    if (starts := small.get("episode_starts")) is not None:
        are_flags = len(starts) == count and np.isin(starts, (0, 1)).all()
        places = np.flatnonzero(starts) if are_flags else starts
        return _by_counts(places[places > 0], count, "episode_starts"), "their starts"
    for role in ("episode_lengths", "episode_ends"):
        if role in small:
            return _by_counts(small[role], count, role), f"their {role.partition('_')[2]}"
    return None


def _by_signs(block: Block, count: int, ended: Any, counter: Any, breaks: Callable[[], np.ndarray]) -> Spans:
    flagged = np.zeros(0, int) if ended is None else np.flatnonzero(ended)
    only_at_its_end = len(flagged) == count - flagged.min(initial=count)  # LeRobot flags the last two rows.
    if block.is_group or (block.is_episode and only_at_its_end):
        return [np.arange(count)], "the file's own structure"
    if len(flagged):
        return _cut_at(flagged + 1, count), "the flags that end them"
    if counter is not None and (np.diff(counter) < 0).any():
        return _cut_at(_restarts(counter), count), "where the step count starts again"
    if len(found := breaks()):
        return _cut_at(found, count), "where an observation is not the last step's next one"
    return [np.arange(count)], _NOTHING


def split(
    small: Mapping[str, np.ndarray], count: int, block: Block, limit: int | None, breaks: Callable[[], np.ndarray]
) -> Spans:
    """`small` has the columns of one number a row. `breaks` finds the rows that do not follow from the one before."""
    flags = [small[role] != 0 for role in FLAGS if len(small.get(role, ())) == count]
    ended = np.any(flags, axis=0) if flags else None
    counter = small["step"] if len(small.get("step", ())) == count else None
    marked = _by_marks(small, count, ended, counter)
    spans, mark = marked or _by_signs(block, count, ended, counter, breaks)
    if limit and max(map(len, spans)) > limit and not (marked or block.is_episode or "truncated" in small):
        # Older files flag terminations alone.
        at_limit = [rows[at : at + limit] for rows in spans for at in range(0, len(rows), limit)]
        if flags or count % limit == 0:
            spans, mark = at_limit, "the env's time limit" if mark == _NOTHING else f"{mark}, and the env's time limit"
    if counter is not None:
        _check_no_gaps(counter, spans)
    return spans, mark
