"""R2D3's arithmetic, as pure functions. Time comes first."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

RESCALE_EPSILON = 1e-3


def rescale(value: Tensor, epsilon: float = RESCALE_EPSILON) -> Tensor:
    return value.sign() * ((value.abs() + 1).sqrt() - 1) + epsilon * value


def unrescale(scaled: Tensor, epsilon: float = RESCALE_EPSILON) -> Tensor:
    """The exact inverse, in a form that loses no precision when epsilon is small."""
    shifted = scaled.abs() + 1 + epsilon
    root = 2 * shifted / (1 + (1 + 4 * epsilon * shifted).sqrt())
    return scaled.sign() * (root**2 - 1)


def dueling(outputs: Tensor) -> Tensor:
    """Action values from a state value followed by one advantage for each action."""
    advantages = outputs[..., 1:]
    return outputs[..., :1] + advantages - advantages.mean(dim=-1, keepdim=True)


def double_q_targets(
    online_q: Tensor, target_q: Tensor, rewards: Tensor, lengths: Tensor, terminated: Tensor, gamma: float, n_steps: int
) -> Tensor:
    """Rescaled n-step targets `[T, B]`, from rescaled values `[T + 1, B, actions]`.

    Rewards are zero past each sequence's length. Near that end a return is shorter, and it bootstraps
    unless the episode terminated there.
    """
    steps = len(rewards)
    values = unrescale(target_q.gather(-1, online_q.argmax(dim=-1, keepdim=True))[..., 0])
    now = torch.arange(steps, device=rewards.device)[:, None]
    later = torch.minimum(now + n_steps, lengths)
    powers = gamma ** torch.arange(n_steps, device=rewards.device, dtype=rewards.dtype)
    returns = functional.pad(rewards, (0, 0, 0, n_steps - 1)).unfold(0, n_steps, 1) @ powers
    continues = ~(terminated & (later == lengths))
    return rescale(returns + gamma ** (later - now).clamp(min=0) * continues * values.gather(0, later))


def actor_epsilons(count: int, highest: float = 0.4, spread: float = 8.0) -> np.ndarray:
    """Log-spaced from `highest` to `highest ** spread`."""
    return highest ** np.linspace(1, spread, count)
