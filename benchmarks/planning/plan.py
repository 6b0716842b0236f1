"""From what was asked for to the list of runs. Everything that can be refused is refused here."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from gym_demogrid.benchmarks.planning.contestants import Contestant, agent_contestants, policy_contestants
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.trial import execute
from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.errors import DemoGridError, one_of, probability, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.registration import HARD_EIGHT

MAX_RUNS = 100_000
MAX_CONDITIONS = 1000  # Envs, times the combinations of swept values that are not an agent's settings.


@dataclass(frozen=True)
class Design:
    """The arguments of `bench`, and what only a study file can say. See docs/studies.md."""

    envs: str | Sequence[str] | None = None
    agents: Any = ()
    policies: Any = ()
    seeds: int | Iterable[int] = 5
    steps: int | None = None
    episodes: int | None = None
    demos: Demos | FilePath | None = None
    demo_episodes: int | None = None
    error_rate: float | None = None
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    eval_episodes: int | None = None
    stop_at: float | None = None
    axes: Mapping[str, int] | None = None
    # Each key is a path: ("error_rate",), ("env_kwargs", NAME) or ("settings", LABEL, NAME).
    sweep: Mapping[tuple[str, ...], Sequence[Any]] = field(default_factory=dict)
    per_agent: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    title: str = "DemoGrid report"
    about: str = ""
    text: str = ""  # Of the study file.
    folder: Path = Path()  # Where the paths of policies start from.


class Entry(NamedTuple):
    """The problem differs from its section's where the agent has a budget or demonstrations of its own."""

    problem: Problem
    contestant: Contestant
    seeds: list[int]
    stop_at: float | None


class Job(NamedTuple):
    entry: int
    seed: int


@dataclass(frozen=True)
class Plan:
    design: Design
    problems: list[Problem]  # One for each env and condition.
    entries: list[Entry]

    def jobs(self) -> list[Job]:
        return [Job(at, seed) for at, entry in enumerate(self.entries) for seed in entry.seeds]

    def execute(self, job: Job, progress_file: Path | None = None, reraise: bool = False) -> Run:
        problem, contestant, _, stop_at = self.entries[job.entry]
        return execute(problem, contestant, job.seed, stop_at, reraise, progress_file)


def make_plan(design: Design) -> Plan:
    load: Any = cache(as_demos)

    def demos_of(given: Demos | FilePath | None) -> Demos | None:
        return given if isinstance(given, Demos | None) else load(given)

    swept = {path: values for path, values in design.sweep.items() if path[0] != "settings"}
    env_ids = _env_ids(design.envs, demos_of(swept.get(("demos",), [design.demos])[0]))
    conditions = len(env_ids) * math.prod(map(len, swept.values()))
    if conditions > MAX_CONDITIONS:
        raise DemoGridError(f"that is {conditions:,} envs and conditions; the limit is {MAX_CONDITIONS:,}")
    if design.policies:
        contestants = policy_contestants(design.policies, design.folder)
    else:
        contestants = agent_contestants(design.agents, design.settings, design.sweep)
    families = dict.fromkeys(contestant.family for contestant in contestants)
    for label in design.per_agent:
        one_of("agent in per_agent:", label, families)
    seeds = dict.fromkeys(families, _seeds(design.seeds))  # Listed once: they may come from an iterator.
    seeds |= {label: _seeds(own["seeds"]) for label, own in design.per_agent.items() if "seeds" in own}
    if conditions * sum(len(seeds[contestant.family]) for contestant in contestants) > MAX_RUNS:
        raise DemoGridError(f"that is more than {MAX_RUNS:,} runs, the limit for one benchmark")

    problems: dict[str, Problem] = {}
    entries: list[Entry] = []
    for env_id, (variant, condition) in product(env_ids, _variants(design, swept)):
        problem = _problem(env_id, variant, demos_of(variant.demos), condition)
        if problems.setdefault(problem.name, problem) is not problem:  # Two names can mean one env.
            continue
        for contestant in contestants:
            own = _changed(variant, design.per_agent.get(contestant.family, {}))
            faced = problem if own is variant else _problem(env_id, own, demos_of(own.demos), condition)
            contestant.check_fits(faced)
            stop_at = None if own.stop_at is None else probability("stop_at", own.stop_at)
            entries.append(Entry(faced, contestant, seeds[contestant.family], stop_at))
    return Plan(design, list(problems.values()), entries)


def _changed(design: Design, changes: Mapping[str, Any]) -> Design:
    """A budget in one unit replaces a budget in the other."""
    unset: dict[str, Any] = {"steps": None, "episodes": None} if {"steps", "episodes"} & set(changes) else {}
    return replace(design, **{**unset, **changes}) if changes else design


def _variants(
    design: Design, swept: Mapping[tuple[str, ...], Sequence[Any]]
) -> Iterator[tuple[Design, dict[str, Any]]]:
    for values in product(*swept.values()):
        chosen = dict(zip(swept, values, strict=True))
        env_kwargs = {**design.env_kwargs, **{path[1]: value for path, value in chosen.items() if len(path) > 1}}
        plain = {path[0]: value for path, value in chosen.items() if len(path) == 1}
        yield _changed(design, {**plain, "env_kwargs": env_kwargs}), {path[-1]: value for path, value in chosen.items()}


def _problem(env_id: str, design: Design, demos: Demos | None, condition: dict[str, Any]) -> Problem:
    problem = Problem.of(
        env_id,
        _kwargs(env_id, design.env_kwargs, demos),
        demos,
        design.steps,
        design.episodes,
        design.demo_episodes,
        (design.error_rate or 0.0) if design.policies else design.error_rate,
        design.eval_episodes,
        design.axes,
    )
    problem.condition = {name: _shown(value, design.folder) for name, value in condition.items()}
    return problem.for_fixed_policies() if design.policies else problem


def _shown(value: Any, folder: Path) -> str:
    return (
        value.relative_to(folder).as_posix() if isinstance(value, Path) and value.is_relative_to(folder) else str(value)
    )


def _env_ids(envs: str | Sequence[str] | None, demos: Demos | None) -> list[str]:
    if not envs and demos is not None:
        demos.source.make_env().close()  # It refuses an id that is not registered, rather than import anything.
        return [str(demos.env_id)]
    names = [envs] if isinstance(envs, str) else envs or ["DemoGrid-v0"]
    return list(dict.fromkeys(each for name in names for each in (HARD_EIGHT if name == "hard-eight" else [name])))


def _kwargs(env_id: str, given: Mapping[str, Any], demos: Demos | None) -> dict[str, Any]:
    """Demonstrations bring the settings of their own env, such as its map."""
    same_env = demos is not None and env_id.rpartition(":")[2] == demos.env_id
    recorded = dict(demos.env_kwargs) if demos is not None and same_env else {}
    if "map_path" in given:
        recorded.pop("map", None)
    return {**recorded, **given}


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    every = seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds, 1))
    listed = list(dict.fromkeys(whole_number("a seed", seed, 0, 2**32 - 1) for seed in islice(every, MAX_RUNS + 1)))
    if not listed:
        raise DemoGridError("give at least one seed")
    return listed
