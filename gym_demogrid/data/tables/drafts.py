"""From a block's columns to episodes, whose endings are still as the file gives them."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.endings import Said
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.tables.axes import each_episode, has_an_episode_axis, padding_in
from gym_demogrid.data.tables.blocks import MAX_ROWS, Block, is_blank, numbers, read
from gym_demogrid.data.tables.roles import FLAGS, NESTED, Roles, listed, side_by_side
from gym_demogrid.data.tables.splitting import split
from gym_demogrid.data.trees import ARRAY_SPACES, join, leaves, map_leaves, map_space, pick, same
from gym_demogrid.errors import DemoGridError
from gym_demogrid.recipes.differences import close

Draft = tuple[Episode, Said]


class _Rows(NamedTuple):
    """One episode's share of the columns."""

    seen: Any
    taken: Any
    small: dict[str, np.ndarray]  # By role: a number for each step, or one for the episode.


def _length(role: str, columns: Any) -> int:
    lengths = {column.shape[0] if column.shape else 0 for column in leaves(columns)}
    if len(lengths) > 1 or not 0 < min(lengths) <= MAX_ROWS:
        raise DemoGridError(f"the {role} must have from 1 to {MAX_ROWS:,} rows, and as many in each part")
    return int(min(lengths))


def _small(role: str, column: Any) -> np.ndarray:
    values = read(column) if column.shape else np.array(column[()])[None]
    if role in ("episode", "step", "seed") and values.dtype.kind not in "biuf":
        return np.array(list(map(str, values)), object) if role == "episode" and values.ndim == 1 else np.zeros(0)
    if (values := numbers(values, f"the column of {role}")).size != len(values):
        raise DemoGridError(f"the column of {role} must have one number a row, not {list(values.shape[1:])}")
    return values.ravel() if role in ("rewards", "episode", "seed") else np.nan_to_num(values.ravel())


def _values(role: str, columns: Any, rows: np.ndarray, space: Any) -> Any:
    wanted = slice(int(rows[0]), int(rows[-1]) + 1) if (np.diff(rows) == 1).all() else rows
    if isinstance(space, spaces.Tuple) and not isinstance(columns, tuple):  # One array holds all its parts.
        whole = numbers(read(columns, wanted), f"the {role}").reshape(len(rows), -1)
        return tuple(np.split(whole, np.cumsum([int(np.prod(part.shape or ())) for part in space])[:-1], axis=1))

    def leaf(column: Any, part: Any) -> Any:
        if part is None or isinstance(part, ARRAY_SPACES):
            return numbers(read(column, wanted), f"the {role}")
        return [str(value) if isinstance(value, str) else value for value in read(column, wanted).tolist()]

    return map_leaves(
        leaf, columns, map_space(lambda part: part, space) if space is not None else map_leaves(lambda _: None, columns)
    )


def _breaks(large: dict[str, Any]) -> np.ndarray:
    """The rows whose observation is not the last row's next one."""
    if "next_observations" not in large:
        return np.zeros(0, int)
    now, following = (read(leaves(large[role])[0]) for role in ("observations", "next_observations"))
    differs = now[1 : len(following)] != following[:-1]
    return np.flatnonzero(differs.any(axis=tuple(range(1, differs.ndim)))) + 1


def _with_last(seen: Any, following: Any, number: int) -> Any:
    pair = pick(seen, slice(1, None)), pick(following, slice(-1))
    if not (same(*pair) or close(*pair)):
        raise DemoGridError(
            f"in episode {number}, an observation is not the last step's next one, so the rows are out of order or "
            "of several episodes. Give --column episode=NAME, or to go by the rows alone, "
            "--column next_observations=none"
        )
    return join([seen, pick(following, slice(-1, None))])


def _ends_with_a_reset(seen: Any, next_episodes: Any) -> bool:
    """Only measurements are never equal by chance."""
    start = pick(next_episodes, 0)
    measured = any(np.asarray(leaf).dtype.kind == "f" and np.any(leaf % 1) for leaf in leaves(start))
    return measured and same(pick(seen, -1), start) and not same(pick(seen, -2), start)


