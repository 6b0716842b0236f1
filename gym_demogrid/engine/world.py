"""What the engine needs to know about a world."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np


@dataclass(eq=False)
class World(ABC):
    """Rules and a way to lay out a level. It never changes, so any number of envs can share it."""

    rules: np.ndarray
    shape: tuple[int, int]
    action_count: int
    codes: tuple[int, ...]  # Every cell code that can appear.
    has_rooms: ClassVar[bool] = False  # An apple may lead on to another level, which has a deadline of its own.

    @property
    def max_steps(self) -> int:
        return int(self.rules["max_steps"][0])

    @property
    def view_size(self) -> int:
        return int(self.rules["view_size"][0])

    @abstractmethod
    def start(self, agents: np.ndarray, grids: np.ndarray, lanes: np.ndarray, options: dict[str, Any]) -> None:
        """Begin a new episode in each of `lanes`."""

    @abstractmethod
    def check_options(self, options: dict[str, Any]) -> None:
        """Refuse `reset` options that this world cannot follow."""

    def lead_on(self, agents: np.ndarray, grids: np.ndarray) -> np.ndarray:
        """Where it `has_rooms`, take those who have just passed one into the next. Returns their lanes."""
        raise NotImplementedError
