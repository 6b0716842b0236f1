"""What both cloning agents share."""

from typing import Any

import torch

from gym_demogrid.baselines.agent import Agent, TrainingEnv
from gym_demogrid.baselines.nets.weights import load_weights, weights_of


class Cloning(Agent):
    needs_demos = only_clones = True
    network: torch.nn.Module
    greedy = True

    @property
    def samples(self) -> bool:
        return not self.greedy

    def choose_way_to_act(self, env: TrainingEnv, margin: float = 0.0) -> float:
        """Greedily, unless sampling validates better by this share, as where greed loops. Returns the score."""
        self.greedy = True
        greedy = env.validate()
        self.greedy = False
        sampled = env.validate()
        self.greedy = sampled <= greedy + margin * abs(greedy)
        return greedy if self.greedy else sampled

    def get_weights(self) -> dict[str, Any]:
        return {"network": weights_of(self.network), "greedy": self.greedy}

    def set_weights(self, weights: dict[str, Any]) -> None:
        load_weights(self.network, weights["network"])
        self.greedy = weights["greedy"]
