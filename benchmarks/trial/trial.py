"""Carrying out one run: an agent on an env with a seed."""

import math
import random
import sys
import traceback
from contextlib import suppress
from dataclasses import is_dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import Setup, symmetries_of
from gym_demogrid.baselines.saving import policy_bytes
from gym_demogrid.baselines.tabular.bandits import SampleAverage
from gym_demogrid.benchmarks.planning.contestants import Contestant
from gym_demogrid.benchmarks.planning.notation import describe
from gym_demogrid.benchmarks.trial.evaluation import evaluate
from gym_demogrid.benchmarks.trial.meter import BudgetSpent, Meter, means
from gym_demogrid.benchmarks.trial.problem import EVALUATION, TRAINING, VALIDATION, Problem, first_seed
from gym_demogrid.benchmarks.trial.run import SUCCESS_BAR, Run
from gym_demogrid.benchmarks.trial.side_by_side import Finished
from gym_demogrid.benchmarks.trial.traces import MOST_VISITS, chosen_actions, grid_shape, places_of
from gym_demogrid.benchmarks.trial.training_env import MeteredEnv
from gym_demogrid.data.trees import pick
from gym_demogrid.errors import DemoGridError

FINAL_EPISODES = 25  # Paine et al. call a run successful if it solves 75% of this many at its end.


def execute(
    problem: Problem,
    contestant: Contestant,
    seed: int,
    stop_at: float | None,
    reraise: bool = False,
    progress_file: Path | None = None,
) -> Run:
    try:
        return _execute(problem, contestant, seed, stop_at, progress_file)
    except (Exception, SystemExit) as error:
        if reraise:
            raise
        message = str(error) if isinstance(error, DemoGridError) else f"{type(error).__name__}: {error}"
        return Run.failed(problem, contestant, seed, message, traceback.format_exc())


def _execute(
    problem: Problem, contestant: Contestant, seed: int, stop_at: float | None, progress_file: Path | None
) -> Run:
    agent_class = contestant.agent_class()
    seed_globals(seed)
    with problem.make_env() as trial_env:
        setup = Setup(problem.source, problem.demos(seed), seed, problem.error_rate, symmetries_of(trial_env))
        watched = problem.resets(seed, VALIDATION)
        # Choices that an agent makes must not be fitted to the held-out starts.
        for_choosing = problem.resets(seed, VALIDATION, held_out_starts=False)
        estimates: list[list[float]] = []

        def watch() -> list[Finished]:
            if isinstance(agent, SampleAverage):
                estimates.append(agent.estimates())
            return evaluate(agent, problem, trial_env, watched)

        meter = Meter(problem.budget, watch, stop_at)
        agent = agent_class(setup, **contestant.settings)

        def validate() -> float:
            return means(evaluate(agent, problem, trial_env, for_choosing)).episode_return

        most_steps = problem.budget.amount * (1 if problem.budget.unit == "steps" else problem.episode_limit)
        with (
            MeteredEnv(problem, meter, first_seed(seed, TRAINING), validate, progress_file) as env,
            suppress(BudgetSpent),
        ):
            agent.learn(env, most_steps)
        seconds, cpu_seconds = meter.seconds()
        meter.finish()
        seen: list[Any] | None = [] if problem.axes or grid_shape(trial_env) else None
        episodes = evaluate(agent, problem, trial_env, problem.resets(seed, EVALUATION), seen)
        shown = (pick(demo.observations, at) for demo in setup.demos or () for at in range(len(demo)))
        visits, demo_visits = (
            None if seen is None else places_of(list(islice(trail, MOST_VISITS)), trial_env, problem.axes)
            for trail in (seen or (), shown)
        )
        actions = chosen_actions(agent, trial_env)
    reached = next((point for point in meter.curve if point.success_rate >= SUCCESS_BAR), None)
    settings = getattr(agent, "settings", contestant.settings)
    settings = (
        vars(settings) if is_dataclass(settings) else settings if isinstance(settings, dict) else contestant.settings
    )
    return Run(
        env=problem.spec.id,
        agent=contestant.label,
        seed=seed,
        mean_return=means(episodes).episode_return,
        success_rate=means(episodes).success,
        env_steps=meter.steps,
        train_seconds=seconds,
        train_cpu_seconds=cpu_seconds,
        train_episodes=meter.episodes,
        train_return=_mean(meter.recent_returns),
        final_25_success=_mean(list(meter.recent_successes)[-FINAL_EPISODES:])
        if meter.episodes >= FINAL_EPISODES
        else math.nan,
        steps_to_75=reached.env_steps if reached else math.nan,
        seconds_to_75=reached.seconds if reached else math.nan,
        cpu_seconds_to_75=reached.cpu_seconds if reached else math.nan,
        successful_length=_mean([episode.steps for episode in episodes if episode.success == 1]),
        demo_return=_mean([episode.total_reward for episode in setup.demos or ()]),
        demo_success_rate=_mean([episode.success for episode in setup.demos or () if episode.success is not None]),
        demo_successful_length=_mean([len(episode) for episode in setup.demos or () if episode.success]),
        budget=str(problem.budget),
        settings={name: _plain(value) for name, value in {**settings, **getattr(agent, "chosen", {})}.items()},
        condition=describe(problem.condition),
        uses_demos=bool(setup.demos and getattr(agent, "uses_demos", True)),
        visits=visits,
        demo_visits=demo_visits,
        actions=actions,
        estimates=estimates,
        episodes=episodes,
        curve=meter.curve,
        policy=policy_bytes(agent, contestant.name, setup, contestant.settings),
    )


def seed_globals(seed: int) -> None:
    """So that a run does not depend on what its process ran before, even if the agent seeds nothing."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else math.nan


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | int | float | None) else getattr(value, "__qualname__", repr(value))
