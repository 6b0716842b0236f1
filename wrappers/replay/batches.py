"""What a draw from the replay returns."""

from typing import Any, NamedTuple

import numpy as np


class Batch(NamedTuple):
    """The TD target is `rewards + discounts * value(next_observations)`."""

    observations: Any
    actions: Any
    rewards: np.ndarray  # With `n_steps`, the discounted sum.
    next_observations: Any
    terminated: np.ndarray  # False at a time-out, which must still bootstrap.
    is_demo: np.ndarray
    discounts: np.ndarray  # gamma ** steps, or 0 after termination.
    weights: np.ndarray  # Importance weights; all 1 without priorities.
    keys: np.ndarray  # For `update_priorities`.


class SequenceBatch(NamedTuple):
    """Time comes first. Past its `lengths`, a sequence repeats its last observation, with zero reward."""

    observations: Any  # [length + 1, batch]
    actions: Any  # [length, batch]
    rewards: np.ndarray  # [length, batch]
    trained: np.ndarray  # [length, batch]: the steps that are neither burn-in nor padding.
    lengths: np.ndarray
    terminated: np.ndarray
    is_first: np.ndarray  # It starts an episode, so what comes before it means nothing.
    previous_actions: Any
    previous_rewards: np.ndarray
    states: np.ndarray  # [batch, state_size]
    is_demo: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
