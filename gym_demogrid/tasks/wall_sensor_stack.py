"""DemoGrid-WallSensorStack-v0."""

import numpy as np

from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import ENTERED, MADE, TOOK, Record
from gym_demogrid.tasks.task import Task


class WallSensorStack(Task):
    """Stack two blocks under the raised sensor, which holds the door open, then leave."""

    default_size, min_size, default_max_steps = 8, 5, 200
    grey_kinds = (c.HIGH_SENSOR, c.DOOR, c.OPEN_DOOR)
    coloured_kinds = (c.BLOCK, c.STACK_OF_ONE, c.STACK_OF_TWO)
    stages = {
        "took a block": TOOK + c.BLOCK,
        "set it under the sensor": MADE + c.STACK_OF_ONE,
        "took the other block": TOOK + c.BLOCK,
        "stacked it": MADE + c.STACK_OF_TWO,
        "passed the door": ENTERED + c.OPEN_DOOR,
    }
    side = staticmethod(levels.sensor_room_side)

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        block = cell(c.BLOCK, levels.random_colour(agent))
        room = levels.sensor_room(agent, grid, size, cell(c.HIGH_SENSOR))
        for _ in range(2):
            levels.place(agent, grid, room, block)
        levels.place_agent(agent, grid, room)

    @staticmethod
    def script(scout: Scout) -> int:
        if scout.can_reach(c.STACK_OF_TWO):
            return scout.leave()
        if not scout.holds(c.BLOCK):
            return scout.fetch(c.BLOCK)
        return scout.use(c.STACK_OF_ONE if scout.can_reach(c.STACK_OF_ONE) else c.HIGH_SENSOR)
