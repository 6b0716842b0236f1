"""Time this package beside its peers, in one run. Use a quiet machine."""

import argparse
import os
from importlib import import_module

from gym_demogrid.errors import one_of

# Name: the function in benchmarks/speed that measures it.
SUITES = {
    "env": "envs:grid",
    "tabular": "learners:tabular",
    "dqn": "learners:dqn",
    "mixing": "mixing:mixing",
    "tasks": "envs:tasks",
    "batch": "envs:batches",
    "startup": "envs:startup",
    "recording": "recording:recording",
    "scaling": "recording:scaling",
    "large": "large:large",
    "replay": "replay:prioritized",
    "ppo": "learners:ppo",
    "td3": "td3:updates",
    "overhead": "runner:overhead",
    "jobs": "runner:jobs",
    "reports": "runner:reports",
    "functions": "interfaces:functions",
    "commands": "interfaces:commands",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: all of {', '.join(SUITES)}")
    parser.add_argument("--quick", action="store_true", help="a twentieth of the work, for rough figures")


def run(options: argparse.Namespace) -> None:
    from gym_demogrid.benchmarks.launch.processes import ONE_THREAD
    from gym_demogrid.errors import MissingExtraError

    suites = [one_of("suite", name, SUITES) for name in options.suites or SUITES]
    os.environ.update(ONE_THREAD)
    for name in suites:
        module, _, function = SUITES[name].partition(":")
        print(name, flush=True)
        try:
            for row in vars(import_module(f"gym_demogrid.benchmarks.speed.{module}"))[function](
                0.05 if options.quick else 1.0
            ):
                print(f"  {row}", flush=True)
        except MissingExtraError as error:
            print(f"  not measured: {error}")
