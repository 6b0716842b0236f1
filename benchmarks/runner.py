"""The one runner: every agent, on every env, with every seed."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import loky
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from gym_demogrid.baselines.registry import find_agent
from gym_demogrid.benchmarks.problem import Problem
from gym_demogrid.benchmarks.results import Results, check_folder
from gym_demogrid.benchmarks.run import Contestant, Run, execute
from gym_demogrid.benchmarks.workers import run_jobs
from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.errors import DemoGridError, one_of, probability, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.registration import TASK_IDS

QUICK_AGENTS = ("frozen", "q", "q-demo-init", "bc", "dqn", "dqn-demos")
MAX_RUNS = 100_000
MAX_JOBS = 256

Job = tuple[int, int, int]  # A problem's place, a contestant's place, and a seed.


@dataclass(frozen=True)
class Plan:
    problems: list[Problem]
    contestants: list[Contestant]
    seeds: list[int]
    stop_at: float | None

    def jobs(self) -> list[Job]:
        problems, contestants = range(len(self.problems)), range(len(self.contestants))
        return [
            (problem, contestant, seed) for problem in problems for contestant in contestants for seed in self.seeds
        ]

    def execute(self, job: Job, reraise: bool = False) -> Run:
        return execute(self.problems[job[0]], self.contestants[job[1]], job[2], self.stop_at, reraise)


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
    jobs: int | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = True,
    debug: bool = False,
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
        jobs: Worker processes; by default one for each core.
        out: A folder for results.csv, report.html and the policies. It is also written after Ctrl-C.
        debug: Run in this process and raise the first error, for a debugger.
    """
    if out is not None:
        check_folder(out, overwrite)
    recorded = None if demos is None else as_demos(demos)
    names = [envs] if isinstance(envs, str) else envs or [_default_env(recorded)]
    env_ids = list(dict.fromkeys(each for name in names for each in (TASK_IDS if name == "hard-eight" else [name])))
    entries = [agents] if isinstance(agents, str | type) else list(agents)
    if not entries:
        raise DemoGridError("name at least one agent")
    seed_list = _seeds(seeds, MAX_RUNS // (len(env_ids) * len(entries)))
    workers = whole_number("jobs", loky.cpu_count() if jobs is None else jobs, 1, MAX_JOBS)
    problems = [
        Problem.of(
            env_id,
            _kwargs(env_id, env_kwargs, recorded),
            recorded,
            steps,
            episodes,
            demo_episodes,
            error_rate,
            eval_episodes,
        )
        for env_id in env_ids
    ]
    problems = list({problem.spec.id: problem for problem in problems}.values())  # Two names can mean one env.
    contestants = _contestants(entries, settings or {}, problems)
    plan = Plan(problems, contestants, seed_list, None if stop_at is None else probability("stop_at", stop_at))
    finished: dict[Job, Run] = {}
    try:
        with _progress_bar(progress) as bar, closing(_execute_all(plan, workers, debug)) as runs:
            for job, run in bar.track(runs, total=len(plan.jobs()), description="Runs"):
                finished[job] = run
    finally:
        results = Results([finished[job] for job in plan.jobs() if job in finished], problems, len(plan.jobs()))
        if out is not None and finished:
            results.save(out, overwrite=overwrite)
    return results


def _execute_all(plan: Plan, workers: int, debug: bool) -> Generator[tuple[Job, Run], None, None]:
    if debug:
        yield from ((job, plan.execute(job, reraise=True)) for job in plan.jobs())
        return
    with closing(run_jobs(Plan.execute, plan, plan.jobs(), workers)) as outcomes:
        for job, outcome in outcomes:
            if isinstance(outcome, BaseException):
                died = isinstance(outcome, loky.BrokenProcessPool)
                problem = (
                    "its process died, perhaps for lack of memory" if died else f"{type(outcome).__name__}: {outcome}"
                )
                outcome = Run.failed(plan.problems[job[0]], plan.contestants[job[1]], job[2], problem, str(outcome))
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


def _default_env(demos: Demos | None) -> str:
    if demos is None:
        return "DemoGrid-v0"
    demos.source.make_env().close()  # It refuses an id that is not registered, rather than import anything.
    return str(demos.env_id)


def _kwargs(env_id: str, given: Mapping[str, Any] | None, demos: Demos | None) -> dict[str, Any]:
    """Demonstrations bring the settings of their own env, such as its map."""
    same_env = demos is not None and env_id.rpartition(":")[2] == demos.env_id
    recorded = dict(demos.env_kwargs) if demos is not None and same_env else {}
    if given and "map_path" in given:
        recorded.pop("map", None)
    return {**recorded, **(given or {})}


def _seeds(seeds: int | Iterable[int], most: int) -> list[int]:
    listed = list(islice(seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds, 1)), most + 1))
    if len(listed) > most:
        raise DemoGridError(f"that is more than {MAX_RUNS:,} runs, the limit for one benchmark")
    if not listed:
        raise DemoGridError("give at least one seed")
    return list(dict.fromkeys(whole_number("a seed", seed, 0, 2**32 - 1) for seed in listed))


def _contestants(
    entries: list[Any], settings: Mapping[str, Mapping[str, Any]], problems: list[Problem]
) -> list[Contestant]:
    """Everything that can be refused is refused here, before anything trains."""
    contestants: dict[str, Contestant] = {}
    for entry in entries:
        if isinstance(entry, str):
            label, _, name = entry.rpartition("=")
            agent_class, given_class = find_agent(name), None
        else:
            label, name, agent_class, given_class = (
                entry.__name__,
                f"{entry.__module__}:{entry.__qualname__}",
                entry,
                entry,
            )
        label = label or name
        if label in contestants:
            raise DemoGridError(f"{label} is entered twice; give one a label of its own with LABEL={name}")
        contestants[label] = Contestant(name, dict(settings.get(label, {})), given_class, label)
        _check(contestants[label], agent_class, problems)
    for label in settings:
        one_of("agent in the settings:", label, contestants)
    return list(contestants.values())


def _check(contestant: Contestant, agent_class: Any, problems: list[Problem]) -> None:
    for method in ("learn", "act"):
        if not callable(getattr(agent_class, method, None)):
            raise DemoGridError(f"{contestant.name} is not an agent: it has no {method} method")
    for problem in problems:
        if getattr(agent_class, "needs_demos", False) and not problem.has_demos:
            raise DemoGridError(
                f"{contestant.label} needs demonstrations, and {problem.spec.id} has no demonstrator. "
                "Record some and pass them as demos (--demos FILE)"
            )
    try:
        if hasattr(agent_class, "check_settings"):
            agent_class.check_settings(contestant.settings)
    except DemoGridError as error:
        raise DemoGridError(f"{contestant.label}: {error}") from None