class Drafter:
    def __init__(
        self, chosen: Mapping[str, str], both_spaces: tuple[Any, Any], limit: int | None, episode_axis: int | None
    ) -> None:
        self._chosen, self._spaces, self._limit, self._episode_axis = chosen, both_spaces, limit, episode_axis
        self._roles: dict[tuple[str, ...], Roles] = {}
        self.notes: dict[str, None] = {}  # Each once, in order.

    def note(self, line: str) -> None:
        self.notes[line] = None

    def roles_of(self, block: Block) -> Roles:
        if (key := tuple(block.columns)) not in self._roles:
            self._roles[key] = roles = Roles(block, self._chosen, self._spaces)
            self.note(f"Columns: {roles}")
            if roles.unused:
                self.note(f"Not used: {listed(roles.unused)}")
        return self._roles[key]

    def drafts(self, block: Block) -> Iterator[Draft]:
        roles = self.roles_of(block)
        for flat in self._flat_blocks(block, roles):
            for rows, following in pairwise(chain(self._episodes_in(flat, roles), [None])):
                assert rows is not None
                yield self._draft(rows, following)

    def _flat_blocks(self, block: Block, roles: Roles) -> Iterator[Block]:
        if not has_an_episode_axis(block, roles, self._spaces[0]):
            yield block
            return
        self.note(f"Axes: {'steps, then envs' if self._episode_axis == 1 else 'episodes, then steps'}")
        for episode in each_episode(block, roles, self._episode_axis):
            if spare := padding_in(episode, roles):
                self.note("Rows after an episode's end are padding, and were left out")
                episode.columns = {name: c[:-spare] if c.ndim else c for name, c in episode.columns.items()}
            yield episode

    def _episodes_in(self, block: Block, roles: Roles) -> Iterator[_Rows]:
        names = roles.names
        large = {role: map_leaves(partial(side_by_side, block), names[role]) for role in NESTED if role in names}
        others = {role: each[0] for role, each in names.items() if role not in NESTED}
        small = {role: _small(role, block.columns[name]) for role, name in others.items() if name in block.columns}
        count = _length("actions", large["actions"])
        for role, columns in (large | small).items():
            if role in ("next_observations", "rewards") and (length := _length(role, columns)) != count:
                raise DemoGridError(f"it has {count:,} actions and {length:,} {role}")
        spans, mark = split(small, count, block, self._limit, partial(_breaks, large))
        self.note(f"Episodes are marked by {mark}")
        if (extra := _length("observations", large["observations"]) - count) not in (0, 1, len(spans)):
            raise DemoGridError(
                f"it has {count:,} actions in {len(spans):,} episodes, so it should have as many observations, or one "
                f"more for each episode, and not {count + extra:,}"
            )

        def values(role: str, rows: np.ndarray) -> Any:
            return _values(role, large[role], rows, self._spaces[role == "actions"])

        for number, rows in enumerate(spans):
            if extra == len(spans):
                seen = values("observations", np.append(rows, rows[-1] + 1) + number)
            elif "next_observations" in large:
                seen = _with_last(values("observations", rows), values("next_observations", rows), number)
            else:
                seen = values("observations", np.append(rows, count) if extra and rows[-1] == count - 1 else rows)
            own = {role: column[[number]] for role, column in small.items() if len(column) == len(spans)}
            own |= {role: column[rows] for role, column in small.items() if len(column) == count}
            yield _Rows(seen, values("actions", rows), own)

    def _draft(self, rows: _Rows, following: _Rows | None) -> Draft:
        seen, taken, small = rows
        rewards, blank, last_rows = small.get("rewards"), is_blank(np.asarray(leaves(taken)[0])), 1
        if len(leaves(seen)[0]) > len(blank):
            if following and _ends_with_a_reset(seen, following.seen):
                self.note("A last observation that is the next episode's first came from a reset, and was left out")
                seen = pick(seen, slice(-1))
        elif len(blank) > 1 and (blank[0] or blank[-1]):
            self.note(f"An episode's {'first' if blank[0] else 'last'} row holds only an observation")
            steps, last_rows = slice(1, None) if blank[0] else slice(-1), 2
            taken, rewards = pick(taken, steps), None if rewards is None else rewards[steps]
        flags = {role: small[role][-last_rows:].max() for role in FLAGS if role in small}
        said = Said(*(bool(flags[role]) if role in flags else None for role in FLAGS))
        if flags.get("dones") == 2 and said.truncated is None:  # Tensorforce's mark of a time limit.
            said = Said(False, True, True)
        success = bool(small["success"].any()) if "success" in small else None
        seed = int(small["seed"][0]) if "seed" in small and 0 <= small["seed"][0] < 2**63 else None
        return Episode(seen, self._from_one_hot(taken), rewards, seed=seed, success=success), said

    def _from_one_hot(self, taken: Any) -> Any:
        space = self._spaces[1]
        if not (isinstance(space, spaces.Discrete) and space.n > 1 and taken.shape[1:] == (space.n,)):
            return taken
        if not (np.isin(taken, (0, 1)).all() and (taken.sum(axis=1) == 1).all()):
            raise DemoGridError(f"each action has {space.n} numbers, which are not one-hot, and the env has {space}")
        self.note("The actions are one-hot")
        return taken.argmax(axis=1) + space.start
