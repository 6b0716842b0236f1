"""DemoGrid-Drawbridge-v0."""

import numpy as np

from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.cells import cell
from gym_demogrid.engine.chance import between
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.engine.state import MADE, TOOK, Record
from gym_demogrid.tasks.task import Task

PLATFORMS = 3  # Along each side.


class Drawbridge(Task):
    """Cross branching platforms, spending each one's key on one bridge. Some routes hold small apples."""

    default_size, min_size, default_max_steps = 4, 4, 200
    grey_kinds = (c.GAP, c.BRIDGE, c.SMALL_APPLE)
    coloured_kinds = (c.KEY, c.RAISED_BRIDGE)
    stages = {
        name: event
        for number in range(1, 5)
        for name, event in ((f"took key {number}", TOOK + c.KEY), (f"lowered bridge {number}", MADE + c.BRIDGE))
    }

    @staticmethod
    def side(size: int) -> int:
        return PLATFORMS * (size + 1) + 1

    @staticmethod
    @subroutine
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        levels.fill(grid, (0, 0, len(grid), len(grid)), cell(c.GAP))
        # A colour for each distance from the start means that no key lowers a bridge that leads back.
        colours = levels.shuffled_colours(agent)
        for depth in range(2 * PLATFORMS - 1):
            first, last = max(0, depth - PLATFORMS + 1), min(depth, PLATFORMS - 1)
            rewarded = between(agent, first, last)
            for down in range(first, last + 1):
                across = depth - down
                top, left = 1 + down * (size + 1), 1 + across * (size + 1)
                platform = (top, left, size, size)
                levels.fill(grid, platform, cell(c.FLOOR))
                if depth == len(colours):
                    levels.place(agent, grid, platform, cell(c.APPLE))
                    continue
                # In the middle, a key is in front of no bridge.
                levels.place(agent, grid, (top + 1, left + 1, size - 2, size - 2), cell(c.KEY, colours[depth]))
                if depth and down == rewarded:
                    row, col = levels.floor_spot(agent, grid, platform)
                    grid[row, col] = cell(c.SMALL_APPLE)
        for platform_number in range(PLATFORMS * PLATFORMS - 1):
            down, across = divmod(platform_number, PLATFORMS)
            top, left = 1 + down * (size + 1), 1 + across * (size + 1)
            bridge = cell(c.RAISED_BRIDGE, colours[down + across])
            if down < PLATFORMS - 1:
                grid[top + size, left + between(agent, 0, size - 1)] = bridge
            if across < PLATFORMS - 1:
                grid[top + between(agent, 0, size - 1), left + size] = bridge
        levels.place_agent(agent, grid, (1, 1, size, size))

    @staticmethod
    def script(scout: Scout) -> int:
        if scout.can_reach(c.SMALL_APPLE):
            return scout.go(c.SMALL_APPLE)
        if scout.holds(c.KEY):
            return scout.use(c.RAISED_BRIDGE, c.colour_of(scout.held))
        return scout.go(c.APPLE) if scout.can_reach(c.APPLE) else scout.fetch(c.KEY)
