"""The folder that holds a benchmark's results."""

import csv
import io
import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gym_demogrid.benchmarks.analysis import effects
from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.errors import DemoGridError, require
from gym_demogrid.files import check_free, check_writable, claim, new_file, real_path

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.report.results import Results

COLUMNS = [item.name for item in fields(Run) if item.repr]
FILES = ("results.csv", "curves.csv", "effects.csv", "report.html", "errors.txt")
POLICIES, FIGURES, TENSORBOARD, RUNS = "policies", "figures", "tensorboard", "runs"
STUDY_MARK, LOCK, LOG = f"{RUNS}/lock", ".lock", "progress.log"
LOGGED = ("train_return", "mean_return", "success_rate", "mean_stage")
_OUR_FIGURE = re.compile(rf"{FIGURES}/(?:effects|sweep|values|curves|stages|arrows|visits|returns)-\d+\.svg")


def _written_before(folder: Path) -> set[Path]:
    """The errors, policies and figures that the folder's own results.csv and report name. No other file is ours."""
    names: set[str] = set()
    with (
        suppress(OSError, ValueError, KeyError, csv.Error),
        open(folder / "results.csv", encoding="utf-8", newline="") as file,
    ):
        for row in csv.DictReader(file):
            env, agent, condition = (_uncell(row.get(column) or "") for column in ("env", "agent", "condition"))
            run = Run(env, agent, int(row["seed"]), condition=condition)
            names.add(f"{POLICIES}/{_run_name(run)}.policy" if row["status"] == "ok" else "errors.txt")
    with suppress(OSError, ValueError):
        names.update(_OUR_FIGURE.findall((folder / "report.html").read_text(encoding="utf-8")))
    return {folder / name for name in names}


@contextmanager
def claimed(folder: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[None]:
    """Refuse now, before any training, a folder that the results could not be saved in. Then keep others out."""
    check_writable(folder)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    if (lock := claim(folder / LOCK)) is None:
        raise DemoGridError(f"another study or benchmark is running in {folder}")
    with lock:
        try:
            figures = [path for path in folder.glob(f"{FIGURES}/*") if _OUR_FIGURE.fullmatch(f"{FIGURES}/{path.name}")]
            for path in [folder / name for name in (*FILES, POLICIES, STUDY_MARK)] + figures:
                check_free(path, overwrite)
            _check_inputs_survive(folder, inputs)
            yield
        finally:
            with suppress(OSError):  # Folders that have been written in stay.
                (folder / LOCK).unlink()
                for path in made:
                    path.rmdir()


def _check_inputs_survive(folder: Path, inputs: Iterable[Path]) -> None:
    inside = [path for path in inputs if real_path(path).is_relative_to(real_path(folder))]
    replaced = {*map(real_path, [*_written_before(folder), *(folder / name for name in FILES)])} if inside else set()
    for path in inside:
        if real_path(path) in replaced:
            raise DemoGridError(
                f"{path} is an input, and new results in {folder} would replace it. Choose another folder"
            )


def write_results(results: Results, folder: Path, tensorboard: bool) -> None:
    """The rows go first, so that nothing after them can cost them."""

    def write(name: str | Path, content: str | bytes) -> None:
        with new_file(folder / name, overwrite=True, durable=isinstance(content, str)) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    runs, before = results.runs, _written_before(folder)
    write("results.csv", _csv(COLUMNS, (row.values() for row in results.rows())))
    points = (
        (run.env, run.agent, run.seed, *point[:-1], run.condition, point.episodes)
        for run in runs
        for point in run.curve
    )
    write("curves.csv", _csv(["env", "agent", "seed", *CurvePoint._fields[:-1], "condition", "episodes"], points))
    for stale in before:
        stale.unlink(missing_ok=True)
    if results.failures:
        write("errors.txt", "\n".join(f"{r.agent} on {r.task}, seed {r.seed}\n{r.traceback}" for r in results.failures))
    for run in runs:
        if run.policy is not None:
            write(Path(POLICIES, f"{_run_name(run)}.policy"), run.policy)
    write("effects.csv", _csv(list(effects.COLUMNS), (row.values() for row in results.effects())))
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


def _uncell(text: str) -> str:
    return text[1:] if _cell(text[1:]) == text else text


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
