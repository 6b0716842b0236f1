"""DemoGrid-NavigateCubes-v0."""

import numpy as np

from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.chance import between
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import ENTERED, TOOK, Record
from gym_demogrid.tasks.task import Task

NEAR_WIDTH, BARRIER_DEPTH, FAR_WIDTH = 5, 3, 5
ARCH_COL = NEAR_WIDTH + BARRIER_DEPTH + 1
CLIFF_COL = ARCH_COL + FAR_WIDTH + 1


class NavigateCubes(Task):
    """Carry blocks out of a plugged passage through the barrier, then find the ramp to the apple."""

    default_size, min_size, default_max_steps = 9, 6, 180
    grey_kinds = (c.OPEN_DOOR, c.CLIFF, c.RAMP)
    coloured_kinds = (c.BLOCK,)
    stages = {
        **{f"lifted block {number + 1}": TOOK + c.BLOCK for number in range(BARRIER_DEPTH)},
        "passed the barrier": ENTERED + c.OPEN_DOOR,
        "climbed the ramp": ENTERED + c.RAMP,
    }

    @staticmethod
    def side(size: int) -> int:
        return max(size, CLIFF_COL + levels.APPLE_ROOM_WIDTH) + 2

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        near = (1, 1, size, NEAR_WIDTH)
        levels.fill(grid, near, cell(c.FLOOR))
        levels.fill(grid, (1, ARCH_COL + 1, size, FAR_WIDTH), cell(c.FLOOR))
        levels.fill(grid, (1, CLIFF_COL, size, 1), cell(c.CLIFF))
        levels.apple_room(agent, grid, size, CLIFF_COL, cell(c.RAMP))
        middle = (size + 1) // 2
        for row in (between(agent, 1, middle - 1), between(agent, middle + 1, size)):
            for col in range(NEAR_WIDTH + 1, ARCH_COL):
                grid[row, col] = cell(c.BLOCK, levels.random_colour(agent))
            grid[row, ARCH_COL] = cell(c.OPEN_DOOR)
        levels.place_agent(agent, grid, near)

    @staticmethod
    def script(scout: Scout) -> int:
        # A scout clears whatever blocks the way to somewhere unseen.
        return scout.go(c.APPLE)
