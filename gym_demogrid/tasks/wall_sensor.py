"""DemoGrid-WallSensor-v0."""

import numpy as np

from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import ENTERED, MADE, TOOK, Record
from gym_demogrid.tasks.task import Task


class WallSensor(Task):
    """Find the key, carry it to the sensor, pass the door."""

    default_size, min_size, default_max_steps = 10, 5, 160
    grey_kinds = (c.DOOR, c.OPEN_DOOR)
    coloured_kinds = (c.KEY, c.SENSOR, c.SENSOR_ON)
    stages = {
        "took the key": TOOK + c.KEY,
        "lit the sensor": MADE + c.SENSOR_ON,
        "passed the door": ENTERED + c.OPEN_DOOR,
    }
    side = staticmethod(levels.sensor_room_side)

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        colour = levels.random_colour(agent)
        room = levels.sensor_room(agent, grid, size, cell(c.SENSOR, colour))
        levels.place(agent, grid, room, cell(c.KEY, colour))
        levels.place_agent(agent, grid, room)

    @staticmethod
    def script(scout: Scout) -> int:
        if scout.can_reach(c.SENSOR_ON):
            return scout.leave()
        return scout.use(c.SENSOR) if scout.holds(c.KEY) else scout.fetch(c.KEY)
