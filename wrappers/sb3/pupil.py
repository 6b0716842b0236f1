"""Any of SB3's policies as something that can be cloned into: how far it is from the demonstrations, and a loss."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor
from torch.nn import functional

from gym_demogrid.data.trees import map_leaves, pick
from gym_demogrid.wrappers.sb3.lessons import Lessons
from gym_demogrid.wrappers.sb3.standardizing import spread_of, standardized, standardized_actions

LONGEST_SEQUENCE = 128
NOISE = 0.2  # What a continuous policy explores with at first, as a share of the demonstrated actions' spread.
NEGLIGIBLE_ERROR = 1e-3  # As a share of the actions' variance.
_CRITICS = ("value_net", "lstm_critic", "critic", "vf_features_extractor")


def has_memory(policy: Any) -> bool:
    return "lstm_actor" in dict(policy.named_children())


def note_weights(model: Any) -> None:
    """After a change to its policy. ARS trains a vector of its own."""
    if "weights" in vars(model):
        model.weights = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


class Fit(NamedTuple):
    loss: Tensor
    distance: Tensor  # The share of wrong choices, or the squared error as a share of the actions' variance.


class Pupil:
    held_out_distance: float | None = None

    def __init__(self, policy: Any, lessons: Lessons, scaler: VecNormalize | None = None) -> None:
        self.policy, self.lessons, self._scaler = policy, lessons, scaler
        self._children = dict(self.policy.named_children())
        self._valuer = next((name for name in ("q_net", "quantile_net") if name in self._children), None)
        self.actor = self._children.get(self._valuer or "actor", self.policy)
        self.has_critic = any(name in self._children for name in _CRITICS)
        named = self.actor.named_parameters()
        self.parameters = [value for name, value in named if set(name.split(".")).isdisjoint(_CRITICS)]
        self.continuous = isinstance(policy.action_space, spaces.Box)
        self.actions = self.as_outputs(lessons.actions)
        self._spread = spread_of(self.actions)

    def as_outputs(self, actions: np.ndarray) -> Tensor:
        policy = self.policy
        if self.continuous:
            actions = np.clip(actions, policy.action_space.low, policy.action_space.high)
            actions = policy.scale_action(actions) if policy.squash_output else actions
        return torch.as_tensor(actions.reshape(len(actions), -1).astype(np.float32), device=policy.device)

    def as_inputs(self, seen: Any) -> Any:
        scaler = self._scaler
        seen = map_leaves(lambda leaf: leaf.astype(np.float32) if leaf.dtype == np.float64 else leaf, seen)
        return obs_as_tensor(seen if scaler is None else scaler.normalize_obs(seen), self.policy.device)

    def _distribution(self, seen: Any, pieces: int, rows: int) -> Any:
        if not has_memory(self.policy):
            return self.policy.get_distribution(seen)
        lstm = self.policy.lstm_actor
        state = self.actions.new_zeros(lstm.num_layers, pieces, lstm.hidden_size)
        return self.policy.get_distribution(seen, (state, state), self.actions.new_zeros(rows))[0]

    def _scores(self, seen: Any) -> Tensor:
        """Of each discrete action, where the policy has no distribution."""
        if self._valuer is None:
            return self.policy.action_net(self.policy.extract_features(seen, self.policy.features_extractor))
        values = self.actor(seen)
        return values.mean(dim=1) if values.ndim == 3 else values

    def fit(self, pieces: np.ndarray) -> Fit:
        rows, real = self.lessons.rows(pieces)
        return self.fit_to(self.as_inputs(pick(self.lessons.observations, rows)), self.actions[rows], len(pieces), real)

    def fit_to(self, seen: Any, taken: Tensor, pieces: int = 0, real: Any = slice(None)) -> Fit:
        distribution = self._distribution(seen, pieces, len(taken)) if "mlp_extractor" in self._children else None
        if self.continuous:
            chosen = self.policy._predict(seen, deterministic=True) if distribution is None else distribution.mode()
            losses = distances = ((chosen - taken) / self._spread).square().mean(dim=1)
        elif distribution is None:
            scores = self._scores(seen)
            losses = functional.cross_entropy(scores, taken[:, 0].long(), reduction="none")
            distances = (scores.argmax(dim=1) != taken[:, 0]).float()
        else:
            losses = -distribution.log_prob(
                taken[:, 0] if isinstance(self.policy.action_space, spaces.Discrete) else taken
            )
            distances = (distribution.mode().reshape(taken.shape) != taken).float().mean(dim=1)
        return Fit(losses[real].mean(), distances[real].mean())

    @torch.no_grad()
    def held_out_loss(self, pieces: np.ndarray) -> float:
        """A squared error counts by its ratios, until it is too small to matter."""
        loss, self.held_out_distance = map(float, self.fit(pieces))
        return math.log(loss + NEGLIGIBLE_ERROR) / 4 if self.continuous else loss

    @contextmanager
    def standardized(self, keep_function: bool = False) -> Iterator[None]:
        sample = self.as_inputs(pick(self.lessons.observations, self.lessons.sample))
        with (
            standardized(self.actor, sample, keep_function),
            standardized_actions(self.policy, self.actions, keep_function),
        ):
            yield

    @torch.no_grad()
    def set_noise(self, distance: float) -> None:
        """SB3 starts with so much that the clone would be lost in it."""
        if not self.continuous or vars(self.actor).get("use_sde"):
            return
        log_std = (self._spread * max(NOISE, distance**0.5)).log()
        if isinstance(layer := dict(self.actor.named_children()).get("log_std"), torch.nn.Linear):
            layer.weight.zero_()
            layer.bias.copy_(log_std)
        elif "mlp_extractor" in self._children:
            self.policy.log_std.copy_(log_std)

    def copy_to_target(self) -> None:
        if target := self._children.get(f"{self._valuer or 'actor'}_target"):
            target.load_state_dict(self.actor.state_dict())
