"""Carrying out a plan, and keeping what has finished however that ends."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import loky

from gym_demogrid.benchmarks.analysis.answers import LOOKS, next_look
from gym_demogrid.benchmarks.launch.cluster import run_on_ray
from gym_demogrid.benchmarks.launch.forecast import forecast
from gym_demogrid.benchmarks.launch.processes import run_in_processes
from gym_demogrid.benchmarks.launch.progress import Status, Watch
from gym_demogrid.benchmarks.launch.store import RunStore
from gym_demogrid.benchmarks.planning.options import AUTO, MAX_JOBS, Options
from gym_demogrid.benchmarks.planning.plan import Plan
from gym_demogrid.benchmarks.report.folder import LOG, STUDY_MARK, claimed, write_results
from gym_demogrid.benchmarks.report.results import Results
from gym_demogrid.benchmarks.trial.meter import Meter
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
        kept, finished, wanted = dict(store.finished() if store else ()), dict[Trial, Run](), set[Trial]()
        workers = None if options.ray else 1 if options.debug else options.jobs or min(loky.cpu_count(), MAX_JOBS)

        def results() -> Results:
            asked = replace(plan, trials=[trial for trial in plan.trials if trial in wanted])
            runs = [finished[trial] for trial in asked.trials if trial in finished]
            return Results(runs, asked, reused=len(kept.keys() & finished.keys()))

        try:
            with Watch(options.progress, out and out / LOG) as watch:
                for trials in _rounds(plan, results):
                    wanted.update(trials)
                    finished |= {trial: kept[trial] for trial in trials if trial in kept}
                    waiting = {t: store.progress_file(t) if store else None for t in trials if t not in finished}
                    watch.total, watch.done = len(wanted), len(finished)
                    if waiting and (options.progress or out):
                        for line in forecast(list(waiting), workers, may_grow=options.seeds == AUTO):
                            watch.say(line)
                    with closing(_run_all(waiting, options, workers, watch)) as runs:
                        for trial, run in runs:
                            finished[trial] = run
                            if store:
                                store.add(trial, run)
                            watch.finished(run)
        finally:
            found = results()
            if out is not None and finished:
                if store is None:  # The folder is no longer a study's.
                    (out / STUDY_MARK).unlink(missing_ok=True)
                write_results(found, out, options.tensorboard)
    return found


def _rounds(plan: Plan, results: Callable[[], Results]) -> Iterator[list[Trial]]:
    """All the trials at once or, under "auto", those that the answers so far call for."""
    if plan.options.seeds != AUTO:
        yield plan.trials
        return
    given: set[Trial] = set()
    trials = [trial for trial in plan.trials if trial.seed < LOOKS[0]]
    while trials:
        given.update(trials)
        yield trials
        seeds: dict[tuple[str, str], int] = {}
        for effect in results().all_effects:
            for label in (effect.agent, effect.control):
                key = effect.summary.problem.name, label
                seeds[key] = max(seeds.get(key, 0), next_look(effect.final, effect.seeds) or 0)
        trials = [
            t for t in plan.trials if t not in given and t.seed < seeds.get((t.problem.name, t.contestant.label), 0)
        ]


def _run_all(
    waiting: dict[Trial, Path | None], options: Options, workers: int | None, watch: Watch
) -> Generator[tuple[Trial, Run]]:
    if options.debug or not waiting:
        meters: dict[Trial, Meter] = {}
        watch.under_way = lambda: {trial: Status.of(meter) for trial, meter in list(meters.items())}
        for trial, path in waiting.items():
            run = trial.run(path, reraise=True, started=partial(meters.__setitem__, trial))
            meters.clear()
            yield trial, run
        return
    running = run_in_processes(waiting, workers, watch) if workers else run_on_ray(list(waiting), str(options.ray))
    with closing(running):
        for trial, outcome in running:
            if isinstance(outcome, BaseException):
                died = isinstance(outcome, loky.BrokenProcessPool)
                cause = (
                    "its process died, perhaps for lack of memory" if died else f"{type(outcome).__name__}: {outcome}"
                )
                outcome = trial.record(status="failed", error=cause, traceback=str(outcome))
            yield trial, outcome
