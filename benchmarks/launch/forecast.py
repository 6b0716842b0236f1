"""The plan in a few lines, with a rough estimate of its time."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import islice, pairwise

from gymnasium import spaces

from gym_demogrid.baselines.adapter import declared
from gym_demogrid.baselines.agent import Pace
from gym_demogrid.benchmarks.planning.survey import random_steps
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.data.trees import leaves, map_space
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.recipe import Recipe

MOST_LISTED, MOST_TIMED_ENVS, TIMED_STEPS = 12, 12, 30
IMAGES_COST = 25  # Times what vectors cost.
CURVES_COST = 1.25
START_SECONDS = 3  # Of the workers.


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _step_seconds(recipe: Recipe) -> float:
    """With the runner's own count. The engine's lanes and tables cost next to nothing."""
    with suppress(Exception), closing(recipe.make()) as env:  # If the env fails, its runs will say so.
        if not compiled_form(env):
            next(steps := random_steps(env, 0))
            times = [time.perf_counter(), *(time.perf_counter() for _ in islice(steps, TIMED_STEPS))]
            return min(later - earlier for earlier, later in pairwise(times)) + 5e-6
    return 0.0


def forecast(trials: Sequence[Trial], workers: int | None, may_grow: bool) -> list[str]:
    """`workers` is None on a cluster. `may_grow` says that these are only the first seeds."""
    workers = workers and min(workers, len(trials))
    counts = Counter((trial.problem, id(trial.contestant)) for trial in trials)
    samples = {(trial.problem, id(trial.contestant)): trial for trial in trials}
    timed = {trial.problem.env: trial.problem.recipe for trial in reversed(samples.values())}
    env_seconds = cache(lambda env: _step_seconds(timed[env]) if len(timed) <= MOST_TIMED_ENVS else 0.0)
    each = {key: _run_seconds(trial, env_seconds(trial.problem.env)) for key, trial in samples.items()}
    total = sum(counts[key] * seconds for key, seconds in each.items())
    seconds = max(total / (workers or 1), *each.values()) + START_SECONDS
    known = all(
        declared(trial.contestant.agent_class(), "pace") or not trial.problem.trains for trial in samples.values()
    )
    where = f"on {workers} process{'es' * (workers > 1)}" if workers else "of one core"
    head = f"Plan: {_runs(len(trials))}, {'roughly' if known else 'at least'} {duration(seconds)} {where}."
    lines = [head + (" More seeds follow where the answer is not yet clear." if may_grow else "")]
    for key, trial in islice(samples.items(), MOST_LISTED):
        problem, contestant = trial.problem, trial.contestant
        budget = f" of {problem.budget}" if _takes_steps(trial) else ""
        control = f", against {contestant.control}" if contestant.control else ""
        lines.append(f"  {contestant.label} on {problem.name}: {_runs(counts[key])}{budget}{control}")
    return lines + ([f"  and {len(samples) - MOST_LISTED:,} more"] if len(samples) > MOST_LISTED else [])


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count > 1)}"


def _takes_steps(trial: Trial) -> bool:
    pace = declared(trial.contestant.agent_class(), "pace")
    return trial.problem.trains and (pace is None or pace.seconds_a_step > 0)


def _run_seconds(trial: Trial, env_seconds: float) -> float:
    problem, (fixed, each_step, compiled) = (
        trial.problem,
        declared(trial.contestant.agent_class(), "pace") or Pace(0, 0),
    )
    each_step = compiled if compiled and not env_seconds else each_step
    sizes = map_space(
        lambda leaf: math.prod(leaf.shape) if isinstance(leaf, spaces.Box) else 0, problem.source.observation_space
    )
    factor = IMAGES_COST if max(leaves(sizes), default=0) >= 64 * 64 else 1
    length = (problem.evaluation.time_limit or 1000) / 2
    steps = problem.budget.amount * (1 if problem.budget.unit == "steps" else length / 2) if _takes_steps(trial) else 0
    training = fixed * factor + steps * (each_step * factor + env_seconds)
    return CURVES_COST * training + problem.evaluation_episodes * length * (env_seconds + min(each_step / 4, 1e-4))
