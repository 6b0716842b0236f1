"""Playing an agent on episodes that it does not learn from."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.trial.problem import Problem, Reset
from gym_demogrid.benchmarks.trial.side_by_side import Finished, SideBySide
from gym_demogrid.benchmarks.trial.traces import MOST_VISITS
from gym_demogrid.data.trees import snapshot

MOST_AT_ONCE = 128


def evaluate(
    agent: Any, problem: Problem, env: gym.Env[Any, Any], resets: Sequence[Reset], seen: list[Any] | None = None
) -> list[Finished]:
    """`seen` gets the observations of the first episodes."""
    if not hasattr(agent, "batch_policy"):
        return [_play_one(agent, problem, env, reset, seen) for reset in resets]
    groups = (resets[start : start + MOST_AT_ONCE] for start in range(0, len(resets), MOST_AT_ONCE))
    episodes = [episode for group in groups for episode in _play_together(agent, problem, group)]
    for reset in resets:
        if seen is not None and len(seen) < MOST_VISITS:
            _play_one(agent, problem, env, reset, seen)
    return episodes


def _play_one(agent: Any, problem: Problem, env: gym.Env[Any, Any], reset: Reset, seen: list[Any] | None) -> Finished:
    observation, info = env.reset(seed=reset.seed, options=reset.options)
    if hasattr(agent, "reset"):
        agent.reset()
    rewarded = getattr(agent, "rewarded", None)
    total, steps, ended = 0.0, 0, False
    while not ended and steps < problem.episode_limit:
        if seen is not None and len(seen) < MOST_VISITS:
            seen.append(snapshot(observation))
        observation, reward, terminated, truncated, info = env.step(agent.act(observation))
        total, steps, ended = total + float(reward), steps + 1, terminated or truncated
        if rewarded is not None:
            rewarded(reward)
    return Finished.of(total, steps, info, problem)


def _play_together(agent: Any, problem: Problem, resets: Sequence[Reset]) -> list[Finished]:
    results: dict[int, Finished] = {}
    with closing(SideBySide(problem, len(resets))) as envs:
        policy, observations, rewards = (agent.batch_policy(len(resets)), envs.reset(resets), np.zeros(len(resets)))
        while len(results) < len(resets):
            observations, rewards, _, _ = envs.step(policy(observations, rewards))
            for lane in np.flatnonzero(envs.ended | (envs.steps >= problem.episode_limit)).tolist():
                if lane not in results:
                    results[lane] = envs.finished(lane)
    return [results[lane] for lane in range(len(resets))]
