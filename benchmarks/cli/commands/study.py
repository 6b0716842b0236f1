"""Run a saved experiment. After an interruption, the same command continues it."""

import argparse
from pathlib import Path

from gym_demogrid.benchmarks.cli.arguments import MANY, count, seeds
from gym_demogrid.benchmarks.cli.running import add_runner_options, conclude, runner_options
from gym_demogrid.benchmarks.planning.shipped import shipped_studies


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="NAME|FILE.toml", help=f"your own file, or one of: {', '.join(shipped_studies())}")
    add("--env", **MANY, metavar="ID", help="in place of the study's envs")
    add("--agent", **MANY, metavar="LABEL", help="only these of the study's agents")
    add("--seeds", type=seeds, metavar="N|A-B", help="in place of the study's seeds")
    add("--steps", type=count, metavar="N", help="in place of the study's budgets")
    add_runner_options(parser, "results/NAME")


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.api import study

    options.out = options.out or Path("results", Path(options.study).stem)
    changes = {"envs": options.env, "agents": options.agent, "seeds": options.seeds, "steps": options.steps}
    return conclude(study(options.study, **changes, **runner_options(options)), options.out)
