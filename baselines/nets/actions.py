"""How a network's outputs stand for actions. Networks, rollouts and cloning know actions only through this."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.agent import Setup

NO_ACTION = -1


class ActionDistribution(Protocol):
    form: Actions  # Between its own actions and the env's.
    size: int  # How many outputs describe it.
    code_size: int  # How many inputs describe a previous action.

    def none(self, *shape: int) -> np.ndarray:
        """What stands for the action before an episode's first, and for padding."""

    def code(self, actions: Tensor) -> Tensor: ...

    def normalized(self, outputs: Tensor) -> Tensor:
        """The form that `log_prob` and `entropy` take, so that it is worked out once."""

    def sample(self, outputs: Tensor) -> np.ndarray: ...

    def mode(self, outputs: Tensor) -> np.ndarray: ...

    def log_prob(self, normalized: Tensor, actions: Tensor) -> Tensor: ...

    def entropy(self, normalized: Tensor) -> Tensor: ...

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """The mean negative log-likelihood of the actions that are not padding."""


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

    def sample(self, outputs: Tensor) -> np.ndarray:
        """By the Gumbel-max trick, which is quicker than `torch.multinomial`."""
        return self.mode(outputs - (-torch.rand_like(outputs).log()).log())

    def mode(self, outputs: Tensor) -> np.ndarray:
        return outputs.argmax(dim=-1).cpu().numpy()

    def log_prob(self, normalized: Tensor, actions: Tensor) -> Tensor:
        return normalized.gather(-1, actions[..., None])[..., 0]

    def entropy(self, normalized: Tensor) -> Tensor:
        return -(normalized.exp() * normalized).sum(dim=-1)

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return functional.cross_entropy(outputs.flatten(0, 1), actions.flatten(), ignore_index=NO_ACTION)


def distribution_for(setup: Setup) -> ActionDistribution:
    return Categorical(setup.numbered_actions())
