"""The folder that holds a benchmark's results."""

import csv
import io
import json
import math
import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.errors import DemoGridError, require
from gym_demogrid.files import FilePath, check_free, new_file

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.report.results import Results

COLUMNS = [item.name for item in fields(Run) if item.repr]
FILES = ("results.csv", "curves.csv", "report.html", "errors.txt")
POLICIES, FIGURES, TENSORBOARD, RUNS = "policies", "figures", "tensorboard", "runs"
STUDY_LOCK = f"{RUNS}/lock"  # Also marks the folder as a study's.
LOGGED = ("train_return", "mean_return", "success_rate", "mean_stage")
_OUR_FIGURE = re.compile(r"(sweep|values|curves|stages|arrows|visits|returns)-\d+\.svg")


def _figures_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob(f"{FIGURES}/*.svg") if _OUR_FIGURE.fullmatch(path.name)]


def check_folder(folder: FilePath, overwrite: bool) -> None:
    """Refuse now, before any training, a folder that the results could not be saved in."""
    path = Path(folder).expanduser()
    for file in [path / name for name in (*FILES, POLICIES, STUDY_LOCK)] + _figures_in(path):
        check_free(file, overwrite)
    existing = next(parent for parent in (path, *path.absolute().parents) if parent.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise DemoGridError(f"cannot write results in {folder}: {existing} is not a writable folder")


def write_results(results: "Results", folder: Path, tensorboard: bool) -> None:
    """The rows go first, so that nothing after them can cost them."""

    def write(name: str | Path, content: str | bytes) -> None:
        with new_file(folder / name, overwrite=True, durable=isinstance(content, str)) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    runs = results.runs
    write("results.csv", _csv(COLUMNS, (row.values() for row in results.rows())))
    points = ((run.env, run.agent, run.seed, *point, run.condition) for run in runs for point in run.curve)
    write("curves.csv", _csv(["env", "agent", "seed", *CurvePoint._fields, "condition"], points))
    for stale in (folder / "errors.txt", *folder.glob(f"{POLICIES}/*/*.policy"), *_figures_in(folder)):
        stale.unlink(missing_ok=True)
    if results.failures:
        write("errors.txt", "\n".join(f"{r.agent} on {r.task}, seed {r.seed}\n{r.traceback}" for r in results.failures))
    for run in runs:
        if run.policy is not None:
            write(Path(POLICIES, f"{_run_name(run)}.policy"), run.policy)
    if tensorboard:
        _write_tensorboard(runs, folder / TENSORBOARD)

    from gym_demogrid.benchmarks.report.page import render_report  # Matplotlib is slow to import.

    report = render_report(results)
    for name, svg in report.figures.items():
        write(Path(FIGURES, f"{name}.svg"), svg)
    write("report.html", report.html)


def _write_tensorboard(runs: list[Run], folder: Path) -> None:
    for run in filter(lambda run: run.curve, runs):
        for stale in (folder / _run_name(run)).glob("events.out.tfevents.*"):
            stale.unlink()
        writer = require("tensorboard.summary", "tensorboard").Writer(str(folder / _run_name(run)))
        for point in run.curve:
            for column in LOGGED:
                if not math.isnan(value := getattr(point, column)):
                    writer.add_scalar(column, value, point.env_steps)
        writer.close()


def _run_name(run: Run) -> str:
    return f"{_file_name(run.task)}/{_file_name(run.agent)}-{run.seed}"


def _file_name(label: str) -> str:
    """A label as a file name that is safe everywhere, and that no other label gets."""
    safe = re.sub(r"[^\w-]", "_", label)[:100]
    return safe if safe == label else f"{safe}_{zlib.crc32(label.encode()):08x}"


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return ""
    if isinstance(value, dict):
        return json.dumps(value)
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _csv(heading: list[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([heading, *(map(_cell, row) for row in rows)])
    return text.getvalue()
