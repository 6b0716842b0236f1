"""From a block's columns to episodes, whose endings are still as the file gives them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.endings import Said
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.tables.blocks import MAX_ROWS, Block, column_of, numbers, read
from gym_demogrid.data.tables.roles import NESTED, Roles, listed, side_by_side
from gym_demogrid.data.tables.splitting import split
from gym_demogrid.data.trees import ARRAY_SPACES, join, leaves, map_leaves, map_space, pick, same
from gym_demogrid.errors import DemoGridError
from gym_demogrid.recipes.differences import close

Draft = tuple[Episode, Said]


def _first(tree: Any) -> Any:
    return leaves(tree)[0]


def _is_blank(values: np.ndarray) -> np.ndarray:
    """For each row."""
    flat = values.reshape(len(values), -1)
    return np.isnan(flat).all(axis=1) if flat.dtype.kind == "f" else np.zeros(len(flat), bool)


class Drafter:
    def __init__(
        self, chosen: Mapping[str, str], both_spaces: tuple[Any, Any], limit: int | None, episode_axis: int | None
    ) -> None:
        self._chosen, self._spaces, self._limit, self._episode_axis = chosen, both_spaces, limit, episode_axis
        self._roles: dict[tuple[str, ...], Roles] = {}
        self.notes: dict[str, None] = {}

    def _note(self, line: str) -> None:
        self.notes[line] = None

    def roles_of(self, block: Block) -> Roles:
        if (key := tuple(block.columns)) not in self._roles:
            self._roles[key] = roles = Roles(block, self._chosen, self._spaces)
            self._note(f"Columns: {roles}")
            if roles.unused:
                self._note(f"Not used: {listed(roles.unused)}")
        return self._roles[key]

    def drafts(self, block: Block) -> Iterator[Draft]:
        names = self.roles_of(block).names
        if self._has_two_leading_axes(block, names):
            for episode in self._along_first_axis(block, names):
                yield from self._of_flat(self._without_padding(episode, names), names)
        else:
            yield from self._of_flat(block, names)

    def _has_two_leading_axes(self, block: Block, names: dict[str, Any]) -> bool:
        seen, taken = (block.columns[_first(names[role])[0]] for role in ("observations", "actions"))
        if block.is_matrix:
            return True
        if taken.dtype == object and len(taken.shape) == 1 and len(taken):  # Episodes of different lengths.
            return (
                isinstance(taken[0], list | np.ndarray)
                and len({np.shape(each)[:1] for each in taken}) > 1
                and seen.dtype == object
            )
        if (
            len(taken.shape) < 2
            or len(seen.shape) < 2
            or taken.shape[1] == 1
            or seen.shape[1] - taken.shape[1] not in (0, 1)
        ):
            return False
        for role in ("rewards", "episode_starts", "step"):  # These have one number for each step.
            if role in names and (shape := block.columns[names[role][0]].shape):
                return shape[:2] == taken.shape[:2]
        if self._spaces[0] is None:
            return len(seen.shape) > (4 if seen.dtype == np.uint8 else 2)
        space = _first(map_space(lambda leaf: leaf, self._spaces[0]))
        return np.prod(seen.shape[2:]) == np.prod(space.shape or ())

    def _along_first_axis(self, block: Block, names: dict[str, Any]) -> Iterator[Block]:
        used = [name for each in leaves(names) for name in each]
        seen = block.columns[_first(names["observations"])[0]]
        columns = {name: block.columns[name] for name in used if block.columns[name].shape[:1] == seen.shape[:1]}
        if self._episode_axis is None and seen.dtype != object and seen.shape[0] > seen.shape[1]:
            corner = numbers(read(seen, slice(64)), "the observations")[:, :64].astype(float)
            if 0 < 2 * np.abs(np.diff(corner, axis=0)).mean() < np.abs(np.diff(corner, axis=1)).mean():
                raise DemoGridError(
                    f"its arrays are {list(seen.shape[:2])}, which may be [steps, envs] or [episodes, steps]. "
                    "Give --episode-axis 1 for the first, or --episode-axis 0"
                )
        if self._episode_axis == 1:
            columns = {name: read(column).swapaxes(0, 1) for name, column in columns.items() if len(column.shape) > 1}
        self._note(f"Axes: {'steps, then envs' if self._episode_axis == 1 else 'episodes, then steps'}")
        for at in range(next(iter(columns.values())).shape[0]):
            rows = {name: read(column, slice(at, at + 1))[0] for name, column in columns.items()}
            own = {name: column_of(row) if isinstance(row, list) else np.asarray(row) for name, row in rows.items()}
            yield Block(own, is_episode=True)

    def _without_padding(self, block: Block, names: dict[str, Any]) -> Block:
        """Rows of zeros or NaN after a short episode."""
        columns = [block.columns[name] for each in leaves(names["observations"]) for name in each]
        if any(column.dtype == object for column in columns):
            return block
        seen = np.hstack([column.reshape(len(column), -1) for column in columns])
        real = ~(_is_blank(seen) | (~seen.any(axis=1) & (seen.shape[1] > 1)))
        if not (spare := len(seen) - 1 - np.flatnonzero(real).max(initial=-1)) or spare == len(seen):
            return block
        self._note("Rows of zeros or NaN after an episode's end are padding, and were left out")
        return replace(block, columns={n: c[: len(c) - spare] if c.ndim else c for n, c in block.columns.items()})

    def _values(self, role: str, columns: Any, rows: np.ndarray) -> Any:
        wanted = slice(int(rows[0]), int(rows[-1]) + 1) if (np.diff(rows) == 1).all() else rows
        space = self._spaces[role == "actions"]
        if isinstance(space, spaces.Tuple) and not isinstance(columns, tuple):
            whole = numbers(read(columns, wanted), f"the {role}").reshape(len(rows), -1)
            sizes = [int(np.prod(part.shape or ())) for part in space]
            return tuple(np.split(whole, np.cumsum(sizes)[:-1], axis=1))

        def leaf(column: Any, part: Any) -> Any:
            values = read(column, wanted)
            return (
                numbers(values, f"the {role}")
                if isinstance(part, (*ARRAY_SPACES, type(None)))
                else [str(v) if isinstance(v, str) else v for v in values.tolist()]
            )

        parts = map_leaves(lambda _: None, columns) if space is None else map_space(lambda part: part, space)
        return map_leaves(leaf, columns, parts)

    def _of_flat(self, block: Block, names: dict[str, Any]) -> Iterator[Draft]:
        large = {
            role: map_leaves(lambda each: side_by_side(block, each), names[role]) for role in NESTED if role in names
        }
        count, seen_count = (self._length(role, large[role]) for role in ("actions", "observations"))
        small = {
            role: self._small(role, block.columns[each[0]])
            for role, each in names.items()
            if role not in NESTED and each[0] in block.columns
        }
        for role, length in {
            "next_observations": self._length("next_observations", large.get("next_observations", large["actions"])),
            "rewards": len(small.get("rewards", range(count))),
        }.items():
            if length != count:
                raise DemoGridError(f"it has {count:,} actions and {length:,} {role}")

        def breaks() -> np.ndarray:
            if "next_observations" not in large or count < 2 or seen_count != count:
                return np.zeros(0, int)
            now, following = (read(_first(large[role])) for role in ("observations", "next_observations"))
            return np.flatnonzero((now[1:] != following[:-1]).reshape(count - 1, -1).any(axis=1)) + 1

        spans, mark = split(small, count, block, self._limit, breaks)
        self._note(f"Episodes are marked by {mark}")
        if seen_count - count not in (0, 1, len(spans)):
            raise DemoGridError(
                f"it has {count:,} actions in {len(spans):,} episodes, so it should have as many observations, or one "
                f"more for each episode, and not {seen_count:,}"
            )
        ahead: Any = None
        for number, rows in enumerate(spans):
            own_last = seen_count - count == len(spans) or (seen_count > count and rows[-1] == count - 1)
            offset = number if seen_count - count == len(spans) else 0
            seen = self._values(
                "observations", large["observations"], np.append(rows, rows[-1:] + 1)[: len(rows) + own_last] + offset
            )
            if ahead is not None:
                yield self._finished(pick(seen, 0), *ahead)
            taken = self._values("actions", large["actions"], rows)
            if "next_observations" in large and not own_last:
                seen = self._with_last(
                    seen, self._values("next_observations", large["next_observations"], rows), number
                )
            ahead = (
                seen,
                taken,
                {role: _share(column, rows, number, count, len(spans)) for role, column in small.items()},
            )
        yield self._finished(None, *ahead)

    @staticmethod
    def _length(role: str, columns: Any) -> int:
        lengths = {column.shape[:1] for column in leaves(columns)}
        if len(lengths) > 1 or not 0 < sum(length := lengths.pop()) <= MAX_ROWS:
            raise DemoGridError(f"the {role} must have from 1 to {MAX_ROWS:,} rows, and as many in each part")
        return int(length[0])

    @staticmethod
    def _small(role: str, column: Any) -> np.ndarray:
        values = read(column) if column.shape else np.array(column[()])[None]
        if role in ("episode", "step", "seed") and values.dtype.kind not in "biuf":
            return np.array(list(map(str, values)), object) if role == "episode" and values.ndim == 1 else np.zeros(0)
        if (values := numbers(values, f"the column of {role}")).size != len(values):
            raise DemoGridError(f"the column of {role} must have one number a row, not {list(values.shape[1:])}")
        return values.ravel() if role in ("rewards", "episode", "seed") else np.nan_to_num(values.ravel())

    def _with_last(self, seen: Any, following: Any, number: int) -> Any:
        if not same(pick(seen, slice(1, None)), pick(following, slice(-1))) and not close(
            pick(seen, slice(1, None)), pick(following, slice(-1))
        ):
            raise DemoGridError(
                f"in episode {number}, an observation is not the last step's next one, so the rows are out of order or "
                "of several episodes. Give --column episode=NAME, or to go by the rows alone, "
                "--column next_observations=none"
            )
        return join([seen, pick(following, slice(-1, None))])

    def _finished(self, following_start: Any, seen: Any, taken: Any, own: dict[str, Any]) -> Draft:
        rewards, count = own.get("rewards"), len(_first(taken))
        has_last, blank = len(_first(seen)) > count, _is_blank(np.asarray(_first(taken)))
        if has_last and following_start is not None and self._is_a_reset(seen, following_start):
            self._note("A last observation that is the next episode's first came from a reset, and was left out")
            seen = pick(seen, slice(-1))
        elif not has_last and count > 1 and (blank[0] or blank[-1]):
            self._note(
                f"An episode's {'first' if blank[0] else 'last'} row has no action, and holds only an observation"
            )
            steps = slice(1, None) if blank[0] else slice(-1)
            taken, rewards = pick(taken, steps), None if rewards is None else rewards[steps]
            own |= {
                role: own[role][-2:].max(keepdims=True)
                for role in ("terminated", "truncated", "dones")
                if own.get(role) is not None
            }
        last = {role: None if own.get(role) is None else own[role][-1] for role in ("terminated", "truncated", "dones")}
        said = Said(*(None if value is None else bool(value) for value in last.values()))
        if last["dones"] == 2 and last["truncated"] is None:  # Tensorforce's mark of a time limit.
            said = Said(False, True, True)
        success = None if own.get("success") is None else bool(own["success"].any())
        seed = None if own.get("seed") is None or not 0 <= own["seed"][0] < 2**63 else int(own["seed"][0])
        return Episode(seen, self._as_numbers(taken), rewards, seed=seed, success=success), said

    @staticmethod
    def _is_a_reset(seen: Any, following_start: Any) -> bool:
        """Only measurements are never equal by chance."""
        measured = any(
            np.asarray(leaf).dtype.kind == "f" and (np.asarray(leaf) % 1 != 0).any() for leaf in leaves(following_start)
        )
        return measured and same(pick(seen, -1), following_start) and not same(pick(seen, -2), following_start)

    def _as_numbers(self, taken: Any) -> Any:
        space = self._spaces[1]
        if isinstance(space, spaces.Discrete) and space.n > 1 and taken.shape[1:] == (space.n,):
            if not (np.isin(taken, (0, 1)).all() and (taken.sum(axis=1) == 1).all()):
                raise DemoGridError(
                    f"each action has {space.n} numbers, which are not one-hot, and the env has {space}"
                )
            self._note("The actions are one-hot")
            return taken.argmax(axis=1) + space.start
        return taken


def _share(column: np.ndarray, rows: np.ndarray, number: int, count: int, episodes: int) -> np.ndarray | None:
    """An episode's part of a column that has a value for each step, or one for each episode."""
    return column[rows] if len(column) == count else column[number : number + 1] if len(column) == episodes else None
