"""What the commands that go through the runner share."""

import argparse
import os
import time
from itertools import count as count_from
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gym_demogrid.benchmarks.cli.arguments import add_overwrite, count

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.report.results import Results


def add_runner_options(parser: argparse.ArgumentParser, usual_folder: str = "a new folder under results/") -> None:
    add = parser.add_argument
    add("--jobs", type=count, metavar="N", help="worker processes; default: one for each core")
    add("--ray", metavar="ADDRESS", help="spread the runs over a running Ray cluster instead")
    add("--out", metavar="DIR", help=f"default: {usual_folder}")
    add_overwrite(parser)
    add("--tensorboard", action="store_true", help="also write the curves as TensorBoard logs")
    add("--debug", action="store_true", help="run in this process and stop at the first error, with its traceback")


def runner_options(options: argparse.Namespace) -> dict[str, Any]:
    options.out = Path(options.out or _new_folder())
    return {name: getattr(options, name) for name in ("jobs", "ray", "out", "overwrite", "tensorboard", "debug")}


def _new_folder() -> Path:
    stamp = time.strftime(f"%Y-%m-%d-%H%M%S-{os.getpid()}")  # Two commands may start in the same second.
    folders = (Path("results", f"{stamp}-{number}" if number > 1 else stamp) for number in count_from(1))
    return next(folder for folder in folders if not folder.exists())


def conclude(results: "Results", out: Path) -> int:
    results.show()
    if results.reused:
        print(f"Reused {results.reused:,} finished runs of {results.planned:,}.")
    print(f"Report: {out / 'report.html'}\nRows:   {out / 'results.csv'}")
    if results.failures:
        print(f"Errors: {out / 'errors.txt'}")
    return 1 if results.failures else 0
