"""How a network's outputs stand for actions. Networks, rollouts and cloning know actions only through this."""

import math
from typing import Protocol

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from gym_demogrid.baselines.action_forms import NO_BOUND, Actions
from gym_demogrid.baselines.agent import Setup

NO_ACTION = -1
CLONED_NOISE = 0.3  # In spreads of the demonstrated actions.


class ActionDistribution(Protocol):
    form: Actions  # Between its own actions and the env's.
    size: int  # How many outputs describe it.
    code_size: int  # How many inputs describe a previous action.

    def none(self, *shape: int) -> np.ndarray:
        """What stands for the action before an episode's first, and for padding."""

    def code(self, actions: Tensor) -> Tensor: ...

    def normalized(self, outputs: Tensor) -> Tensor:
        """The form that `log_prob` and `entropy` take, so that it is worked out once."""

    def sample(self, outputs: Tensor) -> Tensor: ...

    def mode(self, outputs: Tensor) -> Tensor: ...

    def within_bounds(self, actions: Tensor) -> Tensor:
        """What `form` can pass on to the env."""

    def log_prob(self, normalized: Tensor, actions: Tensor) -> Tensor: ...

    def entropy(self, normalized: Tensor) -> Tensor: ...

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """Its mean over the actions that are not padding."""


def gumbel_like(logits: Tensor) -> Tensor:
    return -(-torch.rand_like(logits).log()).log()


class Categorical:
    """One logit for each action."""

    def __init__(self, form: Actions) -> None:
        self.form, self.size = form, int(form.space.n)
        self.code_size = self.size + 1

    def none(self, *shape: int) -> np.ndarray:
        return np.full(shape, NO_ACTION)

    def code(self, actions: Tensor) -> Tensor:
        return functional.one_hot(actions.long() + 1, self.code_size)

    def normalized(self, outputs: Tensor) -> Tensor:
        return outputs.log_softmax(dim=-1)

    def sample(self, outputs: Tensor) -> Tensor:
        """By the Gumbel-max trick, which is quicker than `torch.multinomial`."""
        return self.mode(outputs + gumbel_like(outputs))

    def mode(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(dim=-1)

    def within_bounds(self, actions: Tensor) -> Tensor:
        return actions

    def log_prob(self, normalized: Tensor, actions: Tensor) -> Tensor:
        return normalized.gather(-1, actions[..., None])[..., 0]

    def entropy(self, normalized: Tensor) -> Tensor:
        return -(normalized.exp() * normalized).sum(dim=-1)

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return functional.cross_entropy(outputs.flatten(0, 1), actions.flatten(), ignore_index=NO_ACTION)


class Gaussian(nn.Module):
    """A mean and a log deviation for each number, in units of `scale` about `centre`. Padding is NaN."""

    centre: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor
    code_size = 0  # A clone that saw its last action would mostly repeat it.

    def __init__(self, form: Actions) -> None:
        super().__init__()
        self.form, self.size = form, 2 * form.space.shape[0]
        low, high = torch.tensor(form.space.low), torch.tensor(form.space.high)
        bounded = high - low < NO_BOUND / 2
        centre = torch.where(bounded, (low + high) / 2, torch.zeros_like(low).clamp(low, high))
        scale = torch.where(bounded, (high - low) / 2, 1)
        for name, value in {"low": low, "high": high, "centre": centre, "scale": scale}.items():
            self.register_buffer(name, value)

    def fit(self, actions: Tensor) -> None:
        """Bounds may be missing, or far wider than any action that makes sense."""
        spread = actions.std(dim=0, correction=0)
        self.centre.copy_(actions.mean(dim=0))
        self.scale.copy_(torch.where(spread > 1e-6 * actions.abs().amax(dim=0), spread, self.scale / 10))

    def none(self, *shape: int) -> np.ndarray:
        return np.full((*shape, self.size // 2), np.nan, np.float32)

    def code(self, actions: Tensor) -> Tensor:
        return actions[..., :0]

    def normalized(self, outputs: Tensor) -> Tensor:
        means, logs = outputs.chunk(2, dim=-1)
        return torch.cat([means, (logs + math.log(2 * CLONED_NOISE)).clamp(-4, 1)], dim=-1)

    def sample(self, outputs: Tensor) -> Tensor:
        means, logs = self.normalized(outputs).chunk(2, dim=-1)
        return self.centre + self.scale * (means + logs.exp() * torch.randn_like(means))

    def mode(self, outputs: Tensor) -> Tensor:
        return self.centre + self.scale * outputs[..., : self.size // 2]

    def within_bounds(self, actions: Tensor) -> Tensor:
        return actions.clamp(self.low, self.high)

    def log_prob(self, normalized: Tensor, actions: Tensor) -> Tensor:
        means, logs = normalized.chunk(2, dim=-1)
        distances = ((actions - self.centre) / self.scale - means) / logs.exp()
        return -(distances.square() / 2 + logs + math.log(2 * math.pi) / 2).sum(dim=-1)

    def entropy(self, normalized: Tensor) -> Tensor:
        return (normalized[..., self.size // 2 :] + math.log(2 * math.pi * math.e) / 2).sum(dim=-1)

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """Squared errors. By likelihood, a scripted teacher would leave the policy no noise to explore with."""
        real = ~actions[..., 0].isnan()
        means, logs = self.normalized(outputs[real]).chunk(2, dim=-1)
        errors = means - (self.within_bounds(actions[real]) - self.centre) / self.scale
        return errors.square().mean() + (logs - math.log(CLONED_NOISE)).square().mean() / 10


def distribution_for(setup: Setup) -> ActionDistribution:
    form = Actions(setup.action_space)
    return Gaussian(form) if isinstance(form.space, spaces.Box) else Categorical(setup.numbered_actions())
