"""Check that the hard tasks are sparse, varied, solvable, long, fair, and free of short cuts."""

import argparse

from gym_demogrid.benchmarks.cli.arguments import add_recipe_options, recipe_of
from gym_demogrid.benchmarks.notation import count
from gym_demogrid.registration import TASK_IDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--env", nargs="+", action="extend", metavar="ENV", help="default: the eight and the Gauntlet")
    parser.add_argument(
        "--count", type=count, default=10_000, metavar="N", help="levels to solve; default: 10,000, the full count"
    )
    add_recipe_options(parser)


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.tasks.gates import check_gates

    failures = 0
    for env_id in options.env or TASK_IDS:
        gates = check_gates(recipe_of(options, env_id), options.count)
        print(
            env_id,
            *(f"  {'pass' if g.passed else 'FAIL'}  {g.name:13} {g.figure}" for g in gates),
            sep="\n",
            flush=True,
        )
        failures += sum(not gate.passed for gate in gates)
    print(f"Gates that fail: {failures}" if failures else "Every gate holds.")
    return 1 if failures else 0
