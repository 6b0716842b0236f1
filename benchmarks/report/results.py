"""What a benchmark found."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gym_demogrid.benchmarks.analysis import tables
from gym_demogrid.benchmarks.analysis.findings import findings, ranking
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.analysis.sweeps import Sweep, sweeps
from gym_demogrid.benchmarks.planning.plan import Plan
from gym_demogrid.benchmarks.report.folder import COLUMNS, claimed, write_results
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.files import FilePath


@dataclass
class Results:
    runs: list[Run]
    plan: Plan
    reused: int = 0  # Of the runs, how many an earlier command had finished.

    @property
    def planned(self) -> int:
        """More than len(runs) after an interrupt."""
        return len(self.plan.trials)

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.status != "ok"]

    @cached_property
    def summaries(self) -> list[Summary]:
        found = {problem.name: Summary(problem, {}, []) for problem in self.plan.problems}
        for trial in {(trial.problem, id(trial.contestant)): trial for trial in self.plan.trials}.values():
            found[trial.problem.name].trials[trial.contestant.label] = trial
        for run in self.runs:
            found[run.task].all_runs.append(run)
        return [summary for summary in found.values() if summary.all_runs]

    @cached_property
    def sweeps(self) -> list[Sweep]:
        return list(sweeps(self.summaries))

    def rows(self) -> list[dict[str, Any]]:
        """One dict for each run, as in results.csv."""
        return [{column: getattr(run, column) for column in COLUMNS} for run in self.runs]

    def show(self, console: Console | None = None) -> None:
        """Print the tables."""
        console = console or Console()
        if not console.is_terminal:
            console.width = max(console.width, 160)
        for summary in self.summaries:
            console.print(Text(f"\n{summary.title}", style="bold"), Text("; ".join(tables.facts(summary))), sep="\n")
            for note in summary.notes:
                console.print(Text(f"Note: {note}.", style="yellow"), soft_wrap=True)
            for rows in filter(
                None, (tables.main_table(summary), tables.learning_table(summary), tables.value_table(summary))
            ):
                print_table(rows, console)
            verdicts = (f"{f.agent}: {f.verdict.kind}. {' '.join([f.text, *f.advice])}" for f in findings(summary))
            for line in filter(None, (ranking(summary), *verdicts)):
                console.print(Text(line))
        for sweep in self.sweeps:
            print_table(sweep.table(), console)
        if overview := tables.overview(self.summaries):
            print_table(overview, console)
        for (agent, env, error), seeds in self.failure_groups().items():
            console.print(Text(f"FAILED: {agent} on {env}, {seeds}: {error}", style="red"), soft_wrap=True)

    def failure_groups(self) -> dict[tuple[str, str, str], str]:
        """The seeds of the runs that failed in the same way."""
        groups: dict[tuple[str, str, str], list[str]] = {}
        for run in self.failures:
            groups.setdefault((run.agent, run.task, run.error), []).append(str(run.seed))
        return {cause: f"seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}" for cause, seeds in groups.items()}

    def save(self, folder: FilePath, *, overwrite: bool = False, tensorboard: bool = False) -> None:
        with claimed(path := Path(folder).expanduser(), overwrite, self.plan.inputs()):
            write_results(self, path, tensorboard)


def print_table(rows: list[list[str]], console: Console | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(rows[0]):
        longest = max((len(row[at]) for row in rows[1:]), default=0)
        table.add_column(Text(heading), justify="right" if at else "left", min_width=min(longest, 30), overflow="fold")
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    (console or Console()).print(table)
