"""Write a saved policy as ONNX or as an SB3 zip, which run without this package."""

import argparse

from gym_demogrid.benchmarks.cli.arguments import add_options, add_policy_arguments
from gym_demogrid.errors import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)
    parser.add_argument("out", metavar="OUT", help="a name that ends in .onnx or .zip")
    add_options(parser, "overwrite")


def run(options: argparse.Namespace) -> None:
    from gym_demogrid.baselines import export_policy

    given = dict(options.set)
    lines = export_policy(options.policy, options.out, options.agent, overwrite=bool(options.overwrite), **given)
    print(f"Wrote {options.out}", *map(printable, lines), sep="\n")
