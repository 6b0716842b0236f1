"""The episodes that a learner takes the scale of its inputs, actions and rewards from."""

import copy
from collections.abc import Iterable

import numpy as np

from gym_demogrid.baselines.agent import Setup, TrainingEnv
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import snapshot, stack

RANDOM_STEPS, FITTED_STEPS = 1000, 50_000


def spread_over(demos: Demos) -> list[Episode]:
    """Enough of them for statistics, from all over the file."""
    return list(demos[:: -(-demos.total_steps // FITTED_STEPS)])


def typical_episodes(demos: Demos | None, setup: Setup, env: TrainingEnv, steps: int) -> list[Episode]:
    """The demonstrations or, where there are none, a little random play."""
    if demos:
        return spread_over(demos)
    space, left, episodes = copy.deepcopy(setup.action_space), min(RANDOM_STEPS, steps // 10 + 1), []
    space.seed(setup.seed)
    while left and env.progress < 0.1:
        seen, actions, rewards, terminated, truncated = [snapshot(env.reset()[0])], [], [], False, False
        while left and not (terminated or truncated):
            actions.append(space.sample())
            observation, reward, terminated, truncated, _ = env.step(actions[-1])
            seen.append(snapshot(observation))
            rewards.append(reward)
            left -= 1
        stacked = stack(setup.observation_space, seen), stack(space, actions), np.array(rewards, float)
        episodes.append(Episode(*stacked, terminated, truncated))
    return episodes


def largest_value(episodes: Iterable[Episode], gamma: float) -> float:
    """The size of the largest discounted return, from any step on."""
    largest = 0.0
    for episode in episodes:
        value = 0.0
        for reward in episode.rewards[::-1].tolist():
            value = reward + gamma * value
            largest = max(largest, abs(value))
    return largest
