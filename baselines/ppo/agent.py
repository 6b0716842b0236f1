"""Recurrent PPO that also clones demonstrations, less and less as it learns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from gym_demogrid.baselines.action_forms import with_plain_actions
from gym_demogrid.baselines.agent import Pace, Setup, TrainingEnv
from gym_demogrid.baselines.cloning.batches import DemoBatches
from gym_demogrid.baselines.nets.actions import Gaussian, distribution_for
from gym_demogrid.baselines.nets.fitting import largest_value, typical_episodes
from gym_demogrid.baselines.nets.network import has_fast_bfloat16
from gym_demogrid.baselines.nets.recurrent import Memory, RecurrentAgent
from gym_demogrid.baselines.nets.weights import RandomState
from gym_demogrid.baselines.ppo.rollouts import Collector, Rollout
from gym_demogrid.baselines.ppo.settings import PPOSettings
from gym_demogrid.baselines.ppo.successes import OwnSuccesses, prize_of
from gym_demogrid.data.episode import Episode

CLONING_RATE, CLONED_ALONE = 3e-3, 8  # The learning rate and the episodes, in an update that only clones.
SHORTEST_FADE = 50_000  # Steps. Let go any sooner, and a critic that knows little leads it below its clone.
SHORTEST_COUNTED = 8  # Steps. An update on shorter episodes takes no less time.
DENSE_FLOOR = 1 / 8  # Where most steps pay, small advantages mean something.
LEAST_DEMO_WEIGHT, LEAST_OWN_WEIGHT = 3e-3, 0.05  # Below these, cloning is not worth its time.


class DemoPPO(RecurrentAgent):
    """It reads only observations, rewards and the recorded demonstrations."""

    Settings = PPOSettings  # type: ignore[assignment]
    needs_rewards = True  # Its network reads them, also while it clones.
    usual_steps, usual_task_steps, pace = 500_000, 4_000_000, Pace(2, 8e-5, 2.8e-5)
    checkpointed = ("network", "updates")
    updates: int = 0
    advice = {"stuck": "Try a higher cloning_decay, so that it lets go of its teacher sooner."}

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **{"recolour": setup.first_format} | settings)  # Format 1 had it unless told not to.
        torch.manual_seed(setup.seed)
        actions = distribution_for(setup)
        self.recolouring = setup.symmetries if self.settings.recolour else None
        self.network = self.make_network(actions, actions.size + 1, clones=True)
        self.precise = bool(self.network.standardizers) or isinstance(actions, Gaussian)
        for parameter in self.network.output.parameters():  # A uniform policy and a value of 0.
            torch.nn.init.zeros_(parameter)
        self.network.mixed_precision = self.settings.bfloat16 and has_fast_bfloat16(self.network.device)

    def learn(self, env: TrainingEnv, steps: int) -> None:
        network, batches = self.network, self._demo_batches()
        pieces = len(batches.pieces) if batches else 0
        s = self.settings.for_run(env.is_compiled, steps, pieces, self.precise, network.reads_images)
        self.chosen = {name: value for name, value in vars(s).items() if vars(self.settings)[name] is None}
        optimizer = torch.optim.Adam(network.parameters(), s.learning_rate, eps=1e-6, fused=True)
        rehearser = torch.optim.Adam(network.parameters(), fused=True)  # PPO's noise must not set its step sizes.
        typical = typical_episodes(self.setup.demos if batches else None, self.setup, env, steps)
        self.fit_scales(typical)
        is_dense = np.concatenate([episode.rewards for episode in typical]).astype(bool).mean() > 0.5
        collector = self._collector(env, s, typical, keeps_successes=bool(batches and s.own_successes) and not is_dense)
        successes = collector.successes
        share, floor = -(-s.lanes // s.minibatches), s.advantage_floor * (DENSE_FLOOR if is_dense else 1)
        while collector.steps < steps:
            chance = RandomState(network.device)
            if env.checkpoint(self, optimizer, rehearser, collector, batches, chance, can_restart=True):
                collector.restart()
            if batches and not (self.updates or self.is_continued):
                for update in range(s.warm_up):
                    rate = CLONING_RATE * min(1, 2 * (1 - update / s.warm_up))
                    self._descend(optimizer, batches.loss(network, CLONED_ALONE), rate)
            rollout = collector.collect(s.rollout_length, s.gamma, s.gae_lambda)
            own, failing = (successes.pieces(), 1 - successes.rate) if successes else ([], 0.0)
            left = 1 - env.progress
            guided = (1 - env.progress * min(steps / SHORTEST_FADE, 1)) ** s.cloning_decay if batches else 0.0
            # Its own successes fade as they grow common: cloning them would then only hold it where it is.
            demo_weight, own_weight = s.cloning_weight * guided, s.cloning_weight * failing**3 * bool(own)
            for at, first in enumerate(list(range(0, s.lanes, share)) * s.epochs):
                lanes = rollout.of_lanes(slice(first, first + share))
                loss = self._ppo_loss(lanes, s.entropy_weight * (1 - guided), floor)
                if batches and at % s.cloning_period == 0 and demo_weight > LEAST_DEMO_WEIGHT:
                    loss = loss + demo_weight * batches.loss(network, s.cloning_episodes)
                if batches and (at + 1) % s.cloning_period == 0 and own_weight > LEAST_OWN_WEIGHT:
                    loss = loss + own_weight * batches.loss(network, s.cloning_episodes, own)
                self._descend(optimizer, loss, s.learning_rate * left)
            if batches and own_weight > LEAST_OWN_WEIGHT:
                self._rehearse(rehearser, batches, own, s.rehearsal * s.lanes * s.rollout_length, guided, left)
            self.updates += 1

    def _collector(self, env: TrainingEnv, s: Any, typical: Sequence[Episode], keeps_successes: bool) -> Collector:
        largest_reward = max(float(np.abs(episode.rewards).max()) for episode in typical)
        # Where rewards add up, as when every step pays, values would otherwise swamp the policy's share of the network.
        summed = 2 ** int(np.log2(max(largest_value(typical, s.gamma) / (largest_reward or 1), 1)))
        prize = prize_of(typical) if keeps_successes else None
        successes = OwnSuccesses(typical, prize, s.lanes, s.longest_cloned, s.own_successes) if prize else None
        memory = Memory(self.network, s.lanes, self.recolouring)
        return Collector(env.lanes(s.lanes), memory, largest_reward, summed, successes)

    def _rehearse(
        self, optimizer: Optimizer, batches: DemoBatches, own: list[Episode], steps: float, guided: float, left: float
    ) -> None:
        """Clone about this many steps of its own successes, and now and then a batch of demonstrations."""
        batch_steps = CLONED_ALONE * max(sum(map(len, own)) / len(own), SHORTEST_COUNTED)
        for _ in range(int(steps / batch_steps)):
            chosen = () if batches.rng.random() < guided / 4 else own
            self._descend(optimizer, batches.loss(self.network, CLONED_ALONE, chosen), CLONING_RATE * left)

    def _demo_batches(self) -> DemoBatches | None:
        s, setup = self.settings, self.setup
        if not (setup.demos and s.cloning_weight):
            return None
        demos = with_plain_actions(setup.demos, self.network.actions.form)
        return DemoBatches(
            demos,
            setup.symmetries if s.symmetries else None,
            self.recolouring,
            s.piece_length(self.precise),
            setup.seed,
        )

    def _descend(self, optimizer: Optimizer, loss: Tensor, rate: float) -> None:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.max_gradient_norm, foreach=True)
        optimizer.step()

    def _ppo_loss(self, rollout: Rollout, entropy_weight: float, floor: float) -> Tensor:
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
        divisor = spread + max(floor, 1e-8)
        advantages = centred / divisor
        # The bonus shrinks with the advantages, or it would undo the cloned policy before any reward came.
        bonus = entropy_weight * spread / divisor
        gain = torch.minimum(ratios * advantages, ratios.clamp(1 - s.clip, 1 + s.clip) * advantages)
        entropy = self.network.actions.entropy(policy)
        value_error = (outputs[..., -1] - rollout.returns).square()
        return ((s.value_weight * value_error - gain - bonus * entropy) * shares).sum()

    @property
    def samples(self) -> bool:
        """Where the same observation can come round again, a greedy policy can loop. Measurements seldom do."""
        return not self.precise

    def scores(self, outputs: Tensor) -> Tensor:
        return outputs[..., :-1]
