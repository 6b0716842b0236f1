"""Two learners that ignore the observation: one hears how good its action was, the other which was right."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import Agent, Pace, Setup, TrainingEnv
from gym_demogrid.baselines.settings import ranged
from gym_demogrid.errors import DemoGridError
from gym_demogrid.seeding import Stream


class SampleAverage(Agent):
    """Evaluative feedback: the mean reward of each action, tried epsilon-greedily."""

    @dataclass(frozen=True)
    class Settings:
        epsilon: float = ranged(0.1, 0, 1)

    uses_demos, pace = False, Pace(0, 2e-5)
    estimated = "action_values"

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        setup.action_count()

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.totals, self.counts = np.zeros((2, setup.action_count()))

    def estimates(self) -> list[float]:
        return (self.totals / np.maximum(self.counts, 1)).tolist()

    def learn(self, env: TrainingEnv, steps: int) -> None:
        rng = Stream.BANDIT.of(self.setup.seed)
        env.reset()
        for _ in range(steps):
            explores = rng.random() < self.settings.epsilon
            action = int(rng.integers(len(self.totals))) if explores else self.act(None)
            _, reward, terminated, truncated, info = env.step(action)
            self.hear(action, float(reward), info)
            if terminated or truncated:
                env.reset()

    def hear(self, action: int, reward: float, info: dict[str, Any]) -> None:
        self.totals[action] += reward
        self.counts[action] += 1

    def act(self, observation: Any) -> int:
        estimates = self.estimates()
        return estimates.index(max(estimates))

    def get_weights(self) -> dict[str, Any]:
        return {"totals": self.totals, "counts": self.counts}

    def set_weights(self, weights: dict[str, Any]) -> None:
        self.totals, self.counts = weights["totals"], weights["counts"]


class Instructed(SampleAverage):
    """Instructive feedback: how often each action was named as the right one, whatever was picked."""

    @dataclass(frozen=True)
    class Settings(SampleAverage.Settings):
        epsilon: float = ranged(0.0, 0, 1)

    estimated = "frequencies"

    def hear(self, action: int, reward: float, info: dict[str, Any]) -> None:
        if "correct_action" not in info:
            raise DemoGridError('this agent needs an env that names the right action in info["correct_action"]')
        self.totals[info["correct_action"]] += 1
        self.counts += 1
