"""DemoGrid-RememberSensor-v0."""

import numpy as np

from gym_demogrid.demonstrators.routes import NOWHERE
from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.chance import between
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import ENTERED, MADE, TOOK, Record
from gym_demogrid.tasks.task import Task

HEIGHT, ROOM_WIDTH, BLOCKS = 5, 4, 3


class RememberSensor(Task):
    """See the sensor, cross a hall of penalty tiles, and bring back the one block of its colour."""

    default_size, min_size, default_max_steps = 7, 3, 200
    grey_kinds = (c.PENALTY, c.SENSOR_BROKEN, c.DOOR, c.OPEN_DOOR)
    coloured_kinds = (c.BLOCK, c.SENSOR, c.SENSOR_ON)
    stages = {
        "took a block": TOOK + c.BLOCK,
        "lit the sensor": MADE + c.SENSOR_ON,
        "passed the door": ENTERED + c.OPEN_DOOR,
    }
    choice_kind = c.BLOCK

    @staticmethod
    def side(size: int) -> int:
        return levels.sensor_room_side(size + 2 * ROOM_WIDTH)

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        hall_left = ROOM_WIDTH + 1
        home_left = hall_left + size
        home = (1, home_left, HEIGHT, ROOM_WIDTH)
        levels.fill(grid, (1, 1, HEIGHT, ROOM_WIDTH), cell(c.FLOOR))
        levels.fill(grid, (2, hall_left, HEIGHT - 2, size), cell(c.FLOOR))
        levels.fill(grid, home, cell(c.FLOOR))
        levels.apple_room(agent, grid, HEIGHT, home_left + ROOM_WIDTH, cell(c.DOOR))
        for col in range(hall_left + 1, home_left - 1, 2):  # Bars of penalty tiles, each with one opening.
            levels.fill(grid, (2, col, HEIGHT - 2, 1), cell(c.PENALTY))
            grid[between(agent, 2, HEIGHT - 1), col] = cell(c.FLOOR)
        colours = levels.shuffled_colours(agent)
        for block in range(BLOCKS):
            grid[1 + 2 * block, between(agent, 1, 2)] = cell(c.BLOCK, colours[block])
        sensor = cell(c.SENSOR, colours[between(agent, 0, BLOCKS - 1)])
        grid[between(agent, 0, 1) * (HEIGHT + 1), home_left + between(agent, 1, ROOM_WIDTH - 2)] = sensor
        levels.place_agent(agent, grid, (1, home_left + 1, HEIGHT, ROOM_WIDTH - 1))

    @staticmethod
    def script(scout: Scout) -> int:
        if scout.can_reach(c.SENSOR_ON):
            return scout.leave()
        sensor = scout.find(c.SENSOR)
        if sensor == NOWHERE:
            return scout.explore()
        colour = scout.colour_at(sensor)
        return scout.use(c.SENSOR) if scout.holds(c.BLOCK, colour) else scout.fetch(c.BLOCK, colour)
