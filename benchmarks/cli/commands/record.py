"""Record a scripted demonstrator or a policy. An existing file is appended to."""

import argparse
from itertools import count as count_from
from itertools import islice

from gym_demogrid.benchmarks.cli.arguments import add_options, add_recipe_options
from gym_demogrid.benchmarks.cli.recorded_policy import ready, recipe_for
from gym_demogrid.benchmarks.notation import count
from gym_demogrid.errors import whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("env", metavar="ENV")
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
    add_recipe_options(parser)
    add_options(parser, "transfer")


def run(options: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.progress import track

    from gym_demogrid.baselines.policies import find_policy
    from gym_demogrid.data.appender import Appender
    from gym_demogrid.data.collect import play_episodes
    from gym_demogrid.data.tape import Tape
    from gym_demogrid.seeding import fresh_seed

    wanted = whole_number("--episodes", options.episodes, 1, 10**9)
    seed = fresh_seed() if options.seed is None else whole_number("--seed", options.seed, 0)
    found = None if options.policy in (None, "demonstrator") else find_policy(options.policy, agent=options.agent)
    recipe = recipe_for(options, found)
    recipe.success.check_usable()
    with recipe.make() as env:
        policy, tape = ready(found, options, env, seed, options.error_rate), Tape.of(env, recipe, options.info_key)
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
