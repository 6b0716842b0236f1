"""What a cell can hold. A cell is one byte: `kind * 8 + colour`."""

from typing import Any

import numpy as np

from gym_demogrid.engine.jit import rule

Codes = Any  # One cell code, or an array of them.

# These numbers are the symbolic observations. The last of the 32 kinds marks what a demonstrator has not seen.
FLOOR = 0
WALL = 1
AGENT = 2  # Appears in observations only. Its colour bits may hold a facing.
APPLE = 3
SMALL_APPLE = 4
DECOY = 5
HAZARD = 6
PENALTY = 7
KEY = 8
DOOR = 9  # A coloured door takes a key; a grey one answers to the sensor.
OPEN_DOOR = 10
SENSOR = 11
SENSOR_ON = 12
SENSOR_BROKEN = 13
BAT = 14
BALL = 15
BALL_ON_PLINTH = 16
PLINTH = 17
BLOCK = 18  # Carried.
CRATE = 19  # Pushed.
RECESS = 20
FILLED_RECESS = 21
GAP = 22
RAISED_BRIDGE = 23
BRIDGE = 24
ROPE_BRIDGE = 25  # Falls once the agent steps off it.
CLIFF = 26
RAMP = 27
HIGH_SENSOR = 28  # The next two kinds are this one with one and two blocks under it.
STACK_OF_ONE = 29
STACK_OF_TWO = 30

GREY, RED, GREEN, BLUE, YELLOW, PURPLE = range(6)
COLOUR_NAMES = ("grey", "red", "green", "blue", "yellow", "purple")

UP, DOWN, LEFT, RIGHT, INTERACT = range(5)
ROW_STEP = np.array([-1, 1, 0, 0])
COL_STEP = np.array([0, 0, -1, 1])


def _flags(*kinds: int) -> np.ndarray:
    return np.isin(np.arange(32), kinds)


WALKABLE = _flags(FLOOR, APPLE, SMALL_APPLE, DECOY, HAZARD, PENALTY, OPEN_DOOR, BRIDGE, ROPE_BRIDGE, RAMP)
PORTABLE = _flags(KEY, BAT, BALL, BLOCK)


@rule
def cell(kind: int, colour: int = GREY) -> int:
    return kind * 8 + colour


@rule
def kind_of(code: Codes) -> Codes:
    return code >> 3


@rule
def colour_of(code: Codes) -> Codes:
    return code & 7


@rule
def cell_at(grid: np.ndarray, row: int, col: int) -> int:
    """The cell at a position. Everything beyond the edge is wall."""
    if 0 <= row < grid.shape[0] and 0 <= col < grid.shape[1]:
        return grid[row, col]
    return cell(WALL, GREY)
