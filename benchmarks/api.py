"""The one runner: every agent, on every env, with every seed."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import loky
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from gym_demogrid.benchmarks.launch.cluster import run_on_ray
from gym_demogrid.benchmarks.launch.processes import run_jobs
from gym_demogrid.benchmarks.launch.store import RunStore
from gym_demogrid.benchmarks.planning.plan import Design, Job, Plan, make_plan
from gym_demogrid.benchmarks.planning.study_file import find_study, narrowed, read_study
from gym_demogrid.benchmarks.report.folder import STUDY_LOCK, check_folder
from gym_demogrid.benchmarks.report.results import Results
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.data.demos import Demos
from gym_demogrid.errors import DemoGridError, require, whole_number
from gym_demogrid.files import FilePath

QUICK_AGENTS = ("frozen", "q", "q-demo-init", "bc", "dqn", "dqn-demos")
MAX_JOBS = 256


@dataclass(frozen=True)
class Options:
    """How to carry runs out. `bench`, `study` and `compare` take these as keywords.

    Args:
        jobs: Worker processes; by default one for each core.
        ray: The address of a running Ray cluster, to use in place of those processes.
        out: A folder for results.csv, report.html and the policies. It is also written after Ctrl-C.
        tensorboard: Also write the curves there as TensorBoard logs.
        debug: Run in this process and raise the first error, for a debugger.
    """

    jobs: int | None = None
    ray: str | None = None
    out: FilePath | None = None
    overwrite: bool = False
    tensorboard: bool = False
    progress: bool = True
    debug: bool = False


def bench(
    envs: str | Sequence[str] | None = None,
    agents: Any = QUICK_AGENTS,
    seeds: int | Iterable[int] = 5,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    demos: Demos | FilePath | None = None,
    demo_episodes: int | None = None,
    error_rate: float | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    eval_episodes: int | None = None,
    stop_at: float | None = None,
    **options: Any,
) -> Results:
    """Train and evaluate each agent on each env with each seed. See docs/benchmarks.md.

    Args:
        envs: Env ids, or "hard-eight" for all eight. By default, the env that `demos` are from, or else DemoGrid-v0.
        agents: Names, or classes of your own. "LABEL=NAME" enters an agent under another label.
        seeds: How many, counting from 0, or the seeds themselves.
        steps, episodes: The training budget of each run; give at most one.
        demos: Recorded demonstrations. Without them, a DemoGrid env's demonstrator records
            `demo_episodes` for each seed, at `error_rate`.
        settings: Overrides, by agent label.
        stop_at: End a run at the first checkpoint with this success rate.
        options: `jobs`, `ray`, `out`, `overwrite`, `tensorboard`, `progress` and `debug`; see `Options`.
    """
    design = Design(
        envs=envs,
        agents=agents,
        seeds=seeds,
        steps=steps,
        episodes=episodes,
        demos=demos,
        demo_episodes=demo_episodes,
        error_rate=error_rate,
        env_kwargs=env_kwargs or {},
        settings=settings or {},
        eval_episodes=eval_episodes,
        stop_at=stop_at,
    )
    return carry_out(design, Options(**options))


def study(
    name: FilePath,
    *,
    envs: Sequence[str] | None = None,
    agents: Sequence[str] | None = None,
    seeds: int | Iterable[int] | None = None,
    steps: int | None = None,
    **options: Any,
) -> Results:
    """Run a shipped study, or a TOML file. With `out`, the same call continues it. See docs/studies.md.

    `envs`, `seeds` and `steps` replace the study's own, and `agents` picks some of its labels.
    """
    design = narrowed(read_study(find_study(name)), envs, agents, seeds, steps)
    return carry_out(design, Options(**options), resumable=True)


def compare(
    envs: str | Sequence[str],
    policies: Any,
    seeds: int | Iterable[int] = 100,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    error_rate: float | None = None,
    axes: Mapping[str, int] | None = None,
    **options: Any,
) -> Results:
    """Play each fixed policy for one episode from each reset seed.

    Args:
        policies: Functions of an observation, or names: "random", "demonstrator", "feedback",
            "module:function" or a saved policy's path, each with an optional "LABEL=" in front.
        error_rate: The demonstrator's; 0 by default.
        axes: The two numbers of a Box observation to draw visits on, as {name: place}.
    """
    if not policies:
        raise DemoGridError("name at least one policy")
    design = Design(envs, (), policies, seeds, env_kwargs=env_kwargs or {}, error_rate=error_rate, axes=axes)
    return carry_out(replace(design, title="Fixed policies on the same seeds"), Options(**options))


def carry_out(design: Design, options: Options, resumable: bool = False) -> Results:
    out = None if options.out is None else Path(options.out).expanduser()
    if options.tensorboard:
        require("tensorboard", "tensorboard")
    if out is not None and not resumable:
        check_folder(out, options.overwrite)
    workers = whole_number("jobs", loky.cpu_count() if options.jobs is None else options.jobs, 1, MAX_JOBS)
    plan = make_plan(design)
    with ExitStack() as cleanup:
        store = cleanup.enter_context(RunStore.opened(out, plan, options.overwrite)) if out and resumable else None
        finished = dict(store.finished() if store else ())
        reused, jobs = len(finished), plan.jobs()
        waiting = {job: store.progress_file(job) if store else None for job in jobs if job not in finished}
        try:
            with _progress_bar(options.progress) as bar, closing(_execute_all(plan, waiting, workers, options)) as runs:
                for job, run in bar.track(runs, total=len(jobs), completed=reused, description="Runs"):
                    finished[job] = run
                    if store:
                        store.add(job, run)
        finally:
            results = Results([finished[job] for job in jobs if job in finished], plan, reused)
            if out is not None and finished:
                if store is None:  # The folder is no longer a study's.
                    (out / STUDY_LOCK).unlink(missing_ok=True)
                results.save(out, overwrite=options.overwrite or store is not None, tensorboard=options.tensorboard)
    return results


def _execute(plan: Plan, task: tuple[Job, Path | None]) -> Run:
    return plan.execute(*task)


def _execute_all(
    plan: Plan, waiting: dict[Job, Path | None], workers: int, options: Options
) -> Generator[tuple[Job, Run], None, None]:
    if options.debug or not waiting:
        yield from ((job, plan.execute(job, path, reraise=True)) for job, path in waiting.items())
        return
    on_ray = options.ray is not None
    running = (
        run_on_ray(plan, waiting, str(options.ray)) if on_ray else run_jobs(_execute, plan, waiting.items(), workers)
    )
    with closing(running):
        for task, outcome in running:
            job: Any = task if on_ray else task[0]
            if isinstance(outcome, BaseException):
                died = isinstance(outcome, loky.BrokenProcessPool)
                cause = (
                    "its process died, perhaps for lack of memory" if died else f"{type(outcome).__name__}: {outcome}"
                )
                entry = plan.entries[job.entry]
                outcome = Run.failed(entry.problem, entry.contestant, job.seed, cause, str(outcome))
            yield job, outcome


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
