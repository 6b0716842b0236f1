"""Clone demonstrations into a saved policy, with no env. To evaluate a clone in its env, use bench."""

import argparse

from gym_demogrid.benchmarks.cli.arguments import add_options, add_reading_options, add_recipe_options, read_demos
from gym_demogrid.benchmarks.notation import assignment, count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("demos", metavar="FILE|minari:ID")
    add("out", metavar="OUT.policy")
    add("--seed", type=count, default=0, metavar="N")
    add("--set", nargs="+", action="extend", default=[], type=assignment, metavar="NAME=VALUE", help="settings of bc")
    add("--env", metavar="ENV", help="the env that a table is from, if there is one")
    add_reading_options(parser)
    add_recipe_options(parser)
    add_options(parser, "overwrite")


def run(options: argparse.Namespace) -> None:
    from gym_demogrid.baselines import clone, save_policy
    from gym_demogrid.errors import DemoGridError
    from gym_demogrid.files import check_target, same_file

    if same_file(options.demos, options.out):
        raise DemoGridError(f"{options.out} is the demonstrations themselves")
    check_target(options.out, bool(options.overwrite))
    policy = clone(read_demos([options.demos], options), options.seed, **dict(options.set))
    save_policy(options.out, policy, "bc", dict(options.set), overwrite=bool(options.overwrite))
    print(f"Wrote {options.out}, after {policy.chosen['updates']:,} updates.", policy.held_out_error or "")
