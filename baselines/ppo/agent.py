"""Recurrent PPO that also clones demonstrations, less and less as it learns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gym_demogrid.baselines.action_forms import with_plain_actions
from gym_demogrid.baselines.agent import Pace, Setup, TrainingEnv
from gym_demogrid.baselines.cloning.batches import DemoBatches
from gym_demogrid.baselines.nets.actions import distribution_for
from gym_demogrid.baselines.nets.network import Network, has_fast_bfloat16
from gym_demogrid.baselines.nets.recurrent import Memory, RecurrentAgent
from gym_demogrid.baselines.nets.weights import RandomState
from gym_demogrid.baselines.ppo.rollouts import Collector, Rollout
from gym_demogrid.baselines.settings import ranged

NEGLIGIBLE_WEIGHT = 3e-3  # Below it, cloning is not worth its time.


class DemoPPO(RecurrentAgent):
    """It reads only observations, rewards and the recorded demonstrations."""

    @dataclass(frozen=True)
    class Settings:
        cloning_weight: float = ranged(1.0, 0)  # At the start; 0 ignores the demonstrations.
        cloning_decay: float = ranged(3.0, 0)  # The weight follows the budget left, to this power.
        cloning_episodes: int = ranged(12, 1)  # In each cloning term.
        cloning_period: int = ranged(2, 1)  # One minibatch in this many has a cloning term.
        longest_cloned: int = ranged(128, 1)  # Steps; longer demonstrations are cut into pieces.
        symmetries: bool = True  # Apply those that the env declares to the demonstrations.
        recolour: bool = True  # Name colours in order of first sight, where the env declares them interchangeable.

        lanes: int = ranged(256, 1, 4096)
        rollout_length: int = ranged(16, 1, 10_000)
        epochs: int = ranged(1, 1)
        minibatches: int = ranged(4, 1)
        learning_rate: float = ranged(2e-3, 0)  # Falls linearly to 0.
        gamma: float = ranged(0.99, 0, 1)
        gae_lambda: float = ranged(0.8, 0, 1)
        clip: float = ranged(0.2, 0)
        entropy_weight: float = ranged(0.02, 0)  # At the end; it grows as cloning fades.
        value_weight: float = ranged(4.0, 0)
        max_gradient_norm: float = ranged(1.0, 0)
        advantage_floor: float = ranged(0.05, 0)
        hidden_size: int = ranged(128, 1, 4096)
        bfloat16: bool = True  # Where the processor has instructions for it.
        device: str = "cpu"

    needs_rewards = True  # Its network reads them, also while it clones.
    usual_steps, usual_task_steps, pace = 500_000, 4_000_000, Pace(0.5, 1.6e-5)
    checkpointed = ("network", "updates")
    updates: int = 0
    advice = {"stuck": "Try a higher cloning_decay, so that it lets go of its teacher sooner."}

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        torch.manual_seed(setup.seed)
        actions = distribution_for(setup)
        self.recolouring = setup.symmetries if self.settings.recolour else None
        self.network = Network(self.network_inputs(), actions, actions.size + 1, self.settings.hidden_size)
        for parameter in self.network.output.parameters():  # A uniform policy and a value of 0.
            torch.nn.init.zeros_(parameter)
        self.network.to(self.settings.device)
        self.network.mixed_precision = self.settings.bfloat16 and has_fast_bfloat16(self.network.device)

    def learn(self, env: TrainingEnv, steps: int) -> None:
        s, setup, network = self.settings, self.setup, self.network
        demos = with_plain_actions(setup.demos, network.actions.form) if setup.demos and s.cloning_weight else None
        symmetries = setup.symmetries if s.symmetries else None
        batches = DemoBatches(demos, symmetries, self.recolouring, s.longest_cloned, setup.seed) if demos else None
        optimizer = torch.optim.Adam(network.parameters(), s.learning_rate, eps=1e-6, fused=True)
        largest_reward = max((float(np.abs(episode.rewards).max()) for episode in demos or ()), default=0.0)
        collector = Collector(env.lanes(s.lanes), Memory(network, s.lanes, self.recolouring), largest_reward)
        share = -(-s.lanes // s.minibatches)
        while collector.steps < steps:
            env.checkpoint(self, optimizer, collector, batches, RandomState(network.device))
            rollout = collector.collect(s.rollout_length, s.gamma, s.gae_lambda)
            left = 1 - env.progress
            optimizer.param_groups[0]["lr"] = s.learning_rate * left
            guided = left**s.cloning_decay if batches else 0.0
            cloning_weight = s.cloning_weight * guided
            for at, first in enumerate(list(range(0, s.lanes, share)) * s.epochs):
                loss = self._ppo_loss(rollout.of_lanes(slice(first, first + share)), s.entropy_weight * (1 - guided))
                if batches and cloning_weight > NEGLIGIBLE_WEIGHT and at % s.cloning_period == 0:
                    loss = loss + cloning_weight * batches.loss(network, s.cloning_episodes)
                optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), s.max_gradient_norm, foreach=True)
                optimizer.step()
            self.updates += 1

    def _ppo_loss(self, rollout: Rollout, entropy_weight: float) -> Tensor:
        s = self.settings
        assert rollout.percepts.ends is not None
        counts = ~rollout.percepts.ends
        shares = counts / counts.sum().clamp(min=1)
        outputs = self.network(rollout.percepts, rollout.first_state)[0]
        policy = self.network.actions.normalized(outputs[..., :-1])
        ratios = (self.network.actions.log_prob(policy, rollout.actions) - rollout.log_probs).exp()
        centred = rollout.advantages - (rollout.advantages * shares).sum()
        # Without a floor, the noise of rollouts that found no reward would be scaled up to full size.
        spread = (centred.square() * shares).sum().sqrt()
        divisor = spread + max(s.advantage_floor, 1e-8)
        advantages = centred / divisor
        # The bonus shrinks with the advantages, or it would undo the cloned policy before any reward came.
        bonus = entropy_weight * spread / divisor
        gain = torch.minimum(ratios * advantages, ratios.clamp(1 - s.clip, 1 + s.clip) * advantages)
        entropy = self.network.actions.entropy(policy)
        value_error = (outputs[..., -1] - rollout.returns).square()
        return ((s.value_weight * value_error - gain - bonus * entropy) * shares).sum()

    @property
    def samples(self) -> bool:
        """It is evaluated as it was trained: a greedy policy with a small window can loop."""
        return True

    def scores(self, outputs: Tensor) -> Tensor:
        return outputs[..., :-1]
