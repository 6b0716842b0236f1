"""Carrying out a plan, and keeping what has finished however that ends."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path

import loky
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from gym_demogrid.benchmarks.launch.cluster import run_on_ray
from gym_demogrid.benchmarks.launch.processes import run_in_processes
from gym_demogrid.benchmarks.launch.store import RunStore
from gym_demogrid.benchmarks.planning.options import MAX_JOBS, Options
from gym_demogrid.benchmarks.planning.plan import Plan
from gym_demogrid.benchmarks.report.folder import STUDY_MARK, claimed, write_results
from gym_demogrid.benchmarks.report.results import Results
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.errors import require
from gym_demogrid.interrupts import stops_as_interrupts


def carry_out(plan: Plan, resumable: bool = False) -> Results:
    options = plan.options
    out = None if options.out is None else Path(options.out).expanduser()
    if options.tensorboard:
        require("tensorboard", "tensorboard")
    with stops_as_interrupts(), ExitStack() as cleanup:
        store = None
        if out is not None:
            continues = resumable and (out / STUDY_MARK).exists()
            cleanup.enter_context(claimed(out, options.overwrite or continues, plan.inputs()))
            store = RunStore(out, plan.trials, options.overwrite) if resumable else None
        finished = dict(store.finished() if store else ())
        reused = len(finished)
        waiting = {
            trial: store.progress_file(trial) if store else None for trial in plan.trials if trial not in finished
        }
        try:
            with _progress_bar(options.progress) as bar, closing(_run_all(waiting, options)) as runs:
                for trial, run in bar.track(runs, total=len(plan.trials), completed=reused, description="Runs"):
                    finished[trial] = run
                    if store:
                        store.add(trial, run)
        finally:
            results = Results([finished[trial] for trial in plan.trials if trial in finished], plan, reused)
            if out is not None and finished:
                if store is None:  # The folder is no longer a study's.
                    (out / STUDY_MARK).unlink(missing_ok=True)
                write_results(results, out, options.tensorboard)
    return results


def _run_all(waiting: dict[Trial, Path | None], options: Options) -> Generator[tuple[Trial, Run], None, None]:
    if options.debug or not waiting:
        yield from ((trial, trial.run(path, reraise=True)) for trial, path in waiting.items())
        return
    if options.ray is None:
        running = run_in_processes(waiting, options.jobs or min(loky.cpu_count(), MAX_JOBS))
    else:
        running = run_on_ray(list(waiting), options.ray)
    with closing(running):
        for trial, outcome in running:
            if isinstance(outcome, BaseException):
                died = isinstance(outcome, loky.BrokenProcessPool)
                cause = (
                    "its process died, perhaps for lack of memory" if died else f"{type(outcome).__name__}: {outcome}"
                )
                outcome = trial.record(status="failed", error=cause, traceback=str(outcome))
            yield trial, outcome


def _progress_bar(shown: bool) -> Progress:
    text, bar, *_ = Progress.get_default_columns()
    return Progress(
        text,
        bar,
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        disable=not shown,
        refresh_per_second=2,
    )
