"""Signs of life while runs are under way: a bar on a terminal, a line now and then elsewhere, and a log file."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from gym_demogrid.benchmarks.launch.forecast import duration
from gym_demogrid.benchmarks.trial.meter import Meter
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.errors import printable

TICK_SECONDS, FIRST_LINE_SECONDS, LINE_SECONDS = 0.5, 5, 20
MOST_NAMED = 4


class Status(NamedTuple):
    share: float  # Of the budget.
    steps: int
    mean_return: float  # At the last point of its curve that has one.

    @classmethod
    def of(cls, meter: Meter) -> Status:
        latest = next((point.mean_return for point in reversed(meter.curve) if point.episodes), math.nan)
        return cls(min(meter.spent / (meter.budget.amount or 1), 1.0), meter.steps, latest)


class Watch:
    """A launcher sets `under_way`, which a thread then calls."""

    def __init__(self, shown: bool, log: Path | None) -> None:
        self.under_way: Callable[[], dict[Trial, Status]] = dict
        self.total = self.done = 0
        self._console, self._log = Console(stderr=True, quiet=not shown), log
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
        self._bar = Progress(
            BarColumn(20),
            TimeElapsedColumn(),
            text,
            console=self._console,
            disable=not (shown and self._console.is_terminal),
            auto_refresh=False,
            transient=True,
            expand=True,
        )
        self._task, self._started = self._bar.add_task(""), time.monotonic()
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Watch:
        self._thread.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stop.set()
        self._thread.join()
        if self._bar.live.is_started:
            with suppress(OSError):  # The terminal may have gone.
                self._bar.stop()

    def say(self, line: str, aloud: bool = True) -> None:
        line = printable(line)
        if aloud:
            with suppress(OSError):
                self._console.print(line, markup=False, highlight=False, soft_wrap=True)
        if self._log is not None:
            with (
                suppress(OSError),
                open(self._log, "a", encoding="utf-8") as file,
            ):  # A full disk must not stop the runs.
                print(time.strftime("%Y-%m-%d %H:%M:%S"), line, file=file)

    def finished(self, run: Run) -> None:
        self.done += 1
        outcome = f"return {run.mean_return:.4g}" if run.status == "ok" else f"failed: {run.error}"
        self.say(f"{run.agent} on {run.task}, seed {run.seed}: {outcome}", aloud=False)

    def _tick(self) -> None:
        next_line = FIRST_LINE_SECONDS
        while not self._stop.wait(TICK_SECONDS):
            running, elapsed = self.under_way(), time.monotonic() - self._started
            named = (_described(trial, status) for trial, status in list(running.items())[:MOST_NAMED])
            text = "; ".join([f"{self.done:,} of {self.total:,} runs done", *named])
            if not self._bar.disable:
                done = self.done + sum(status.share for status in running.values())
                with suppress(OSError):
                    self._bar.start()
                    self._bar.update(
                        self._task, total=self.total, completed=done, description=printable(text), refresh=True
                    )
            if elapsed >= next_line:
                self.say(f"After {duration(elapsed)}: {text}", aloud=self._bar.disable)
                next_line += LINE_SECONDS


def _described(trial: Trial, status: Status) -> str:
    so_far = f" {status.share:.0%}" if status.steps else ""
    latest = "" if math.isnan(status.mean_return) else f", return {status.mean_return:.3g}"
    return f"{trial.contestant.label} seed {trial.seed}{so_far}{latest}"
