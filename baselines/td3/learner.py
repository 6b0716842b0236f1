"""demo-td3's updates: cloning first, and then TD3's."""

import copy

import numpy as np
import torch
from torch import Tensor

from gym_demogrid.baselines.nets.network import has_fast_bfloat16
from gym_demogrid.baselines.td3.networks import Networks, values_of
from gym_demogrid.baselines.td3.passes import Passes
from gym_demogrid.baselines.td3.settings import TD3Settings
from gym_demogrid.wrappers.replay import Batch

CLONE_RATE, CLONE_DECAY = 3e-3, 0.1
MOST_NEIGHBOURS = 2048
SPARSITY = 1e-3  # A price on each input that the clone reads at all.
TARGET_NOISE, TARGET_NOISE_LIMIT = 0.1, 0.3
FLAT_FROM = 2.5  # Beyond it, tanh passes on almost no slope, so an action would stay at its bound for good.


def _dtype(settings: TD3Settings) -> torch.dtype:
    return torch.bfloat16 if settings.bfloat16 and has_fast_bfloat16(torch.device("cpu")) else torch.float32


def _gaps(episodes: list[Tensor]) -> Tensor:
    """How far each step is from the nearest of another episode, for each input."""
    seen, owners = torch.cat(episodes), torch.repeat_interleave(torch.tensor(list(map(len, episodes))))
    others, gaps = torch.randperm(len(seen))[:MOST_NEIGHBOURS], []
    for rows in torch.arange(len(seen)).split(MOST_NEIGHBOURS):
        distances = torch.cdist(seen[rows], seen[others])
        gaps.append(distances.masked_fill(owners[rows, None] == owners[others], torch.inf).amin(dim=1))
    return torch.cat(gaps) / seen.shape[1] ** 0.5


def clone(networks: Networks, episodes: list[Tensor], actions: Tensor, settings: TD3Settings) -> None:
    """Noise on its inputs fills the gaps between a few episodes, and blurs nothing where they lie close.

    The actor starts as its copy.
    """
    passes, s = Passes(networks.clone, _dtype(settings)), settings
    seen, noise = torch.cat(episodes), _gaps(episodes).clamp(max=s.clone_noise)[:, None]
    first, first_slopes = passes.layers[0][0], passes.layer_slopes[0][0]
    for update in range(s.clone_updates):
        rows = torch.randint(len(seen), (s.batch_size,))
        chosen = passes(seen[rows] + noise[rows] * torch.randn(s.batch_size, seen.shape[1])).tanh()
        passes.find_slopes(2 * (chosen - 0.99 * actions[rows]) * (1 - chosen.square()) / chosen.numel())
        first_slopes += SPARSITY * first / (first.norm(dim=2, keepdim=True) + 1e-8)
        passes.step(CLONE_RATE * (1 - update / s.clone_updates), CLONE_DECAY)
    networks.actor.weights.copy_(networks.clone.weights)


class Learner:
    """`target` follows the networks that train. It is smoother than they are, so it is the policy."""

    checkpointed = ("online", "target", "actor", "critics", "reward_range")

    def __init__(self, target: Networks, settings: TD3Settings, gamma: float, leash: float) -> None:
        self.target, self.online, self.settings = target, copy.deepcopy(target), settings
        self.actor, self.critics, self.target_actor, self.target_critics = self._all = [
            Passes(part, _dtype(settings)) for each in (self.online, target) for part in (each.actor, each.critics)
        ]
        self.gamma, self.leash, self.value_unit = gamma, leash, target.value_unit.item()
        self.reward_range = np.zeros((2, 2))  # The least and greatest: of steps that go on, and of those that end.

    def refresh(self) -> None:
        for passes in self._all:
            passes.refresh()

    def note(self, reward: float, terminated: bool) -> None:
        known = self.reward_range[int(terminated)]
        known[:] = min(known[0], reward), max(known[1], reward)

    def update(self, batches: list[Batch], rate_share: float) -> None:
        s, sizes = self.settings, self.online.sizes
        states, actions, rewards, later_states, discounts = (
            torch.from_numpy(np.concatenate([getattr(batch, name) for batch in batches]))
            for name in ("observations", "actions", "rewards", "next_observations", "discounts")
        )
        seen, cloned = states.split(sizes, dim=1)
        possible = (self.reward_range[0] / (1 - self.gamma) + self.reward_range[1]) / self.value_unit
        wanted = rewards / self.value_unit + discounts * self._best_values(*later_states.split(sizes, dim=1))
        errors = self.critics(torch.cat([seen, actions], dim=1)) - wanted.clamp(*possible.tolist())[:, None]
        self.critics.find_slopes(errors / len(seen))
        self.critics.step(rate_share * s.learning_rate, s.weight_decay)
        if self.critics.steps % 2 == 0:
            if self.critics.steps > s.actor_delay:
                self._update_actor(seen, cloned, rate_share)
            self.target_critics.follow(self.critics, s.tau)

    def _best_values(self, seen: Tensor, cloned: Tensor) -> Tensor:
        noise = (TARGET_NOISE * torch.randn(cloned.shape)).clamp(-TARGET_NOISE_LIMIT, TARGET_NOISE_LIMIT)
        own = (self.target_actor(seen)[0].tanh() + noise).clamp(-1, 1)
        return values_of(self.target_critics, seen, own, cloned).amax(dim=0)

    def _update_actor(self, seen: Tensor, cloned: Tensor, rate_share: float) -> None:
        """Up the critics' mean value."""
        s, unbounded = self.settings, self.actor(seen)
        chosen = unbounded[0].tanh()
        values = self.critics(torch.cat([seen, chosen], dim=1))
        slopes = self.critics.input_slopes(torch.full_like(values, -0.5), slice(seen.shape[1], None))
        slopes += self.leash * 0.5 ** (self.critics.steps / s.leash_half_life) * (chosen - cloned)
        excess = unbounded - unbounded.clamp(-FLAT_FROM, FLAT_FROM)
        self.actor.find_slopes((slopes * (1 - chosen.square()) + 1e-3 * excess) / len(seen))
        self.actor.step(rate_share * s.actor_learning_rate, s.weight_decay)
        self.target_actor.follow(self.actor, s.tau)
