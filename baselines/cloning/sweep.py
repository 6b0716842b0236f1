"""What both cloning agents share: a small sweep, judged on validation episodes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch

from gym_demogrid.baselines.agent import Agent, Pace, TrainingEnv
from gym_demogrid.baselines.nets.weights import load_weights, weights_of
from gym_demogrid.baselines.settings import ranged

LEARNING_RATES = (1e-3, 3e-3, 3e-4)


class Cloning(Agent, ABC):
    """Tries each learning rate, acting greedily and by sampling, and keeps what validates best."""

    @dataclass(frozen=True)
    class Settings:
        learning_rate: float | None = ranged(None, 0)  # By default, swept.
        updates: int = ranged(1000, 1)
        batch_size: int = ranged(64, 1)
        hidden_size: int = ranged(64, 1, 4096)
        device: str = "cpu"

    needs_demos = only_clones = True
    pace = Pace(5, 0)
    network: torch.nn.Module
    greedy = True

    @abstractmethod
    def fit(self, learning_rate: float) -> None:
        """Train `network` from its present weights."""

    def learn(self, env: TrainingEnv, steps: int) -> None:
        untrained, candidates = weights_of(self.network), []
        for rate in LEARNING_RATES if self.settings.learning_rate is None else [self.settings.learning_rate]:
            load_weights(self.network, untrained)
            self.fit(rate)
            for greedy in (True, False):
                self.greedy = greedy
                candidates.append((env.validate(), {**self.get_weights(), "learning_rate": rate}))
        best = max(candidates, key=lambda candidate: candidate[0])[1]
        self.set_weights(best)
        self.chosen = {"learning_rate": best["learning_rate"], "greedy": self.greedy}

    def get_weights(self) -> dict[str, Any]:
        return {"network": weights_of(self.network), "greedy": self.greedy}

    def set_weights(self, weights: dict[str, Any]) -> None:
        load_weights(self.network, weights["network"])
        self.greedy = weights["greedy"]
