"""Behavioural cloning with memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.cloning import Cloning
from gym_demogrid.baselines.networks import Network
from gym_demogrid.baselines.recurrent import RecurrentAgent, sequence_percepts, unroll
from gym_demogrid.baselines.settings import ranged
from gym_demogrid.wrappers.replay import Replay, Sequences


class RecurrentCloning(Cloning, RecurrentAgent):
    """Cloning on the network that R2D3 uses, so that it is not beaten merely for lack of memory."""

    @dataclass(frozen=True)
    class Settings(Cloning.Settings):
        updates: int = ranged(400, 1)
        batch_size: int = ranged(16, 1)  # Sequences.
        hidden_size: int = ranged(128, 1, 4096)
        sequence_length: int = ranged(
            64, 2, 10_000
        )  # Longer episodes give windows, a quarter of them burn-in.

    network: Network

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        torch.manual_seed(setup.seed)
        actions = setup.action_count()
        self.network = Network(setup.observation_space, actions, actions, self.settings.hidden_size).to(
            self.settings.device
        )

    def fit(self, learning_rate: float) -> None:
        setup, settings, network = self.setup, self.settings, self.network
        length = min(settings.sequence_length, max(map(len, setup.demos or ())))
        shape = Sequences(length, overlap=length // 4, burn_in=length // 4)
        replay = Replay(
            setup.observation_space,
            setup.action_space,
            setup.demos,
            1.0,
            3 * length,
            sequences=shape,
            seed=setup.seed,
        )
        optimizer = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
        for _ in range(settings.updates):
            batch = replay.sample_sequences(settings.batch_size)
            logits = unroll(
                network, sequence_percepts(network, batch), batch, shape.burn_in, stored_states=False
            )[:-1]
            trained = network.tensor(batch.trained)
            loss = functional.cross_entropy(logits[trained], network.tensor(batch.actions).long()[trained])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    def choose(self, outputs: torch.Tensor) -> np.ndarray:
        chosen = (
            outputs.argmax(dim=-1) if self.greedy else torch.multinomial(outputs.softmax(dim=-1), 1)[:, 0]
        )
        return chosen.cpu().numpy()
