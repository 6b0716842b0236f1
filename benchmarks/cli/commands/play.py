"""Record from the keyboard: DemoGrid worlds in the terminal, other envs in a window."""

import argparse
from contextlib import closing
from functools import partial
from itertools import count as count_from

from gym_demogrid.benchmarks.cli.arguments import add_recipe_options, recipe_of
from gym_demogrid.benchmarks.notation import assignment, count
from gym_demogrid.errors import DemoGridError, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("env", metavar="ENV")
    add("--out", required=True, metavar="FILE", help="an existing file is appended to")
    add("--episodes", type=count, metavar="N", help="stop after this many; default: play until you quit")
    add("--seed", type=count, metavar="N", help="the first reset seed; default: random")
    add("--whole-map", action="store_true", help="show more than the agent would see")
    add(
        "--keys",
        nargs="+",
        action="extend",
        type=assignment,
        default=[],
        metavar="KEY=ACTION",
        help="such as left=0 right=1",
    )
    add_recipe_options(parser)


def run(options: argparse.Namespace) -> None:
    from gym_demogrid.benchmarks.cli.play import terminal, window
    from gym_demogrid.benchmarks.cli.play.session import Session, key_map
    from gym_demogrid.data.tape import Tape
    from gym_demogrid.env import GridEnv
    from gym_demogrid.seeding import fresh_seed

    wanted = None if options.episodes is None else whole_number("--episodes", options.episodes, 1)
    seed = fresh_seed() if options.seed is None else whole_number("--seed", options.seed, 0)
    recipe = recipe_of(options, options.env)
    with recipe.make(render_mode="rgb_array") as env:
        keys = key_map(env, dict(options.keys))
        if isinstance(env.unwrapped, GridEnv):
            terminal.check_terminal()
            play = partial(terminal.play_in_terminal, env=env.unwrapped, whole_map=options.whole_map)
        elif "rgb_array" in env.metadata.get("render_modes", ()):
            play = partial(window.play_in_window, window=window.open_window(f"demogrid play {options.env}"))
        else:
            raise DemoGridError(f"{options.env} renders no rgb_array frames, so there is nothing to show")
        with closing(Session(env, options.out, keys, count_from(seed), wanted, Tape.of(env, recipe))) as session:
            play(session)
    print(f"Saved {session.saved} episode{'s' * (session.saved != 1)} to {options.out}")
