"""Building blocks for level generators, and the compiled loop that runs one."""

from collections.abc import Callable
from functools import cache

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.chance import between
from gym_demogrid.engine.jit import kernel, rule, subroutine
from gym_demogrid.engine.rules import begin_episode
from gym_demogrid.engine.state import Record

Area = tuple[int, int, int, int]  # Top, left, height, width.
Generator = Callable[[Record, np.ndarray, int], None]

TASK_COLOURS = 4
APPLE_ROOM_WIDTH = 3
_TRIES = 10_000


@cache
def level_kernel(generate: Generator) -> Callable[[np.ndarray, np.ndarray, np.ndarray, int], None]:
    """Compile the loop that fills square grids with wall, lets `generate` draw, then turns or mirrors them."""

    def start_levels(agents: np.ndarray, grids: np.ndarray, lanes: np.ndarray, size: int) -> None:
        for lane in lanes:
            agent, grid = agents[lane], grids[lane]
            begin_episode(agent)
            fill(grid, (0, 0, len(grid), len(grid)), cell(c.WALL))
            generate(agent, grid, size)
            _orient(agent, grid)

    return kernel(start_levels, generate, allocates=True)


@subroutine
def _orient(agent: Record, grid: np.ndarray) -> None:
    """Apply one of the square's eight symmetries, so that no direction is special."""
    last, symmetry = len(grid) - 1, between(agent, 0, 7)
    if symmetry & 1:
        _transpose(agent, grid)
    if symmetry & 2:
        agent.row = last - agent.row
        for row in range(len(grid) // 2):
            for col in range(len(grid)):
                grid[row, col], grid[last - row, col] = grid[last - row, col], grid[row, col]
    if symmetry & 4:
        agent.col = last - agent.col
        for row in range(len(grid)):
            for col in range(len(grid) // 2):
                grid[row, col], grid[row, last - col] = grid[row, last - col], grid[row, col]
    agent.facing = between(agent, c.UP, c.RIGHT)


@rule
def _transpose(agent: Record, grid: np.ndarray) -> None:
    agent.row, agent.col = agent.col, agent.row
    for row in range(len(grid)):
        for col in range(row):
            grid[row, col], grid[col, row] = grid[col, row], grid[row, col]


@rule
def fill(grid: np.ndarray, area: Area, code: int) -> None:
    top, left, height, width = area
    if min(top, left) < 0 or top + height > grid.shape[0] or left + width > grid.shape[1]:
        raise ValueError("the level does not fit its grid")
    for row in range(top, top + height):
        for col in range(left, left + width):
            grid[np.uint64(row), np.uint64(col)] = code  # Unsigned indices let the loop be vectorized.


@rule
def random_colour(agent: Record) -> int:
    return between(agent, 1, TASK_COLOURS)


@subroutine
def shuffled_colours(agent: Record) -> tuple[int, int, int, int]:
    first = random_colour(agent)
    second = (first + between(agent, 0, 2)) % TASK_COLOURS + 1
    third = first
    while third in (first, second):
        third = random_colour(agent)
    return first, second, third, 10 - first - second - third


@subroutine
def floor_spot(agent: Record, grid: np.ndarray, area: Area) -> tuple[int, int]:
    top, left, height, width = area
    for _ in range(_TRIES):
        row, col = between(agent, top, top + height - 1), between(agent, left, left + width - 1)
        if c.cell_at(grid, row, col) == c.FLOOR:
            return row, col
    raise ValueError("the level has no floor in this area")


@subroutine
def place(agent: Record, grid: np.ndarray, area: Area, code: int) -> None:
    """Put `code` on a random floor cell that has no thing or doorway beside it, so that it blocks no way."""
    for _ in range(_TRIES):
        row, col = floor_spot(agent, grid, area)
        clear = True
        for near in range(9):
            kind = c.kind_of(c.cell_at(grid, row + near // 3 - 1, col + near % 3 - 1))
            clear &= kind == c.FLOOR or kind == c.WALL or kind == c.GAP or kind == c.CLIFF
        if clear:
            grid[row, col] = code
            return
    raise ValueError("the level has no free spot left in this area")


@rule
def place_agent(agent: Record, grid: np.ndarray, area: Area) -> None:
    """Call this last: the grid does not show where the agent stands."""
    agent.row, agent.col = floor_spot(agent, grid, area)


@subroutine
def apple_room(agent: Record, grid: np.ndarray, height: int, col: int, entrance: int) -> int:
    """Put `entrance` at a random row of column `col`, and the apple's room to its right. Returns the row."""
    room, row = (1, col + 1, height, APPLE_ROOM_WIDTH), between(agent, 1, height)
    fill(grid, room, cell(c.FLOOR))
    grid[row, col] = entrance
    place(agent, grid, room, cell(c.APPLE))
    return row


@subroutine
def sensor_room(agent: Record, grid: np.ndarray, size: int, sensor: int) -> Area:
    """A square room with `sensor` in one wall and a grey door to the apple in another. Returns its floor."""
    room = (1, 1, size, size)
    fill(grid, room, cell(c.FLOOR))
    wall, along = between(agent, 0, 2), between(agent, 1, size - 1)
    if wall == 0:
        grid[along, 0] = sensor
    else:
        grid[0 if wall == 1 else size + 1, along] = sensor
    apple_room(agent, grid, size, size + 1, cell(c.DOOR))
    return room


def sensor_room_side(size: int) -> int:
    return size + APPLE_ROOM_WIDTH + 3
