"""DemoGrid-ThrowAcross-v0."""

import numpy as np

from gym_demogrid.demonstrators.routes import NOWHERE
from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import ENTERED, MADE, THREW, TOOK, Record
from gym_demogrid.tasks.task import Task

ARM_WIDTH = 3
GAP_COL = ARM_WIDTH + 1
DOOR_COL = GAP_COL + ARM_WIDTH + 1


class ThrowAcross(Task):
    """Throw one key over the gap, carry the other round by a bridge that falls, and open two doors."""

    default_size, min_size, default_max_steps = 7, 5, 200
    grey_kinds = (c.GAP, c.ROPE_BRIDGE, c.OPEN_DOOR)
    coloured_kinds = (c.KEY, c.DOOR)
    stages = {
        "took a key": TOOK + c.KEY,
        "threw it across": THREW + c.KEY,
        "crossed the bridge": ENTERED + c.ROPE_BRIDGE,
        "opened the first door": MADE + c.OPEN_DOOR,
        "opened the second door": MADE + c.OPEN_DOOR,
    }

    @staticmethod
    def side(size: int) -> int:
        return max(size, DOOR_COL + 2 + levels.APPLE_ROOM_WIDTH) + 2

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        near_arm = (1, 1, size, ARM_WIDTH)
        levels.fill(grid, near_arm, cell(c.FLOOR))
        levels.fill(grid, (1, GAP_COL + 1, size, ARM_WIDTH), cell(c.FLOOR))
        levels.fill(grid, (1, GAP_COL, size - 3, 1), cell(c.GAP))
        grid[size, GAP_COL] = cell(c.ROPE_BRIDGE)
        first, second, _, _ = levels.shuffled_colours(agent)
        row = levels.apple_room(agent, grid, size, DOOR_COL + 2, cell(c.DOOR, second))
        grid[row, DOOR_COL], grid[row, DOOR_COL + 1] = cell(c.DOOR, first), cell(c.FLOOR)
        for colour in (first, second):
            levels.place(agent, grid, near_arm, cell(c.KEY, colour))
        levels.place_agent(agent, grid, near_arm)

    @staticmethod
    def script(scout: Scout) -> int:
        if c.ROPE_BRIDGE not in scout.walked:
            thrown = scout.count_out_of_reach(c.KEY)
            if not scout.held and thrown < 2:
                return scout.fetch(c.KEY)
            return scout.go(c.ROPE_BRIDGE) if thrown else scout.use(c.GAP)
        if scout.kind_at(scout.position) == c.ROPE_BRIDGE:
            return scout.heading
        door = scout.find(c.DOOR)
        if door == NOWHERE:
            return scout.go(c.APPLE)
        colour = scout.colour_at(door)
        return scout.use(c.DOOR) if scout.holds(c.KEY, colour) else scout.fetch(c.KEY, colour)
