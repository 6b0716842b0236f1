"""DemoGrid-Gauntlet-v0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gym_demogrid.demonstrators.room_scout import RoomScout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine.chance import scramble
from gym_demogrid.engine.jit import allocating_kernel, kernel
from gym_demogrid.engine.rules import begin_episode
from gym_demogrid.engine.state import AGENT_RECORD, ENTERED, MAX_STAGES
from gym_demogrid.engine.world import World
from gym_demogrid.errors import DemoGridError, one_of, whole_number
from gym_demogrid.recipes.naming import import_object
from gym_demogrid.registration import ENVS, HARD_EIGHT
from gym_demogrid.tasks.task import HardEnv, Task
from gym_demogrid.worlds.maps import MAX_STEPS

_IDS = {env_id.split("-")[1]: env_id for env_id in HARD_EIGHT}


@kernel
def _begin(agents: np.ndarray, lanes: np.ndarray) -> None:
    for lane in lanes:
        begin_episode(agents[lane])


@allocating_kernel
def _pass_rooms(agents: np.ndarray, rooms: int, rules: np.ndarray) -> np.ndarray:
    """Count the rooms just passed, and return the lanes that have another to come."""
    lanes, count = np.empty(len(agents), np.int64), 0
    for lane in range(len(agents)):
        agent = agents[lane]
        if agent.success and agent.stage < rooms:
            agent.stage += 1
            if agent.stage < rooms:
                agent.reward, agent.terminated, agent.success = 0.0, False, False
                agent.truncated = agent.steps >= rules[0].max_steps
                lanes[count], count = lane, count + 1
    return lanes[:count]


@allocating_kernel
def _draw_rooms(agents: np.ndarray, lanes: np.ndarray, task_count: int, levels: np.ndarray) -> np.ndarray:
    """Seed each of `levels`, and return its task. Both follow from the episode's seed and the room's number."""
    tasks, lots = np.empty(len(lanes), np.int64), np.empty(task_count, np.uint64)
    for at, lane in enumerate(lanes):
        agent = agents[lane]
        turn = agent.stage % task_count
        for task in range(task_count):  # A round's tasks come in the order of their lots.
            lots[task] = scramble(agent.random + np.uint64(agent.stage - turn + task))
        for task in range(task_count):
            if np.count_nonzero(lots < lots[task]) == turn:
                tasks[at], levels[at].next_seed = task, lots[task] >> np.uint64(1)
    return tasks


@kernel
def _enter(agents: np.ndarray, grids: np.ndarray, lane: int, levels: np.ndarray, drawn: np.ndarray, limit: int) -> None:
    agent, grid, level, side = agents[lane], grids[lane], levels[0], drawn.shape[1]
    grid[:] = c.cell(c.WALL)
    for row in range(side):
        for col in range(side):
            grid[row, col] = drawn[0, row, col]
    agent.row, agent.col, agent.facing, agent.held = level.row, level.col, level.facing, 0
    agent.deadline = agent.steps + limit


@dataclass(eq=False)
class GauntletWorld(World):
    """Each room is drawn by its task's own world, and copied in."""

    tasks: tuple[World, ...]
    rooms: int
    has_rooms = True

    def check_options(self, options: dict[str, Any]) -> None:
        self.tasks[0].check_options(options)

    def start(self, agents: np.ndarray, grids: np.ndarray, lanes: np.ndarray, options: dict[str, Any]) -> None:
        _begin(agents, lanes)
        self._enter_rooms(agents, grids, lanes)

    def lead_on(self, agents: np.ndarray, grids: np.ndarray) -> np.ndarray:
        if len(lanes := _pass_rooms(agents, self.rooms, self.rules)):
            self._enter_rooms(agents, grids, lanes)
        return lanes

    def _enter_rooms(self, agents: np.ndarray, grids: np.ndarray, lanes: np.ndarray) -> None:
        levels, only = np.zeros(len(lanes), AGENT_RECORD), np.zeros(1, np.int64)
        tasks = _draw_rooms(agents, lanes, len(self.tasks), levels)
        for at, (lane, task) in enumerate(zip(lanes.tolist(), tasks.tolist(), strict=True)):
            world, level = self.tasks[task], levels[at : at + 1]
            world.start(level, drawn := np.empty((1, *world.shape), np.uint8), only, {})
            _enter(agents, grids, lane, level, drawn, world.max_steps)


def _chosen_ids(tasks: Any) -> list[str]:
    given = tasks.replace(",", " ").split() if isinstance(tasks, str) else tasks
    if not isinstance(given, Sequence) or not given:
        raise DemoGridError(f"tasks must name one or more of {', '.join(_IDS)}; got {tasks!r}")
    chosen = [name if name in HARD_EIGHT else _IDS[one_of("task", name, _IDS)] for name in given]
    if len(set(chosen)) < len(chosen):
        raise DemoGridError(f"tasks names a task twice: {tasks!r}")
    return [env_id for env_id in HARD_EIGHT if env_id in chosen]


class Gauntlet(HardEnv):
    """Levels of the eight tasks in a row. Only the last apple pays.

    Args:
        rooms: How many levels an episode has.
        tasks: The names or ids of those to draw from.
        view_size: The side of the window around the agent; odd.
        max_steps: A limit on the whole episode, besides each room's own.
    """

    def __init__(
        self,
        rooms: int = 8,
        tasks: str | Sequence[str] = HARD_EIGHT,
        view_size: int = 5,
        max_steps: int | None = None,
        obs_mode: str = "onehot",
        render_mode: str | None = None,
    ) -> None:
        rooms = whole_number("rooms", rooms, 1, MAX_STAGES)
        every: dict[str, Task] = {
            env_id: import_object(f"gym_demogrid.{ENVS[env_id]}")(view_size=view_size, obs_mode="symbolic")
            for env_id in HARD_EIGHT
        }
        self.tasks = [every[env_id] for env_id in _chosen_ids(tasks)]
        worlds = tuple(task.world for task in self.tasks)
        longest = rooms * max(world.max_steps for world in worlds)
        rules = worlds[0].rules.copy()
        rules["stages"] = 0  # The rooms are counted instead.
        rules["max_steps"] = whole_number("max_steps", longest if max_steps is None else max_steps, 1, MAX_STEPS)
        self.stages = {f"passed room {number + 1}": ENTERED + c.APPLE for number in range(rooms)}
        self.median_steps = 300 * rooms / 8, 600 * rooms / 8
        # All eight tasks' cells, whichever are chosen, so that a policy carries over.
        codes = tuple(sorted({code for task in every.values() for code in task.world.codes}))
        shape = max(world.shape for world in worlds)
        super().__init__(
            GauntletWorld(rules, shape, worlds[0].action_count, codes, worlds, rooms), obs_mode, render_mode
        )

    def expert(self) -> RoomScout:
        scripts = [(frozenset(task.world.codes), task.script) for task in self.tasks]
        return RoomScout(scripts, self.observer, self.world.shape[0])
