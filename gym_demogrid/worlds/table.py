"""What the fully observed worlds share: a fixed layout, transition tables and exact optima."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gym_demogrid.demonstrators.shortest_path import ShortestPath
from gym_demogrid.engine import cells as c
from gym_demogrid.engine.chance import between
from gym_demogrid.engine.jit import kernel
from gym_demogrid.engine.rules import begin_episode
from gym_demogrid.engine.tables import Tables, build_tables, optimal_returns, steps_to_goal
from gym_demogrid.engine.world import World
from gym_demogrid.env import GridEnv
from gym_demogrid.errors import DemoGridError, one_of, whole_number

Position = tuple[int, int]


@kernel
def _start(agents: np.ndarray, grids: np.ndarray, lanes: np.ndarray, layout: np.ndarray, starts: np.ndarray) -> None:
    height, width = layout.shape
    for lane in lanes:
        agent = agents[lane]
        for row in range(height):
            for col in range(width):
                grids[lane, row, col] = layout[row, col]
        begin_episode(agent)
        agent.row, agent.col = divmod(starts[between(agent, 0, len(starts) - 1)], width)


@dataclass(eq=False)
class TableWorld(World):
    layout: np.ndarray
    starts: np.ndarray  # State numbers; each is as likely as the others.

    @classmethod
    def of(cls, layout: np.ndarray, starts: Sequence[Position], rules: np.ndarray, action_count: int) -> TableWorld:
        codes = {*np.unique(layout).tolist(), c.cell(c.FLOOR), c.cell(c.AGENT)}
        colours = sorted(c.colour_of(code) for code in codes if c.kind_of(code) == c.KEY)
        if colours:
            rules["key_bits"][0, colours] = 1 << np.arange(len(colours))
            codes.add(c.cell(c.OPEN_DOOR))
        height, width = layout.shape
        states = np.array([row * width + col for row, col in starts])
        return cls(rules, (height, width), action_count, tuple(sorted(codes)), layout, states)

    @cached_property
    def tables(self) -> Tables:
        return build_tables(self.layout, self.rules, self.action_count)

    @cached_property
    def steps_to_goal(self) -> np.ndarray:
        return steps_to_goal(self.tables)

    def start_state(self, start: Any) -> int:
        """The state number of a chosen start, which must be a floor cell."""
        if not isinstance(start, tuple | list | np.ndarray) or np.shape(np.array(start, object)) != (2,):
            raise DemoGridError(f"start must be (row, column); got {start!r}")
        height, width = self.shape
        row = whole_number("the start's row", start[0], 0, height - 1 - int(self.rules["diving"][0]))
        col = whole_number("the start's column", start[1], 0, width - 1)
        if self.layout[row, col] != c.FLOOR:
            raise DemoGridError(f"start {(row, col)} is not a floor cell")
        return row * width + col

    def check_options(self, options: dict[str, Any]) -> None:
        for name, value in options.items():
            one_of("reset option", name, ["start"])
            self.start_state(value)

    def start(self, agents: np.ndarray, grids: np.ndarray, lanes: np.ndarray, options: dict[str, Any]) -> None:
        starts = np.array([self.start_state(options["start"])]) if options else self.starts
        _start(agents, grids, lanes, self.layout, starts)


class TableEnv(GridEnv):
    world: TableWorld

    @property
    def tables(self) -> Tables:
        return self.world.tables

    def optimal_return(self, start: Position | None = None) -> float:
        """The best expected return within the time limit, from `start` or over the env's own starts."""
        states = self.world.starts if start is None else np.array([self.world.start_state(start)])
        return float(optimal_returns(self.tables, states, self.max_steps).mean())

    def expert(self) -> ShortestPath:
        return ShortestPath(self.world, self.observer)
