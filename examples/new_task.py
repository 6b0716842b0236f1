"""A task of your own: one class, and one line to register it."""

from gym_demogrid import register_env
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import MADE, TOOK
from gym_demogrid.tasks.task import Task


class LockedRoom(Task):
    """Find the key and unlock the door."""

    default_size, min_size, default_max_steps = 10, 4, 120
    grey_kinds, coloured_kinds = (c.OPEN_DOOR,), (c.KEY, c.DOOR)
    stages = {"took the key": TOOK + c.KEY, "opened the door": MADE + c.OPEN_DOOR}
    side = staticmethod(levels.sensor_room_side)

    @staticmethod
    @subroutine
    def generate(agent, grid, size):
        room, colour = (1, 1, size, size), levels.random_colour(agent)
        levels.fill(grid, room, c.cell(c.FLOOR))
        levels.apple_room(agent, grid, size, size + 1, c.cell(c.DOOR, colour))
        levels.place(agent, grid, room, c.cell(c.KEY, colour))
        levels.place_agent(agent, grid, room)

    @staticmethod
    def script(scout):
        if scout.can_reach(c.OPEN_DOOR):
            return scout.go(c.APPLE)
        return scout.use(c.DOOR) if scout.holds(c.KEY) else scout.fetch(c.KEY)


register_env("LockedRoom-v0", "new_task:LockedRoom")
