"""DemoGrid-Baseball-v0."""

import numpy as np

from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import ENTERED, MADE, TOOK, Record
from gym_demogrid.tasks.task import Task


class Baseball(Task):
    """Find the bat, knock the ball off its plinth, carry the ball to the sensor, pass the door."""

    default_size, min_size, default_max_steps = 8, 6, 200
    grey_kinds = (c.BAT, c.PLINTH, c.DOOR, c.OPEN_DOOR)
    coloured_kinds = (c.BALL_ON_PLINTH, c.BALL, c.SENSOR, c.SENSOR_ON)
    stages = {
        "took the bat": TOOK + c.BAT,
        "knocked the ball off": MADE + c.PLINTH,
        "took the ball": TOOK + c.BALL,
        "lit the sensor": MADE + c.SENSOR_ON,
        "passed the door": ENTERED + c.OPEN_DOOR,
    }
    side = staticmethod(levels.sensor_room_side)

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        colour = levels.random_colour(agent)
        room = levels.sensor_room(agent, grid, size, cell(c.SENSOR, colour))
        # Away from the walls, the ball has room to fall whichever side it is struck from.
        levels.place(agent, grid, (2, 2, size - 2, size - 2), cell(c.BALL_ON_PLINTH, colour))
        levels.place(agent, grid, room, cell(c.BAT))
        levels.place_agent(agent, grid, room)

    @staticmethod
    def script(scout: Scout) -> int:
        if scout.can_reach(c.SENSOR_ON):
            return scout.leave()
        if scout.holds(c.BALL):
            return scout.use(c.SENSOR)
        if scout.can_reach(c.PLINTH):
            return scout.fetch(c.BALL)
        return scout.use(c.BALL_ON_PLINTH) if scout.holds(c.BAT) else scout.fetch(c.BAT)
