"""Demonstrations from a script or any other policy."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import count, islice
from typing import Any

import gymnasium as gym

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.tape import Tape
from gym_demogrid.demonstrators import demonstrator_on
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.playing import Policy, as_policy, play
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.recipe import EnvName, Recipe, Wrappers
from gym_demogrid.seeding import fresh_seed

MAX_FAILURES_IN_A_ROW = 1000


def play_episode(env: Env, policy: Policy, tape: Tape, seed: int) -> Episode:
    observation, info = env.reset(seed=seed)
    tape.begin(observation, info, seed)
    longest = tape.longest
    for action, step in islice(play(env, policy, observation), longest):
        tape.add(action, *step)
    if not any(tape.rows[-1][-1][:2]):
        tape.rows.clear()
        raise DemoGridError(
            f"an episode has not ended after {longest:,} steps, the limit for recording one. "
            "Give the env a time limit, as in --env-arg max_episode_steps=1000"
        )
    episode = tape.episode()
    assert episode is not None
    return episode


def play_episodes(
    env: Env,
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
        if only_successes and not tape.source.success:  # Under a rule, an env may speak only of its successes.
            check_judged([episode], tape.source.env_id)
        if passes(episode, only_successes, min_return):
            failures = 0
            yield episode
        elif (failures := failures + 1) == MAX_FAILURES_IN_A_ROW:
            raise DemoGridError(f"gave up: none of the last {failures:,} episodes was good enough to keep")


def check_judged(episodes: Iterable[Episode], env_id: str | None) -> None:
    if all(episode.success is None for episode in episodes):
        raise no_success_rule(env_id)


def no_success_rule(env_id: str | None) -> DemoGridError:
    threshold = gym.registry[env_id].reward_threshold if env_id and env_id in gym.registry else None
    example = "terminated" if threshold is None else f"'return>={threshold:g}'"
    return DemoGridError(f"this env does not report success. Say what counts as one, as in --success {example}")


def passes(episode: Episode, only_successes: bool, min_return: float | None) -> bool:
    if min_return is not None and episode.rewards is None:
        raise DemoGridError("these episodes have no rewards, so none has a return to filter by")
    return bool(episode.success or not only_successes) and (min_return is None or episode.total_reward >= min_return)


def collect_demos(
    env: EnvName | Env,
    episodes: int = 100,
    error_rate: float = 0.0,
    seed: int | None = None,
    *,
    policy: Any = None,
    only_successes: bool = False,
    min_return: float | None = None,
    info_keys: Iterable[str] = (),
    wrappers: Wrappers | None = None,
    success: Any = None,
    **env_kwargs: Any,
) -> Demos:
    """Record the env's demonstrator, or `policy`, on reset seeds `seed`, `seed + 1` and so on.

    A policy is a function of the observation. It may also have `reset()` and `rewarded(reward)`.
    """
    episodes = whole_number("episodes", episodes, 1)
    seed = fresh_seed() if seed is None else whole_number("seed", seed, 0)
    if policy is not None and error_rate:
        raise DemoGridError("error_rate belongs to the scripted demonstrator; it cannot be used with a policy")
    with ExitStack() as cleanup:
        recipe = None
        if not isinstance(env, gym.Env):
            recipe = Recipe.of(env, env_kwargs, wrappers, success)
            env = cleanup.enter_context(recipe.make())
        elif env_kwargs or wrappers:
            raise DemoGridError(f"the env is already made, so it cannot take {', '.join(env_kwargs) or 'wrappers'}")
        policy = demonstrator_on(env, error_rate, seed) if policy is None else as_policy(policy)
        tape = Tape.of(env, recipe, info_keys, success)
        played = play_episodes(env, policy, tape, count(seed), only_successes, min_return)
        return Demos.unchecked(islice(played, episodes), tape.source)
