"""What a benchmark found, and the files that hold it."""

import csv
import io
import json
import math
import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gym_demogrid.benchmarks.meter import Checkpoint
from gym_demogrid.benchmarks.problem import Problem
from gym_demogrid.benchmarks.run import Run
from gym_demogrid.benchmarks.summary import Summary
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import FilePath, check_free, new_file

COLUMNS = [item.name for item in fields(Run) if item.repr]
FILES = ("results.csv", "curves.csv", "report.html", "errors.txt")
POLICIES = "policies"


def check_folder(folder: FilePath, overwrite: bool) -> None:
    """Refuse now, before any training, a folder that the results could not be saved in."""
    path = Path(folder).expanduser()
    for name in (*FILES, POLICIES):
        check_free(path / name, overwrite)
    existing = next(parent for parent in (path, *path.absolute().parents) if parent.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise DemoGridError(f"cannot write results in {folder}: {existing} is not a writable folder")


@dataclass
class Results:
    runs: list[Run]
    problems: list[Problem]
    planned: int  # More than len(runs) after an interrupt.

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.status != "ok"]

    @cached_property
    def summaries(self) -> list[Summary]:
        groups = ([run for run in self.runs if run.env == problem.spec.id] for problem in self.problems)
        return [Summary(problem, runs) for problem, runs in zip(self.problems, groups, strict=True) if runs]

    def overview(self) -> list[list[str]]:
        """With several envs, each agent's median over seeds on each: success, or else return."""
        if len(self.summaries) < 2:
            return []
        agents = list(dict.fromkeys(run.agent for run in self.runs))
        rows = ([summary.problem.spec.id, *map(summary.median_score, agents)] for summary in self.summaries)
        return [["Median over seeds", *agents], *rows]

    def rows(self) -> list[dict[str, Any]]:
        """One dict for each run, as in results.csv."""
        return [{column: getattr(run, column) for column in COLUMNS} for run in self.runs]

    def show(self, console: Console | None = None) -> None:
        """Print the tables."""
        console = console or Console()
        if not console.is_terminal:
            console.width = max(console.width, 160)
        for summary in self.summaries:
            console.print(Text(f"\n{summary.problem.source}", style="bold"), Text("; ".join(summary.facts)), sep="\n")
            for rows in filter(None, (summary.main_table(), summary.learning_table())):
                print_table(rows, console)
        if overview := self.overview():
            print_table(overview, console)
        for (agent, env, error), seeds in self.failure_groups().items():
            console.print(Text(f"FAILED: {agent} on {env}, {seeds}: {error}", style="red"), soft_wrap=True)

    def failure_groups(self) -> dict[tuple[str, str, str], str]:
        """The seeds of the runs that failed in the same way."""
        groups: dict[tuple[str, str, str], list[str]] = {}
        for run in self.failures:
            groups.setdefault((run.agent, run.env, run.error), []).append(str(run.seed))
        return {cause: f"seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}" for cause, seeds in groups.items()}

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        from gym_demogrid.benchmarks.report import render_report  # Matplotlib is slow to import.

        check_folder(folder, overwrite)
        path = Path(folder).expanduser()

        def write(name: str | Path, content: str | bytes) -> None:
            with new_file(path / name, overwrite, durable=isinstance(content, str)) as file:
                file.write(content.encode() if isinstance(content, str) else content)

        write("results.csv", _csv(COLUMNS, (row.values() for row in self.rows())))
        points = ((run.env, run.agent, run.seed, *point) for run in self.runs for point in run.curve)
        write("curves.csv", _csv(["env", "agent", "seed", *Checkpoint._fields], points))
        for stale in (path / "errors.txt", *path.glob(f"{POLICIES}/*/*.policy")):
            stale.unlink(missing_ok=True)
        if self.failures:
            write("errors.txt", "\n".join(f"{r.agent} on {r.env}, seed {r.seed}\n{r.traceback}" for r in self.failures))
        for run in self.runs:
            if run.policy is not None:
                write(Path(POLICIES, _file_name(run.env), f"{_file_name(run.agent)}-{run.seed}.policy"), run.policy)
        write("report.html", render_report(self))


def print_table(rows: list[list[str]], console: Console | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(rows[0]):
        longest = max((len(row[at]) for row in rows[1:]), default=0)
        table.add_column(Text(heading), justify="right" if at else "left", min_width=min(longest, 30), overflow="fold")
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    (console or Console()).print(table)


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
