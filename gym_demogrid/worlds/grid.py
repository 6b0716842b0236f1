"""DemoGrid-v0."""

import os

import numpy as np

from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.worlds.maps import MAX_SIDE, map_world, parse_map, read_map
from gym_demogrid.worlds.table import Position, TableEnv

STEP_REWARD = -0.01


class DemoGridEnv(TableEnv):
    """Cross an open grid, or your own map. Tests whether a learner gets past imperfect demonstrations.

    Args:
        size: The side of the open grid, 6 by default.
        slip: The chance that a move is replaced by a uniformly random one.
        map: A map as text, in place of the open grid.
        map_path: A file that holds such a map.
        start: The (row, column) where episodes begin, in place of the corner or the map's starts.
        max_steps: The time limit.
    """

    def __init__(
        self,
        size: int | None = None,
        slip: float = 0.0,
        map: str | None = None,
        map_path: str | os.PathLike[str] | None = None,
        start: Position | None = None,
        max_steps: int | None = None,
        obs_mode: str = "index",
        render_mode: str | None = None,
    ) -> None:
        if sum(choice is not None for choice in (size, map, map_path)) > 1:
            raise DemoGridError("give only one of size, map and map_path")
        if map is None and map_path is None:
            size = whole_number("size", 6 if size is None else size, 2, MAX_SIDE)
            parsed = parse_map("S" + "\n".join(["." * size] * size)[1:-1] + "G")
            half, third = size // 2, size // 3
            spread = [(0, 0), (0, half), (third, third), (half, 0), (2 * third, 2 * third)]
            self.evaluation_starts = tuple(
                start for start in dict.fromkeys(spread) if min(start) < size - 1
            )  # Not the goal.
            self.portable_kwargs = {"size": None if size == 6 else size}
        else:
            parsed = parse_map(read_map(map_path) if map_path is not None else map)  # type: ignore[arg-type]
            self.portable_kwargs = {"map": parsed.text, "map_path": None}
        world = map_world(parsed, slip, STEP_REWARD, max_steps)
        if start is not None:
            world.starts = np.array([world.start_state(start)])
        super().__init__(world, obs_mode, render_mode)
