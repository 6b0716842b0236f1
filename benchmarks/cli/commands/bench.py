"""Compare agents. With no arguments, the quick comparison on DemoGrid-v0."""

import argparse

from gym_demogrid.benchmarks.cli.arguments import add_options
from gym_demogrid.benchmarks.cli.running import conclude, runner_options
from gym_demogrid.benchmarks.planning.options import Use, names_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, *names_for(Use.BENCH))


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.api import bench

    return conclude(bench(**runner_options(options, Use.BENCH)))
