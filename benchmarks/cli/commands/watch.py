"""Play a saved policy in a window or the terminal, or write it as a GIF or an MP4."""

import argparse

from gym_demogrid.benchmarks.cli.arguments import add_options, add_policy_arguments, add_recipe_options, recipe_of
from gym_demogrid.benchmarks.notation import count
from gym_demogrid.errors import number, printable, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)
    add = parser.add_argument
    add("--env", metavar="ENV", help="default: the one that it was evaluated on")
    add("--episodes", type=count, metavar="N", help="default: 1 in a file, and otherwise 5")
    add("--seed", type=count, metavar="N", help="the first reset seed; default: that of its evaluation")
    add("--fps", type=float, metavar="N", help="default: the env's")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--out", metavar="FILE", help="a name that ends in .gif or .mp4")
    where.add_argument("--terminal", action="store_true", help="draw in the terminal, as it does with no display")
    add_recipe_options(parser)
    add_options(parser, "transfer", "overwrite")


def run(options: argparse.Namespace) -> None:
    from dataclasses import replace

    from gym_demogrid.baselines.policies import check_policy
    from gym_demogrid.baselines.saving import open_policy
    from gym_demogrid.benchmarks.cli.watching import Viewing, choose_screen
    from gym_demogrid.benchmarks.films import check_film, write_film
    from gym_demogrid.seeding import Purpose, seed_globals

    episodes = whole_number(
        "--episodes", (1 if options.out else 5) if options.episodes is None else options.episodes, 1
    )
    if options.out:
        check_film(options.out, bool(options.overwrite))
    policy = open_policy(options.policy, options.agent, **dict(options.set))[1]
    source = policy.setup.source
    known = (
        replace(source.evaluation, statistics=source.statistics, success=source.success)
        if source.evaluation and not options.env
        else source
    )
    recipe = recipe_of(options, options.env, known)
    first = Purpose.EVALUATION.first_seed(policy.setup.seed) if options.seed is None else options.seed
    seeds = range(whole_number("--seed", first, 0), first + episodes)
    with recipe.make() as plain:
        notes = check_policy(policy, plain, bool(options.transfer))
        screen = None if options.out else choose_screen(plain, options.terminal)
    for note in notes if known is source else ():
        print(printable(f"Note: the policy {note}."))
    seed_globals(policy.setup.seed)
    with recipe.make(render_mode=screen.render_mode if screen else "rgb_array") as env:
        fps = number("--fps", (env.metadata.get("render_fps") or 10) if options.fps is None else options.fps, 0.1, 1000)
        viewing = Viewing(env, recipe.success, policy, seeds)
        try:
            if screen is None:
                write_film(options.out, viewing.frames(), fps, bool(options.overwrite))
            else:
                screen.show(viewing, fps)
        finally:
            print(*viewing.outcomes, sep="\n")
    if options.out:
        print(f"Wrote {options.out}")
