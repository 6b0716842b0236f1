"""What a task declares, and the env that follows from it."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.engine.levels import TASK_COLOURS, Generator, level_kernel
from gym_demogrid.engine.state import MAX_STAGES, Record, make_rules
from gym_demogrid.engine.world import World
from gym_demogrid.env import GridEnv
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.tasks.symmetries import Symmetries
from gym_demogrid.worlds.maps import MAX_STEPS

APPLE_REWARD = 10.0
MAX_SIZE = 32
MAX_VIEW_SIZE = 15


@dataclass(eq=False)
class TaskWorld(World):
    generate: Generator
    size: int

    def check_options(self, options: dict[str, Any]) -> None:
        raise DemoGridError(f"this task takes no reset options; got {', '.join(map(repr, options))}")

    def start(self, agents: np.ndarray, grids: np.ndarray, lanes: np.ndarray, options: dict[str, Any]) -> None:
        level_kernel(self.generate)(agents, grids, lanes, self.size)


class HardEnv(GridEnv):
    """Sparse, partly observed and new in each episode: what the gates check."""

    usual_demo_count = 100
    usual_error_rate = 0.1

    stages: Mapping[str, int]  # The name and event of each sub-goal, in order.
    choice_kind: ClassVar[int | None] = None  # What must be chosen by the sensor's remembered colour.
    median_steps: tuple[float, float] = 30, 100  # The least and the most, for the error-free demonstrator.

    def symmetries(self) -> Symmetries | None:
        """Return None instead in a task where some colour or direction is special."""
        return Symmetries(self.observer)


class Task(HardEnv):
    """A subclass is a level generator, a demonstrator's script and the settings below.

    Args:
        size: Scales the level.
        view_size: The side of the window around the agent; odd.
        max_steps: The time limit, which by default grows with `size`.
    """

    default_size: ClassVar[int]
    min_size: ClassVar[int]
    default_max_steps: ClassVar[int]
    grey_kinds: ClassVar[tuple[int, ...]]  # Besides floor, wall and the apple.
    coloured_kinds: ClassVar[tuple[int, ...]]

    @staticmethod
    @abstractmethod
    def side(size: int) -> int:
        """The side of the square grid that holds a level of this size."""

    @staticmethod
    @abstractmethod
    def generate(agent: Record, grid: np.ndarray, size: int) -> None:
        """Draw one level on a grid of wall, and place the agent. Mark it as a `subroutine`."""

    @staticmethod
    @abstractmethod
    def script(scout: Scout) -> int:
        """The demonstrator's next action."""

    def __init__(
        self,
        size: int | None = None,
        view_size: int = 5,
        max_steps: int | None = None,
        obs_mode: str = "onehot",
        render_mode: str | None = None,
    ) -> None:
        size = whole_number("size", self.default_size if size is None else size, self.min_size, MAX_SIZE)
        if whole_number("view_size", view_size, 3, MAX_VIEW_SIZE) % 2 == 0:
            raise DemoGridError(f"view_size must be odd, so that the agent is in the middle; got {view_size}")
        whole_number("the number of stages", len(self.stages), 0, MAX_STAGES)
        if max_steps is None:  # Searching takes time in proportion to the area.
            max_steps = math.ceil(self.default_max_steps * max(1.0, size / self.default_size) ** 2)
        rules = make_rules(
            stages=tuple(self.stages.values()),
            hands=True,
            goal_reward=APPLE_REWARD,
            view_size=view_size,
            max_steps=whole_number("max_steps", max_steps, 1, MAX_STEPS),
        )
        codes = [c.cell(kind) for kind in (c.FLOOR, c.WALL, c.APPLE, *self.grey_kinds)]
        codes += [c.cell(kind, colour + 1) for kind in self.coloured_kinds for colour in range(TASK_COLOURS)]
        side = self.side(size)
        self.portable_kwargs = {"size": None if size == self.default_size else size}
        super().__init__(
            TaskWorld(rules, (side, side), 5, tuple(sorted(codes)), self.generate, size), obs_mode, render_mode
        )

    def expert(self) -> Scout:
        return Scout(self.script, self.observer, self.world.shape[0])
