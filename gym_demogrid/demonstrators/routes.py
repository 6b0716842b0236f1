"""Compiled route finding on a scout's remembered map. Positions are flat indices into that square map."""

from typing import NamedTuple

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.jit import allocating_kernel, kernel, rule

UNSEEN_KIND = 31
UNSEEN = c.cell(UNSEEN_KIND)
FAR = 1_000_000
NOWHERE = -1
ANY_COLOUR = -1

# The extra cost of passing through each kind of cell, or FAR where no route leads on.
_TOLLS = np.where(c.WALKABLE, 0, np.where(c.PORTABLE, 10, FAR))
_TOLLS[c.PENALTY] = 6
_TOLLS[[c.APPLE, c.ROPE_BRIDGE]] = FAR  # Neither can be undone, so they are entered only on purpose.
_THRESHOLDS = np.isin(np.arange(32), (c.OPEN_DOOR, c.BRIDGE, c.RAMP))


class Routes(NamedTuple):
    """For each position: the cost of getting there, the first move, and the thresholds on the way."""

    cost: np.ndarray
    first_move: np.ndarray
    thresholds: np.ndarray
    reached: np.ndarray  # Every position with a route, then NOWHERE.

    @classmethod
    def empty(cls, size: int) -> Routes:
        return cls(np.full(size, FAR), np.zeros(size, int), np.zeros(size, int), np.full(size + 1, NOWHERE))


@rule
def stride(side: int, direction: int) -> int:
    return c.ROW_STEP[direction] * side + c.COL_STEP[direction]


@kernel
def remember(known: np.ndarray, side: int, position: int, view: np.ndarray, view_size: int) -> bool:
    """Copy the window onto the map. Returns False if a wall has moved, which means the scout is lost."""
    corner = position - (view_size // 2) * (side + 1)
    for at in range(view_size * view_size):
        place = corner + at // view_size * side + at % view_size
        if place == position:  # A pixel frame hides the ground under the agent, so no mode may rely on it.
            if not c.WALKABLE[c.kind_of(known[place])] or c.kind_of(known[place]) == c.SMALL_APPLE:
                known[place] = c.cell(c.FLOOR)
        elif known[place] != UNSEEN and (known[place] == c.cell(c.WALL)) != (view[at] == c.cell(c.WALL)):
            return False
        else:
            known[place] = view[at]
    return True


@allocating_kernel
def find_routes(
    known: np.ndarray,
    side: int,
    start: int,
    facing: int,
    cost: np.ndarray,
    first_move: np.ndarray,
    thresholds: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Cheapest routes from `start`. Among equals, the one that begins straight ahead wins."""
    count = 0
    while reached[count] != NOWHERE:
        cost[reached[count]] = FAR
        count += 1
    cost[start], thresholds[start], first_move[start], reached[0], count = 0, 0, facing, start, 1
    queue, head = [start], 0
    while head < len(queue):
        here = queue[head]
        head += 1
        kind = c.kind_of(known[here])
        onward = 1 if here == start else cost[here] + 1 + _TOLLS[kind]
        for turn in range(4):
            direction = facing ^ turn
            there = here + stride(side, direction)
            if onward < cost[there]:
                if cost[there] == FAR:
                    reached[count] = there
                    count += 1
                cost[there], thresholds[there] = onward, thresholds[here] + _THRESHOLDS[kind]
                first_move[there] = direction if here == start else first_move[here]
                if _TOLLS[c.kind_of(known[there])] != FAR:
                    queue.append(there)
    reached[count] = NOWHERE


@kernel
def nearest(known: np.ndarray, cost: np.ndarray, reached: np.ndarray, kind: int, colour: int) -> int:
    best = NOWHERE
    for place in reached[1:]:
        if place == NOWHERE:
            break
        matches = c.kind_of(known[place]) == kind and (colour == ANY_COLOUR or c.colour_of(known[place]) == colour)
        if matches and (best == NOWHERE or cost[place] < cost[best]):
            best = place
    return best


@kernel
def frontier(known: np.ndarray, cost: np.ndarray, reached: np.ndarray, depth: np.ndarray) -> int:
    """The nearest unseen place among those that lie deepest in the level."""
    best = NOWHERE
    for place in reached:
        if place == NOWHERE:
            break
        if known[place] == UNSEEN and (best == NOWHERE or (-depth[place], cost[place]) < (-depth[best], cost[best])):
            best = place
    return best


@kernel
def plan_drop(known: np.ndarray, side: int, cost: np.ndarray, reached: np.ndarray) -> tuple[int, int]:
    """The nearest place, and a direction, from which one step leaves the scout facing open floor."""
    best, best_direction = NOWHERE, 0
    for place in reached:
        if place == NOWHERE:
            break
        if known[place] == c.FLOOR and (best == NOWHERE or cost[place] < cost[best]):
            for direction in range(4):
                if is_open(known, side, place + 2 * stride(side, direction)):
                    best, best_direction = place, direction
    return best, best_direction


@kernel
def is_open(known: np.ndarray, side: int, place: int) -> bool:
    """Whether a thing left here could block no way."""
    clear = True
    for near in range(9):
        clear &= known[place + (near // 3 - 1) * side + near % 3 - 1] == c.FLOOR
    return clear


@allocating_kernel
def plan_push(known: np.ndarray, side: int, crate: int, recess: int, cost: np.ndarray) -> tuple[int, int]:
    """Where to stand and which way to push, for the fewest pushes and then the least walking."""
    pushes = np.full(len(known), FAR)
    pushes[recess] = 0
    best, best_direction = NOWHERE, 0
    queue, head = [recess], 0
    while head < len(queue) and pushes[queue[head]] < pushes[crate]:
        target = queue[head]
        head += 1
        for direction in range(4):
            source, stand = target - stride(side, direction), target - 2 * stride(side, direction)
            if (known[source] == c.FLOOR or source == crate) and (known[stand] == c.FLOOR or stand == crate):
                if source == crate and cost[stand] < (FAR if best == NOWHERE else cost[best]):
                    best, best_direction = stand, direction
                if pushes[source] == FAR:
                    pushes[source] = pushes[target] + 1
                    queue.append(source)
    return best, best_direction
