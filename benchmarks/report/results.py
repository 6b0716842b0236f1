"""What a benchmark found."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gym_demogrid.benchmarks.analysis import tables
from gym_demogrid.benchmarks.analysis.answers import HELPS, HURTS
from gym_demogrid.benchmarks.analysis.effects import Effect, effects
from gym_demogrid.benchmarks.analysis.findings import Finding, findings, ranking
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.analysis.sweeps import Sweep, sweeps
from gym_demogrid.benchmarks.planning.options import AUTO
from gym_demogrid.benchmarks.planning.plan import Plan
from gym_demogrid.benchmarks.report.folder import COLUMNS, claimed, write_results
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.files import FilePath

_COLOURS = {HELPS: "green", HURTS: "red"}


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

    @cached_property
    def all_effects(self) -> list[Effect]:
        return effects(self.summaries, sequential=self.plan.options.seeds == AUTO)

    @cached_property
    def findings(self) -> list[Finding]:
        return [each for summary in self.summaries for each in findings(summary, self.all_effects, self.plan.options)]

    def effects(self) -> list[dict[str, Any]]:
        """One dict for each agent and its control, as in effects.csv."""
        return [effect.row() for effect in self.all_effects]

    def rows(self) -> list[dict[str, Any]]:
        """One dict for each run, as in results.csv."""
        return [{column: getattr(run, column) for column in COLUMNS} for run in self.runs]

    def show(self, console: Console | None = None) -> None:
        """Print the answers, and then the tables."""
        console = console or Console()
        if not console.is_terminal:
            console.width = max(console.width, 160)
        self._show_answers(console)
        for summary in self.summaries:
            console.print(Text(f"\n{summary.title}", style="bold"), Text("; ".join(tables.facts(summary))), sep="\n")
            for note in summary.notes:
                console.print(Text(f"Note: {note}.", style="yellow"), soft_wrap=True)
            for rows in filter(
                None, (tables.main_table(summary), tables.learning_table(summary), tables.value_table(summary))
            ):
                print_table(rows, console)
            if line := ranking(summary):
                console.print(Text(line))
        if any(len(runs) > 1 for summary in self.summaries for runs in summary.finished.values()):
            console.print(Text("\n[a, b] is a 95% interval. Where none can be vouched for, the seeds' range is given."))
        for sweep in self.sweeps:
            print_table(sweep.table(), console)
        if overview := tables.overview(self.summaries):
            print_table(overview, console)
        for (agent, env, error), seeds in self.failure_groups().items():
            console.print(Text(f"FAILED: {agent} on {env}, {seeds}: {error}", style="red"), soft_wrap=True)

    def _show_answers(self, console: Console) -> None:
        for summary, found in groupby(self.findings, lambda finding: finding.summary):
            console.print(Text(f"\nDo the demonstrations help on {summary.problem.name}?", style="bold"))
            for finding in found:
                word = (f"{finding.agent}: {finding.word}.", f"bold {_COLOURS.get(finding.word, '')}")
                console.print(Text.assemble("  ", word, " ", finding.headline), soft_wrap=True)
                for line in finding.details:
                    console.print(Padding(Text(line), (0, 0, 0, 4), expand=False))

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
