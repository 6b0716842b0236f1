"""What the commands that go through the runner share."""

import argparse
import os
import shlex
import time
from itertools import count as count_from
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gym_demogrid.benchmarks.cli.arguments import given_options
from gym_demogrid.benchmarks.planning.options import Use

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.report.results import Results

_OUT = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
_OUT.add_argument("--out")


def runner_options(arguments: argparse.Namespace, use: Use) -> dict[str, Any]:
    # A study continues in its folder. Any other command that advice builds on needs a new one.
    words = arguments.words if use is Use.STUDY else _OUT.parse_known_args(arguments.words)[1]
    return {"out": _new_folder(), "command": shlex.join(["demogrid", *words]), **given_options(arguments, use)}


def _new_folder() -> Path:
    stamp = time.strftime(f"%Y-%m-%d-%H%M%S-{os.getpid()}")  # Two commands may start in the same second.
    folders = (Path("results", f"{stamp}-{number}" if number > 1 else stamp) for number in count_from(1))
    return next(folder for folder in folders if not folder.exists())


def conclude(results: Results) -> int:
    out = Path(str(results.plan.options.out))
    results.show()
    if results.reused:
        print(f"Reused {results.reused:,} finished runs of {results.planned:,}.")
    print(f"Report:  {out / 'report.html'}\nRows:    {out / 'results.csv'}")
    if results.effects():
        print(f"Effects: {out / 'effects.csv'}")
    if results.failures:
        print(f"Errors:  {out / 'errors.txt'}")
    return 1 if results.failures else 0
