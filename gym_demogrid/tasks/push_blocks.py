"""DemoGrid-PushBlocks-v0."""

import numpy as np

from gym_demogrid.demonstrators.routes import NOWHERE
from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.chance import between
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import ENTERED, MADE, Record
from gym_demogrid.tasks.task import Task

CRATES = 3
CRATE_COL = 5  # Beside a crate here, not even a window of 7 shows the sensor.


class PushBlocks(Task):
    """Push the block whose colour matches the sensor into the recess. A wrong block ruins the level."""

    default_size, min_size, default_max_steps = 7, 5, 150
    grey_kinds = (c.RECESS, c.SENSOR_BROKEN, c.DOOR, c.OPEN_DOOR)
    coloured_kinds = (c.CRATE, c.FILLED_RECESS, c.SENSOR, c.SENSOR_ON)
    stages = {
        "pushed a block": MADE + c.CRATE,
        "sank the matching block": MADE + c.SENSOR_ON,
        "passed the door": ENTERED + c.OPEN_DOOR,
    }
    choice_kind = c.CRATE

    @staticmethod
    def side(size: int) -> int:
        return levels.sensor_room_side(size + CRATE_COL + 1)

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        width = size + CRATE_COL + 1
        levels.fill(grid, (1, 1, size, width), cell(c.FLOOR))
        levels.apple_room(agent, grid, size, width + 1, cell(c.DOOR))
        # Each crate has a row to itself, off the walls, so any of them can be pushed to the recess.
        colours, row = levels.shuffled_colours(agent), 1
        for crate in range(CRATES):
            row = between(agent, row + 1, size - CRATES + crate)
            grid[row, between(agent, CRATE_COL, CRATE_COL + 1)] = cell(c.CRATE, colours[crate])
        grid[between(agent, 2, size - 1), between(agent, CRATE_COL + 5, width - 1)] = cell(c.RECESS)
        grid[between(agent, 1, size), 0] = cell(c.SENSOR, colours[between(agent, 0, CRATES - 1)])
        levels.place_agent(agent, grid, (1, 1, size, 2))

    @staticmethod
    def script(scout: Scout) -> int:
        if scout.can_reach(c.FILLED_RECESS):
            return scout.leave()
        sensor = scout.find(c.SENSOR)
        return scout.explore() if sensor == NOWHERE else scout.push_into_recess(scout.colour_at(sensor))
