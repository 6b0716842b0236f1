"""The expert of the partly observed tasks. It knows only what it has seen in this episode."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gym_demogrid.demonstrators import routes
from gym_demogrid.demonstrators.routes import ANY_COLOUR, FAR, NOWHERE, UNSEEN, Routes
from gym_demogrid.engine import cells as c
from gym_demogrid.errors import DemoGridError
from gym_demogrid.observations import Observer

MIN_VIEW_SIZE = 5  # It must see what lies behind a crate or across a gap.


class Scout:
    """Draws a map as it walks, and offers a task's script the verbs to act on that map.

    Each verb returns the next action. One whose object is not in reach explores instead.
    """

    def __init__(self, script: Callable[[Scout], int], observer: Observer, level_side: int) -> None:
        self.script, self.observer, self.view_size = script, observer, observer.shape[0]
        if self.view_size < MIN_VIEW_SIZE:
            raise DemoGridError(f"the demonstrator needs view_size {MIN_VIEW_SIZE} or more; got {self.view_size}")
        # It starts in the middle of its map, not knowing where in the level that is.
        self.reach = level_side
        self.side = 2 * (level_side + self.view_size) + 1
        self.strides = [int(routes.stride(self.side, direction)) for direction in range(4)]
        self.routes, self.from_origin = Routes.empty(self.side**2), Routes.empty(self.side**2)
        self.reset()

    def reset(self) -> None:
        self.known = np.full(self.side**2, UNSEEN, np.uint8)
        self.position = self.origin = self.side**2 // 2
        self.action = c.INTERACT
        self.heading = self.facing = self.held = 0  # `heading` is the last move that went somewhere.
        self.dropping = False  # Once it has decided to put something down, it sees that through.
        self.walked: set[int] = set()  # The kinds of cell it has stood on.

    def took(self, action: int) -> None:
        self.action = action

    def choose(self, observation: Any) -> int:
        view = self.observer.decode(observation)
        if view.shape != (self.observer.view_length,):
            raise DemoGridError(f"expected an observation from {self.observer.space}")
        self._follow_last_action()
        self.held, self.facing = int(view[-2]), int(view[-1]) % 4
        offsets = divmod(self.position, self.side)
        strayed = any(abs(offset - self.side // 2) > self.reach for offset in offsets)
        if strayed or not routes.remember(self.known, self.side, self.position, view, self.view_size):
            raise DemoGridError(
                "this observation does not follow from the demonstrator's last action. Call its reset() at "
                "each new episode, and took(action) when you carry out another action than it chose"
            )
        self.walked.add(self.kind_at(self.position))
        routes.find_routes(self.known, self.side, self.position, self.facing, *self.routes)
        self.dropping = self.dropping and bool(self.held)
        return int(self._put_down() if self.dropping else self.script(self))

    def _follow_last_action(self) -> None:
        if self.action != c.INTERACT:
            stride = self.strides[self.action]
            ahead, beyond = self.kind_at(self.position + stride), self.kind_at(self.position + 2 * stride)
            if c.WALKABLE[ahead] or (ahead == c.CRATE and beyond in (c.FLOOR, c.RECESS)):
                self.position, self.heading = self.position + stride, self.action

    # What it knows.

    def kind_at(self, place: int) -> int:
        return c.kind_of(self.known.item(place))

    def colour_at(self, place: int) -> int:
        return c.colour_of(self.known.item(place))

    def holds(self, kind: int, colour: int = ANY_COLOUR) -> bool:
        return c.kind_of(self.held) == kind and colour in (ANY_COLOUR, c.colour_of(self.held))

    def find(self, kind: int, colour: int = ANY_COLOUR) -> int:
        """The nearest such cell that it knows a way to, or NOWHERE."""
        return routes.nearest(self.known, self.routes.cost, self.routes.reached, kind, colour)

    def can_reach(self, kind: int, colour: int = ANY_COLOUR) -> bool:
        return self.find(kind, colour) != NOWHERE

    def count_out_of_reach(self, kind: int) -> int:
        return int(np.count_nonzero((self.known >> 3 == kind) & (self.routes.cost == FAR)))

    # What it can do.

    def explore(self) -> int:
        routes.find_routes(self.known, self.side, self.origin, 0, *self.from_origin)
        if self.from_origin.cost[self.position] == FAR:  # The way back has gone, so depth counts from here.
            self.origin = self.position
            return self.explore()
        place = routes.frontier(self.known, self.routes.cost, self.routes.reached, self.from_origin.thresholds)
        # With everything seen and nothing to do, the level is ruined: it paces until the time is up.
        return self.facing ^ 1 if place == NOWHERE else self._head_for(place)

    def go(self, kind: int) -> int:
        place = self.find(kind)
        return self.explore() if place == NOWHERE else self._head_for(place)

    def use(self, kind: int, colour: int = ANY_COLOUR) -> int:
        """Walk up to such a cell and interact with it."""
        place = self.find(kind, colour)
        if place == NOWHERE:
            return self.explore()
        return c.INTERACT if place == self._faced else self._head_for(place, keep_held=True)

    def fetch(self, kind: int, colour: int = ANY_COLOUR) -> int:
        """Pick such a thing up, in exchange for what it holds unless that would block a door or sensor."""
        place = self.find(kind, colour)
        if self.held and place != NOWHERE:
            beside = {self.kind_at(place + stride) for stride in self.strides}
            if beside & {c.DOOR, c.SENSOR, c.HIGH_SENSOR, c.STACK_OF_ONE}:
                return self._put_down()
        return self.use(kind, colour)

    def push_into_recess(self, colour: int) -> int:
        crate, recess = self.find(c.CRATE, colour), self.find(c.RECESS)
        if NOWHERE in (crate, recess):
            return self.explore()
        return self._line_up(*routes.plan_push(self.known, self.side, crate, recess, self.routes.cost))

    def leave(self) -> int:
        """Make for the apple. A door last seen shut has opened since, so it is worth another look."""
        return self.go(c.DOOR if self.can_reach(c.DOOR) else c.APPLE)

    @property
    def _faced(self) -> int:
        return self.position + self.strides[self.facing]

    def _head_for(self, place: int, keep_held: bool = False) -> int:
        move = self.routes.first_move.item(place)
        ahead = self.position + self.strides[move]
        if not c.PORTABLE[self.kind_at(ahead)]:
            return move
        if self.held and not keep_held:
            return self._put_down()
        return c.INTERACT if ahead == self._faced else move

    def _put_down(self) -> int:
        self.dropping = True
        if routes.is_open(self.known, self.side, self._faced):
            return c.INTERACT
        stand, direction = routes.plan_drop(self.known, self.side, self.routes.cost, self.routes.reached)
        if stand == NOWHERE:  # No open floor is known: any floor will have to do.
            return c.INTERACT if self.kind_at(self._faced) == c.FLOOR else self.facing ^ 1
        return self._line_up(stand, direction)

    def _line_up(self, stand: int, direction: int) -> int:
        if stand == NOWHERE:
            return self.explore()
        return direction if stand == self.position else self.routes.first_move.item(stand)
