"""Agents that do not learn: the floor and the teacher."""

import copy
from dataclasses import dataclass
from typing import Any

from gym_demogrid.baselines.agent import Agent, Pace, Setup
from gym_demogrid.baselines.settings import ranged
from gym_demogrid.errors import DemoGridError
from gym_demogrid.seeding import RANDOM_POLICY_OFFSET


class RandomAgent(Agent):
    """Uniformly random actions."""

    uses_demos, pace = False, Pace(0.005, 0)

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.actions = copy.deepcopy(setup.action_space)
        self.actions.seed(setup.seed + RANDOM_POLICY_OFFSET)

    def act(self, observation: Any) -> Any:
        return self.actions.sample()


class DemonstratorAgent(Agent):
    """The env's scripted demonstrator."""

    uses_demos, pace = False, Pace(0.005, 0)

    @dataclass(frozen=True)
    class Settings:
        error_rate: float | None = ranged(None, 0, 1)  # By default, that of the demonstrations.

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        error_rate = setup.error_rate if self.settings.error_rate is None else self.settings.error_rate
        if setup.demonstrator is None:
            raise DemoGridError(f"{setup.source} has no scripted demonstrator")
        self.teacher = setup.demonstrator(error_rate, setup.seed)

    def reset(self) -> None:
        self.teacher.reset()

    def act(self, observation: Any) -> int:
        return self.teacher.act(observation)
