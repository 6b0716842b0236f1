"""The expert of several tasks in a row. It must tell each room's task from what it sees there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gym_demogrid.demonstrators.routes import UNSEEN
from gym_demogrid.demonstrators.scout import Scout
from gym_demogrid.engine import cells as c
from gym_demogrid.observations import Observer

Script = tuple[frozenset[int], Callable[[Scout], int]]  # The cells that a task can show, and its script.


class RoomScout(Scout):
    """While several tasks fit what it has seen, it does what all their scripts would, and otherwise explores."""

    def __init__(self, scripts: Sequence[Script], observer: Observer, level_side: int) -> None:
        self.scripts = scripts
        super().__init__(RoomScout._agreed_action, observer, level_side)  # type: ignore[arg-type]

    def reset(self) -> None:
        super().reset()
        self.fitting = self.scripts

    def choose(self, observation: Any) -> int:
        if self.action != c.INTERACT and self.kind_at(self.position + self.strides[self.action]) == c.APPLE:
            self.reset()
        return super().choose(observation)

    def _agreed_action(self) -> int:
        if len(self.fitting) > 1:
            seen = set(np.bincount(self.known).nonzero()[0].tolist()) - {UNSEEN}
            self.fitting = [each for each in self.fitting if seen <= each[0]]
        choices = set()
        for _, script in self.fitting:
            choices.add((script(self), self.dropping))
            self.dropping = False
        if len(choices) != 1:
            return self.explore()
        action, self.dropping = choices.pop()
        return action
