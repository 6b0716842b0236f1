"""From what was asked for to the list of trials. Everything that can be refused is refused here."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from gym_demogrid.baselines.policies import policy_path
from gym_demogrid.baselines.saving import read_policy
from gym_demogrid.benchmarks.analysis.answers import LOOKS
from gym_demogrid.benchmarks.planning.contestants import agent_of, contestants_of, usual_agents
from gym_demogrid.benchmarks.planning.controls import with_controls
from gym_demogrid.benchmarks.planning.demo_buffers import with_buffers_demos
from gym_demogrid.benchmarks.planning.options import AUTO, MAX_RUNS, Options
from gym_demogrid.benchmarks.planning.problems import Problems, faced_by, usual_steps
from gym_demogrid.benchmarks.trial.contestant import Contestant
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.registration import HARD_EIGHT

MAX_CONDITIONS = 1000  # Envs, times the combinations of swept values that are not an agent's settings.


@dataclass(frozen=True)
class Plan:
    options: Options
    problems: list[Problem]  # One for each env and condition. A trial's differs where its agent has options of its own.
    trials: list[Trial]

    def inputs(self) -> list[Path]:
        """The files that it has read."""
        options = self.options
        named = [
            value
            for each in (options, *options.tasks.values())
            for values in ([each.demos, each.start_from, each.all_env_kwargs.get("map_path")], *each.sweep.values())
            for value in values
        ]
        policies = (
            policy_path(trial.contestant.name, options.study_folder)
            for trial in self.trials
            if not trial.problem.trains
        )
        return [Path(path) for path in {*policies, *(p for p in named if isinstance(p, str | Path))} if path]


def make_plan(options: Options) -> Plan:
    if not options.tasks:
        return _plan(options)
    plans = []
    for name, task in options.tasks.items():
        try:
            plans.append(_plan(task, name))
        except DemoGridError as error:
            raise DemoGridError(f"task {name}: {error}") from None
        if sum(len(plan.trials) for plan in plans) > MAX_RUNS:
            raise DemoGridError(f"that is more than {MAX_RUNS:,} runs, the limit for one benchmark")
    return Plan(options, [each for p in plans for each in p.problems], [each for p in plans for each in p.trials])


def _plan(options: Options, name: str | None = None) -> Plan:
    """`name` replaces the env's own in the results."""
    swept = {path: values for path, values in options.sweep.items() if path[0] != "settings"}
    envs = [each for env in options.envs for each in (HARD_EIGHT if env == "hard-eight" else [env])] or [None]
    conditions = len(envs) * math.prod(map(len, swept.values()))
    if conditions > MAX_CONDITIONS:
        raise DemoGridError(f"that is {conditions:,} envs and conditions; the limit is {MAX_CONDITIONS:,}")
    # To sweep the env is to ask how the demonstrations fare on others.
    options = options.changed(transfer=options.transfer or any(path[0] in ("env_kwargs", "wrappers") for path in swept))
    if options.seeds == AUTO and options.policies:
        raise DemoGridError("seeds=auto is for agents and their controls; give policies a number of seeds")
    options, start = with_buffers_demos(options), read_policy(options.start_from) if options.start_from else None
    if start and not options.agents:
        options = options.changed(agents=(agent_of(start),))
    chooses = not (options.agents or options.policies or options.is_study)
    contestants = [] if chooses else contestants_of(options, start)
    maker = Problems(contestants, start)
    sections = _sections(maker, product(envs, list(_variants(options, swept))), name)
    problems = [problem for problem, _, _ in sections]
    if chooses:
        contestants = contestants_of(options.changed(agents=usual_agents(problems)))
    families = dict.fromkeys(contestant.family for contestant in contestants)
    own = {one_of("agent in per_agent:", label, families): changes for label, changes in options.per_agent.items()}
    if not options.policies:
        adds = (chooses or options.controls is True or options.seeds == AUTO) and any(p.demo_count for p in problems)
        contestants, own = with_controls(contestants, options, adds)
    partners = _partners(contestants)
    seeds = {
        each.label: _seeds(own.get(each.family, {}).get("seeds"), options, each.label in partners)
        for each in contestants
    }
    if conditions * sum(map(len, seeds.values())) > MAX_RUNS:
        raise DemoGridError(f"that is more than {MAX_RUNS:,} runs, the limit for one benchmark")

    trials: list[Trial] = []
    for (problem, env, variant), contestant in product(sections, contestants):
        theirs = variant.changed(**own.get(contestant.family, {}))
        usual = problem.trains and usual_steps(partners.get(contestant.label, [contestant]), problem)
        if usual and theirs.steps is None and theirs.episodes is None:
            theirs = theirs.changed(steps=usual)
        faced = problem if theirs is variant else replace(maker.make(env, theirs, problem.swept), env=problem.env)
        faced = faced_by(contestant, faced, options.transfer)
        trials += [Trial(faced, contestant, seed, at == 0) for at, seed in enumerate(seeds[contestant.label])]
    return Plan(options, problems, trials)


def _sections(
    maker: Problems, wanted: Iterable[tuple[Any, tuple[Options, dict[str, str]]]], name: str | None
) -> list[tuple[Problem, Any, Options]]:
    found: dict[str, tuple[Problem, Any, Options]] = {}
    for env, (variant, condition) in wanted:
        problem = maker.make(env, variant, condition)
        problem = replace(problem, env=name or problem.env)
        if problem.name in found:
            if all(isinstance(each.recipe.env, EnvSpec) for each in (problem, found[problem.name][0])):
                continue  # Two names can mean one id.
            numbered = (replace(problem, env=f"{problem.env}#{number}") for number in count(2))
            problem = next(each for each in numbered if each.name not in found)
        found[problem.name] = problem, env, variant
    return list(found.values())


def _partners(contestants: list[Contestant]) -> dict[str, list[Contestant]]:
    """For each agent that has or is a control: that control, and all that are set against it."""
    controls = {each.control for each in contestants}
    groups = {each.label: [each] for each in contestants if each.label in controls}
    for each in contestants:
        if each.control:
            groups[each.control].append(each)
    return {each.label: group for group in groups.values() for each in group}


def _seeds(own: Any, options: Options, is_compared: bool) -> tuple[int, ...]:
    """Under "auto", all that may come to be needed."""
    if own is not None and AUTO in (own, options.seeds):
        raise DemoGridError('seeds = "auto" is for all agents, so none can have seeds of its own')
    if options.seeds == AUTO:
        return tuple(range(LOOKS[-1] if is_compared else LOOKS[0]))
    return own or options.seeds


def _variants(options: Options, swept: dict[tuple[str, ...], list[Any]]) -> Iterator[tuple[Options, dict[str, str]]]:
    for values in product(*swept.values()):
        chosen = dict(zip(swept, values, strict=True))
        env_kwargs = options.all_env_kwargs | {path[1]: value for path, value in chosen.items() if len(path) > 1}
        plain = {path[0]: value for path, value in chosen.items() if len(path) == 1}
        shown = {path[-1]: _shown(value, options.study_folder) for path, value in chosen.items()}
        yield options.changed(**plain, env_kwargs=env_kwargs, map=None), shown


def _shown(value: Any, folder: Path) -> str:
    if isinstance(value, tuple):
        return " ".join(value) or "none"
    return (
        value.relative_to(folder).as_posix() if isinstance(value, Path) and value.is_relative_to(folder) else str(value)
    )
