"""SB3's DQN with prioritized demo replay, and optionally the original DQfD's margin loss and pretraining."""

from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.utils import polyak_update
from torch.nn import functional

from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.errors import DemoGridError, number, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.fitting import fit_to_env
from gym_demogrid.wrappers.replay import DemoRatio, Priorities
from gym_demogrid.wrappers.sb3.buffer import DemoReplayBuffer

_SCALING_SAMPLE = 4096


def margin_loss(q: torch.Tensor, demonstrated: torch.Tensor, margin: float) -> torch.Tensor:
    """For each row, how far the demonstrated action is from leading all the others by `margin`."""
    handicap = torch.full_like(q, margin).scatter(1, demonstrated[:, None], 0.0)
    return (q + handicap).amax(dim=1) - q.gather(1, demonstrated[:, None])[:, 0]


class PrioritizedDQN(DQN):
    """Double DQN that updates priorities and applies importance weights. Other arguments are DQN's.

    Args:
        demos: A `Demos`, a file's path, or None for plain prioritized replay.
        demo_ratio: As in `DemoReplayBuffer`.
        priorities: The exponents of prioritized replay.
        n_steps: The length of the returns, on every SB3 version.
        margin, margin_weight: The margin loss on demonstrations. It is off at weight 0.
        pretrain_steps: Updates on demonstrations alone, before the first step in the env.
        transfer: Take demonstrations from another env.
    """

    replay_buffer: DemoReplayBuffer

    def __init__(
        self,
        policy: Any,
        env: Any,
        *,
        demos: Demos | FilePath | None = None,
        demo_ratio: DemoRatio = 0.25,
        priorities: Priorities | None = None,
        n_steps: int = 1,
        margin: float = 0.8,
        margin_weight: float = 0.0,
        pretrain_steps: int = 0,
        transfer: bool = False,
        **kwargs: Any,
    ) -> None:
        self.return_steps = whole_number("n_steps", n_steps, 1)
        self.margin, self.margin_weight = (number("margin", margin, 0), number("margin_weight", margin_weight, 0))
        self.pretrain_steps_left = whole_number("pretrain_steps", pretrain_steps, 0)
        if demos is None and (margin_weight or pretrain_steps):
            raise DemoGridError("the margin loss and pretraining need demos")
        if demos is not None and isinstance(env, gym.Env):
            with suppress(FileNotFoundError):  # The buffer reports that when training starts.
                fitted = fit_to_env(given := as_demos(demos), env, transfer)
                demos = demos if fitted is given else fitted  # A path keeps a saved model small.
        buffer_kwargs = {
            "demos": demos,
            "demo_ratio": 0.0 if demos is None else demo_ratio,
            "priorities": priorities or Priorities(),
            **(kwargs.pop("replay_buffer_kwargs", None) or {}),
        }
        super().__init__(
            policy, env, replay_buffer_class=DemoReplayBuffer, replay_buffer_kwargs=buffer_kwargs, **kwargs
        )

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        result = super()._setup_learn(*args, **kwargs)
        if self.pretrain_steps_left:
            self._pretrain()
        return result

    def _pretrain(self) -> None:
        scaler = self._vec_normalize_env
        if scaler is not None and scaler.training and scaler.norm_obs:
            # It has seen nothing yet, and weights learned on unscaled inputs would be wrong once it had.
            seen = self.replay_buffer.replay.sample(_SCALING_SAMPLE, demo_ratio=1.0).observations
            statistics = scaler.obs_rms if isinstance(scaler.obs_rms, dict) else {None: scaler.obs_rms}
            for key, running in statistics.items():
                running.update(seen if key is None else seen[key])
        self.policy.set_training_mode(True)
        # The target network follows as often, in updates, as it will in training.
        period = max(self.target_update_interval // (self.train_freq.frequency * self.n_envs), 1)  # type: ignore[union-attr]
        while self.pretrain_steps_left:
            self._update(self.batch_size, demo_ratio=1.0)
            self.pretrain_steps_left -= 1
            if self.pretrain_steps_left % period == 0:
                polyak_update(self.q_net.parameters(), self.q_net_target.parameters(), self.tau)
                polyak_update(self.batch_norm_stats, self.batch_norm_stats_target, 1.0)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        losses = [self._update(batch_size) for _ in range(gradient_steps)]
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", np.mean(losses))

    def _update(self, batch_size: int, demo_ratio: float | None = None) -> float:
        buffer = self.replay_buffer
        batch = buffer.sample_batch(batch_size, self._vec_normalize_env, self.return_steps, self.gamma, demo_ratio)
        actions, rewards, discounts, weights, is_demo = (
            torch.as_tensor(column, device=self.device)
            for column in (batch.actions.astype(np.int64), batch.rewards, batch.discounts, batch.weights, batch.is_demo)
        )
        with torch.no_grad():
            best = self.q_net(batch.next_observations).argmax(dim=1, keepdim=True)
            targets = rewards + discounts * self.q_net_target(batch.next_observations).gather(1, best)[:, 0]
        q = self.q_net(batch.observations)
        taken = q.gather(1, actions[:, None])[:, 0]
        losses = functional.smooth_l1_loss(taken, targets, reduction="none")
        if self.margin_weight:
            losses = losses + self.margin_weight * is_demo * margin_loss(q, actions, self.margin)
        loss = (weights * losses).mean()
        self.policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()
        buffer.replay.update_priorities(batch.keys, (targets - taken).detach().cpu().numpy())
        self._n_updates += 1
        return loss.item()
