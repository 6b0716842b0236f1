"""Behavioural cloning with memory."""

from dataclasses import dataclass
from typing import Any

import torch

from gym_demogrid.baselines.action_forms import with_plain_actions
from gym_demogrid.baselines.agent import Pace, Setup, TrainingEnv
from gym_demogrid.baselines.cloning.base import Cloning
from gym_demogrid.baselines.cloning.batches import DemoBatches, cloning_loss
from gym_demogrid.baselines.nets.actions import distribution_for
from gym_demogrid.baselines.nets.fitting import spread_over
from gym_demogrid.baselines.nets.network import Network
from gym_demogrid.baselines.nets.recurrent import RecurrentAgent
from gym_demogrid.baselines.nets.weights import load_weights, weights_of
from gym_demogrid.baselines.settings import ranged
from gym_demogrid.data.demos import Demos

LEARNING_RATES = (1e-3, 3e-3, 3e-4)


class RecurrentCloning(Cloning, RecurrentAgent):
    """Cloning on the network that R2D3 uses, so that it is not beaten merely for lack of memory."""

    @dataclass(frozen=True)
    class Settings:
        learning_rate: float | None = ranged(None, 0)  # By default, swept.
        updates: int = ranged(600, 1)
        batch_size: int = ranged(16, 1)  # Episodes.
        hidden_size: int = ranged(128, 1, 4096)
        longest_cloned: int = ranged(128, 1)  # Steps; longer demonstrations are cut into pieces.
        symmetries: bool = True  # Apply those that the env declares to the demonstrations.
        cell_memory: bool = True  # Where the observation is a grid or an image.
        recolour: bool = False  # As in demo-ppo.
        device: str = "cpu"

    network: Network
    pace = Pace(15, 0)

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        torch.manual_seed(setup.seed)
        actions = distribution_for(setup)
        self.recolouring = setup.symmetries if self.settings.recolour else None
        self.network = self.make_network(actions, actions.size, clones=True)

    def learn(self, env: TrainingEnv, steps: int) -> None:
        """Tries each learning rate, and keeps what validates best."""
        assert self.setup.demos is not None
        self.fit_scales(spread_over(self.setup.demos))
        untrained, candidates = weights_of(self.network), []
        for rate in LEARNING_RATES if self.settings.learning_rate is None else [self.settings.learning_rate]:
            load_weights(self.network, untrained)
            self._fit(rate)
            candidates.append((self.choose_way_to_act(env), rate, self.get_weights()))
        _, rate, weights = max(candidates, key=lambda candidate: candidate[0])
        self.set_weights(weights)
        self.chosen = {"learning_rate": rate, "greedy": self.greedy}

    def _fit(self, learning_rate: float) -> None:
        setup, s = self.setup, self.settings
        assert setup.demos is not None
        demos = with_plain_actions(setup.demos, self.network.actions.form)
        if not demos.has_rewards:  # It must then take no notice of those that it gets later.
            self.network.history.weight.data[:, -1] = 0
            demos = Demos.unchecked((episode.changed(rewards=None) for episode in demos), demos.source)
        batches = DemoBatches(
            demos, setup.symmetries if s.symmetries else None, self.recolouring, s.longest_cloned, setup.seed
        )
        optimizer = torch.optim.Adam(self.network.parameters(), learning_rate, fused=True)
        for update in range(s.updates):
            percepts, actions = batches.draw(self.network, s.batch_size)
            if update == 0:
                self.network.fit_backgrounds(percepts)
            optimizer.zero_grad()
            cloning_loss(self.network, percepts, actions).backward()
            optimizer.step()
