"""Tabular Q-learning, compiled. The same two rules serve a compiled loop and any Gymnasium env."""

import numpy as np

from gym_demogrid.engine.chance import between, uniform
from gym_demogrid.engine.jit import kernel, rule
from gym_demogrid.engine.simulator import Simulator, current_state, is_running, simulate
from gym_demogrid.engine.state import Record

LEARNER_RECORD = np.dtype(
    [("random", np.uint64)]
    + [
        (name, np.float64)
        for name in ("learning_rate", "gamma", "epsilon", "epsilon_decay", "epsilon_floor", "bonus", "bonus_decay")
    ]
)


@rule
def _choose(learner: Record, q: np.ndarray, demonstrated: np.ndarray, state: int) -> int:
    if uniform(learner) < learner.epsilon:
        return between(learner, 0, q.shape[1] - 1)
    best, best_value = 0, -np.inf
    for action in range(q.shape[1]):
        value = q[state, action] + learner.bonus * demonstrated[state, action]
        if value > best_value:
            best, best_value = action, value
    return best


@rule
def _update(
    learner: Record,
    q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    following: int,
    terminated: bool,
    truncated: bool,
) -> None:
    later = q[following, 0]
    for other in range(1, q.shape[1]):
        later = max(later, q[following, other])
    target = reward if terminated else reward + learner.gamma * later
    if state != len(q) - 1:  # The last row is shared by all the states that did not fit.
        q[state, action] += learner.learning_rate * (target - q[state, action])
    if terminated or truncated:
        learner.epsilon = max(learner.epsilon_floor, learner.epsilon * learner.epsilon_decay)
        # Left to shrink into the denormals, it would slow every step.
        learner.bonus = learner.bonus * learner.bonus_decay if learner.bonus > 1e-100 else 0.0


@kernel
def choose(learners: np.ndarray, q: np.ndarray, demonstrated: np.ndarray, state: int) -> int:
    return _choose(learners[0], q, demonstrated, state)


@kernel
def update(
    learners: np.ndarray,
    q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    following: int,
    terminated: bool,
    truncated: bool,
) -> None:
    _update(learners[0], q, state, action, reward, following, terminated, truncated)


@kernel
def learn_on_tables(learners: np.ndarray, q: np.ndarray, demonstrated: np.ndarray, simulator: Simulator) -> None:
    while is_running(simulator):
        state = current_state(simulator)
        action = _choose(learners[0], q, demonstrated, state)
        following, reward, terminated, truncated = simulate(simulator, action)
        _update(learners[0], q, state, action, reward, following, terminated, truncated)
