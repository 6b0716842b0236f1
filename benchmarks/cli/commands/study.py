"""Run a saved experiment. After an interruption, the same command continues it."""

import argparse
from pathlib import Path

from gym_demogrid.benchmarks.cli.arguments import add_options
from gym_demogrid.benchmarks.cli.running import conclude, runner_options
from gym_demogrid.benchmarks.planning.options import Use, names_for
from gym_demogrid.benchmarks.planning.shipped import shipped_studies


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "study", metavar="NAME|FILE.toml", help=f"your own file, or one of: {', '.join(shipped_studies())}"
    )
    add_options(parser, *names_for(Use.STUDY))
    parser.epilog = "An option replaces the study's own."


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.api import study

    options.out = options.out or Path("results", Path(options.study).stem)
    return conclude(study(options.study, **runner_options(options, Use.STUDY)))
