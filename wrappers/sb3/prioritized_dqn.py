"""SB3's DQN with prioritized demo replay, and optionally a margin loss and pretraining."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.utils import polyak_update
from torch.nn import functional

from gym_demogrid.data.demos import Demos
from gym_demogrid.errors import DemoGridError, number, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.wrappers.replay import DemoRatio, Priorities
from gym_demogrid.wrappers.sb3.buffer import USUAL_DEMO_RATIO, DemoReplayBuffer
from gym_demogrid.wrappers.sb3.fitting import SCALING_SAMPLE, show_to

_BUFFERS_OWN = ("demos", "demo_ratio", "priorities", "transfer")
_OWN = (*_BUFFERS_OWN, "n_steps", "margin", "margin_weight", "pretrain_steps")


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
        demo_ratio: DemoRatio = USUAL_DEMO_RATIO,
        priorities: Priorities | None = None,
        n_steps: int = 1,
        margin: float = 0.8,
        margin_weight: float = 0.0,
        pretrain_steps: int = 0,
        transfer: bool = False,
        **kwargs: Any,
    ) -> None:
        self._given = {
            "demos": demos,
            "demo_ratio": demo_ratio,
            "priorities": priorities or Priorities(),
            "transfer": transfer,
            "n_steps": n_steps,
            "margin": margin,
            "margin_weight": margin_weight,
            "pretrain_steps": pretrain_steps,
        }
        extra = kwargs.pop("replay_buffer_kwargs", None) or {}
        self._given |= {name: value for name, value in extra.items() if name in _OWN}
        super().__init__(policy, env, replay_buffer_class=DemoReplayBuffer, replay_buffer_kwargs=extra, **kwargs)

    @classmethod
    def load(cls, path: Any, *args: Any, **kwargs: Any) -> Any:
        """The arguments of this class replace the saved ones, as DQN's do."""
        given = {name: kwargs.pop(name) for name in _OWN if name in kwargs}
        return super().load(path, *args, **kwargs, _given=given)

    def _setup_model(self) -> None:
        given, mixing = vars(self).pop("_given"), dict(self.replay_buffer_kwargs)
        if given.get("demos") is not None and mixing.get("demos") is None:
            mixing["demo_ratio"] = USUAL_DEMO_RATIO
        mixing |= {name: given[name] for name in _BUFFERS_OWN if name in given}
        if "n_steps" in given:
            self.return_steps = whole_number("n_steps", given["n_steps"], 1)
        if "pretrain_steps" in given:
            self.pretrain_steps_left = whole_number("pretrain_steps", given["pretrain_steps"], 0)
        self.margin = number("margin", given.get("margin", vars(self).get("margin")), 0)
        self.margin_weight = number("margin_weight", given.get("margin_weight", vars(self).get("margin_weight")), 0)
        if mixing["demos"] is None:
            if self.margin_weight or self.pretrain_steps_left:
                raise DemoGridError("the margin loss and pretraining need demos")
            mixing["demo_ratio"] = 0.0
        self.replay_buffer_kwargs = mixing
        super()._setup_model()

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        result = super()._setup_learn(*args, **kwargs)
        if self.pretrain_steps_left:
            self._pretrain()
        return result

    def _pretrain(self) -> None:
        if scaler := self._vec_normalize_env:
            show_to(scaler, self.replay_buffer.replay.sample(SCALING_SAMPLE, demo_ratio=1.0).observations)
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
        taught = buffer.replay.is_taught(batch.keys)
        actions, rewards, discounts, weights, is_taught = (
            torch.as_tensor(column, device=self.device)
            for column in (batch.actions.astype(np.int64), batch.rewards, batch.discounts, batch.weights, taught)
        )
        with torch.no_grad():
            best = self.q_net(batch.next_observations).argmax(dim=1, keepdim=True)
            targets = rewards + discounts * self.q_net_target(batch.next_observations).gather(1, best)[:, 0]
        q = self.q_net(batch.observations)
        taken = q.gather(1, actions[:, None])[:, 0]
        losses = functional.smooth_l1_loss(taken, targets, reduction="none")
        if self.margin_weight:
            losses = losses + self.margin_weight * is_taught * margin_loss(q, actions, self.margin)
        loss = (weights * losses).mean()
        self.policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()
        buffer.replay.update_priorities(batch.keys, (targets - taken).detach().cpu().numpy())
        self._n_updates += 1
        return loss.item()
