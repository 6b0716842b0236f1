"""Arrays of [episodes, steps, ...] as one block for each episode."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gym_demogrid.data.tables.blocks import Block, column_of, is_blank, numbers, read
from gym_demogrid.data.tables.roles import FLAGS, Roles
from gym_demogrid.data.trees import leaves, map_space
from gym_demogrid.errors import DemoGridError


def has_an_episode_axis(block: Block, roles: Roles, observation_space: Any) -> bool:
    seen, taken = (block.columns[roles.used(role)[0]] for role in ("observations", "actions"))
    if block.is_matrix:
        return True
    if seen.dtype == taken.dtype == object and len(taken.shape) == 1:  # Lists of different lengths?
        return len({len(each) for each in taken if isinstance(each, list | np.ndarray)}) > 1
    if (
        min(len(taken.shape), len(seen.shape)) < 2
        or taken.shape[1] == 1
        or seen.shape[1] - taken.shape[1] not in (0, 1)
    ):
        return False
    for role in ("rewards", "episode_starts", "step"):  # These have one number for each step.
        if role in roles.names and (shape := block.columns[roles.used(role)[0]].shape):
            return shape[:2] == taken.shape[:2]
    if observation_space is None:
        return len(seen.shape) > (4 if seen.dtype == np.uint8 else 2)
    first = leaves(map_space(lambda leaf: leaf, observation_space))[0]
    return np.prod(seen.shape[2:]) == np.prod(first.shape or ())


def _check_episodes_come_first(seen: Any) -> None:
    """Observations change less from step to step than from episode to episode."""
    if seen.dtype == object or seen.shape[0] <= seen.shape[1]:
        return
    corner = numbers(read(seen, slice(64)), "the observations")[:, :64].astype(float)
    if 0 < 2 * np.abs(np.diff(corner, axis=0)).mean() < np.abs(np.diff(corner, axis=1)).mean():
        raise DemoGridError(
            f"its arrays are {list(seen.shape[:2])}, which may be [steps, envs] or [episodes, steps]. "
            "Give --episode-axis 1 for the first, or --episode-axis 0"
        )


def each_episode(block: Block, roles: Roles, axis: int | None) -> Iterator[Block]:
    seen = block.columns[roles.used("observations")[0]]
    if axis is None:
        _check_episodes_come_first(seen)
    columns = {name: block.columns[name] for name in roles.used()}
    if axis == 1:
        columns = {name: read(column).swapaxes(0, 1) for name, column in columns.items() if len(column.shape) > 1}
    count = seen.shape[axis or 0]
    for at in range(count):
        rows = {name: read(c, slice(at, at + 1))[0] for name, c in columns.items() if c.shape[:1] == (count,)}
        own = {name: column_of(row) if isinstance(row, list) else np.asarray(row) for name, row in rows.items()}
        yield Block(own, is_episode=True)


def padding_in(episode: Block, roles: Roles) -> int:
    """How many rows follow its end: zeros, NaN, repeats after its flag, or whatever lies past its stated length."""
    columns, steps = episode.columns, len(episode.columns[roles.used("actions")[0]])
    if lengths := [columns[name] for name in roles.used("episode_lengths") if name in columns]:
        return max(steps - int(lengths[0]), 0)
    parts = [columns[name] for name in roles.used("observations")]
    if any(part.dtype == object for part in parts):
        return 0
    seen = np.hstack([part.reshape(len(part), -1) for part in parts])
    flags = [columns[name] != 0 for name in roles.used(*FLAGS) if np.shape(columns.get(name, 0))[:1] == (steps,)]
    if flags and (ended := np.any([each.ravel() for each in flags], axis=0)).any():
        after = int(ended.argmax()) + 1
        if ended[after:].all() or (len(seen) > after + 2 and (seen[after + 1 :] == seen[-1]).all()):
            return steps - after
    real = np.flatnonzero(~is_blank(seen) & (seen.any(axis=1) | (seen.shape[1] == 1)))
    return len(seen) - 1 - int(real[-1]) if len(real) else 0
