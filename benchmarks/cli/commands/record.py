"""Record a scripted demonstrator or a policy. An existing file is appended to."""

import argparse
from itertools import count as count_from
from itertools import islice
from typing import Any

from gym_demogrid.benchmarks.cli.arguments import add_env_options, count, env_kwargs
from gym_demogrid.errors import DemoGridError, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("env", metavar="ID")
    add("--episodes", type=count, default=100, metavar="N", help="how many to keep; default: 100")
    add("--out", required=True, metavar="FILE")
    add("--policy", metavar="FILE|module:function|random", help="default: the env's demonstrator")
    add("--agent", metavar="module:Class", help="the class of a saved policy that is your own agent's")
    add("--error-rate", type=float, default=0.0, metavar="P", help="the demonstrator's chance of a random action")
    add("--only-successes", action="store_true")
    add("--min-return", type=float, metavar="R", help="keep only episodes with at least this return")
    add(
        "--seed",
        type=count,
        metavar="N",
        help="the first reset seed; default: random, so that appending adds new episodes",
    )
    add("--info-key", nargs="+", action="extend", default=[], metavar="KEY", help="keys of info to store")
    add_env_options(parser)


def _policy(options: argparse.Namespace, env: Any, seed: int) -> Any:
    from gym_demogrid.baselines import Setup
    from gym_demogrid.baselines.policies import find_policy, ready_policy
    from gym_demogrid.benchmarks.trial.trial import seed_globals
    from gym_demogrid.data.source import Source
    from gym_demogrid.demonstrators import has_demonstrator, make_demonstrator

    if options.policy in (None, "demonstrator"):
        if not has_demonstrator(env):
            raise DemoGridError(f"{options.env} has no scripted demonstrator; give --policy, or use `demogrid play`")
        return make_demonstrator(env, options.error_rate, seed)
    if options.error_rate:
        raise DemoGridError("--error-rate belongs to the scripted demonstrator; it cannot be used with --policy")
    policy = ready_policy(find_policy(options.policy, agent=options.agent), Setup(Source.of(env), seed=seed))
    seed_globals(seed % 2**32)
    return policy


def run(options: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.progress import track

    from gym_demogrid.data.appender import Appender
    from gym_demogrid.data.collect import fresh_seed, play_episodes, tape_for
    from gym_demogrid.data.source import make_env

    wanted = whole_number("--episodes", options.episodes, 1, 10**9)
    seed = fresh_seed() if options.seed is None else whole_number("--seed", options.seed, 0)
    with make_env(options.env, **env_kwargs(options)) as env:
        policy, tape = _policy(options, env, seed), tape_for(env, options.info_key)
        appender, steps, total = Appender(options.out, tape.source), 0, 0.0
        episodes = play_episodes(env, policy, tape, count_from(seed), options.only_successes, options.min_return)
        console = Console(stderr=True)
        try:
            for episode in track(islice(episodes, wanted), "Episodes", wanted, console=console, transient=True):
                appender.hold(episode, tape)
                appender.write()
                steps, total = steps + len(episode), total + episode.total_reward
        except KeyboardInterrupt:
            unfiltered = not options.only_successes and options.min_return is None
            if unfiltered and (last := tape.episode()) is not None:
                appender.hold(last, tape)
            raise
        finally:
            appender.flush()
    print(f"Recorded {wanted:,} episodes ({steps:,} steps, mean return {total / wanted:.4g}) to {options.out}")
