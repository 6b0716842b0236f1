"""Demonstrations from a script or any other policy."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source, make_env
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import snapshot
from gym_demogrid.demonstrators import make_demonstrator
from gym_demogrid.errors import DemoGridError, whole_number

# It may also have `reset()`, called before each episode, and `rewarded(reward)`, called after each step.
Policy = Callable[[Any], Any]

MAX_FAILURES_IN_A_ROW = 1000


def play_episode(env: gym.Env[Any, Any], policy: Policy, tape: Tape, seed: int) -> Episode:
    observation, info = env.reset(seed=seed)
    tape.begin(observation, info, seed)
    if hasattr(policy, "reset"):
        policy.reset()
    terminated = truncated = False
    rewarded = getattr(policy, "rewarded", None)
    while not (terminated or truncated):
        action = policy(observation)
        taken = snapshot(action)
        observation, reward, terminated, truncated, info = env.step(action)
        tape.add(taken, observation, reward, terminated, truncated, info)
        if rewarded is not None:
            rewarded(reward)
    episode = tape.episode()
    assert episode is not None
    return episode


def play_episodes(
    env: gym.Env[Any, Any],
    policy: Policy,
    tape: Tape,
    seeds: Iterable[int],
    only_successes: bool = False,
    min_return: float | None = None,
) -> Iterator[Episode]:
    """The episodes that pass the filters, one seed after another."""
    failures = 0
    for seed in seeds:
        episode = play_episode(env, policy, tape, seed)
        if passes(episode, only_successes, min_return):
            failures = 0
            yield episode
        elif (failures := failures + 1) == MAX_FAILURES_IN_A_ROW:
            raise DemoGridError(f"gave up: none of the last {failures:,} episodes was good enough to keep")


def passes(episode: Episode, only_successes: bool, min_return: float | None) -> bool:
    if only_successes and episode.success is None:
        raise DemoGridError("this env does not report success; keep episodes by a minimum return instead")
    return bool(episode.success or not only_successes) and (min_return is None or episode.total_reward >= min_return)


def tape_for(env: gym.Env[Any, Any], info_keys: Iterable[str] = ()) -> Tape:
    return Tape(Source.of(env), env.spec.reward_threshold if env.spec else None, info_keys)


def fresh_seed() -> int:
    return int(np.random.default_rng().integers(2**31))


def collect_demos(
    env: str | gym.Env[Any, Any],
    episodes: int = 100,
    error_rate: float = 0.0,
    seed: int | None = None,
    *,
    policy: Policy | None = None,
    only_successes: bool = False,
    min_return: float | None = None,
    info_keys: Iterable[str] = (),
    **env_kwargs: Any,
) -> Demos:
    """Record the env's demonstrator, or `policy`, on reset seeds `seed`, `seed + 1` and so on."""
    episodes = whole_number("episodes", episodes, 1)
    seed = fresh_seed() if seed is None else whole_number("seed", seed, 0)
    if policy is not None and error_rate:
        raise DemoGridError("error_rate belongs to the scripted demonstrator; it cannot be used with a policy")
    with ExitStack() as cleanup:
        if isinstance(env, str):
            env = cleanup.enter_context(make_env(env, **env_kwargs))
        elif env_kwargs:
            raise DemoGridError(f"the env is already made, so it cannot take {', '.join(env_kwargs)}")
        policy = make_demonstrator(env, error_rate, seed) if policy is None else policy
        tape = tape_for(env, info_keys)
        played = play_episodes(env, policy, tape, count(seed), only_successes, min_return)
        return Demos([next(played) for _ in range(episodes)], tape.source)
