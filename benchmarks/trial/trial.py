"""Carrying out one trial: an agent on an env with a seed. It becomes a run."""

import math
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gym_demogrid.baselines.adapter import build_agent, settings_as_dict, start_from
from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.baselines.saving import policy_bytes
from gym_demogrid.benchmarks.trial.allowance import Allowance
from gym_demogrid.benchmarks.trial.bar import CONFIRMING_EPISODES
from gym_demogrid.benchmarks.trial.contestant import Contestant, uses_demos
from gym_demogrid.benchmarks.trial.evaluation import Evaluator
from gym_demogrid.benchmarks.trial.meter import BudgetSpent, CurvePoint, Meter, means, success_rate
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.run import SUCCESS_BAR, Run, Shown
from gym_demogrid.benchmarks.trial.traces import chosen_actions, demonstrated_observations, places_of
from gym_demogrid.benchmarks.trial.training_env import RunEnv
from gym_demogrid.data.codec import storable
from gym_demogrid.demonstrators import demonstrator_on
from gym_demogrid.errors import DemoGridError
from gym_demogrid.lanes import Reset
from gym_demogrid.recipes.fitting import Fitted
from gym_demogrid.recipes.offers import cell_layout_of, symmetries_of
from gym_demogrid.recipes.recipe import LIMIT
from gym_demogrid.recipes.scoring import Score
from gym_demogrid.recipes.statistics import Statistics
from gym_demogrid.seeding import Purpose, seed_globals

FINAL_EPISODES = 25  # Paine et al. call a run successful if it solves 75% of this many at its end.


@dataclass(frozen=True, eq=False)
class Trial:
    """It holds all that decides its run, so any process on any machine can carry it out."""

    problem: Problem
    contestant: Contestant
    seed: int
    is_shown: bool = False  # The report shows one of its episodes.

    def run(
        self, progress_file: Path | None = None, reraise: bool = False, started: Callable[[Meter], None] | None = None
    ) -> Run:
        try:
            with ExitStack() as cleanup:
                running = _Running(self, cleanup)
                if started is not None:
                    started(running.meter)
                return running.finish(progress_file)
        except (Exception, SystemExit) as error:
            if reraise:
                raise
            message = str(error) if isinstance(error, DemoGridError) else f"{type(error).__name__}: {error}"
            return self.record(status="failed", error=message, traceback=traceback.format_exc())

    def record(self, **results: Any) -> Run:
        problem = self.problem
        return Run(
            problem.env,
            self.contestant.label,
            self.seed,
            budget=str(problem.budget),
            condition=problem.condition,
            **results,
        )


class _Running:
    """A trial under way."""

    def __init__(self, trial: Trial, cleanup: ExitStack) -> None:
        self.trial, self.problem, self.cleanup = trial, trial.problem, cleanup
        problem, agent_class = self.problem, trial.contestant.agent_class()
        seed_globals(trial.seed)  # After that import, which may have loaded torch.
        self.statistics, self.estimates = Statistics(), list[list[float]]()
        self.evaluator = cleanup.enter_context(closing(Evaluator.of(problem, self.statistics)))
        self.chooser = cache(self._chooser)
        self.env = cleanup.enter_context(problem.recipe.make())
        self.fitted = problem.demos_for(trial.seed)
        teacher = partial(demonstrator_on, self.evaluator.env) if problem.evaluation.usual_script else None
        demos = self.fitted.demos if self.fitted and trial.contestant.gets_demos else None
        self.setup = Setup(problem.source, demos, trial.seed, problem.error_rate, symmetries_of(self.env), teacher)
        layout = problem.start.setup.cell_layout if problem.start else cell_layout_of(self.env)
        self.setup = replace(self.setup, first_format=problem.first_format, cell_layout=layout)
        watched = problem.evaluation.usual_validation if problem.curve_episodes is None else problem.curve_episodes
        self.watched = problem.resets(trial.seed, Purpose.VALIDATION, watched)
        self.meter = Meter(problem.budget, problem.most_steps, self._watch, self._should_stop)
        self.agent = build_agent(agent_class, self.setup, trial.contestant.settings)
        if problem.start:
            start_from(self.agent, problem.start.weights)
        self.uses_demos = bool(demos) and uses_demos(self.agent, _plain_settings(self.agent, trial.contestant))
        longest = problem.evaluation.time_limit or problem.longest_episode
        self.allowance = Allowance(self.evaluator.way(self.agent), watched, len(problem.starts) or 1, longest)
        if demos and self.uses_demos:  # They are scaled once, so the agent's own steps must stay on that scale.
            self.statistics.hold(demos.source.statistics)

    def _chooser(self) -> Evaluator:
        """Choices are made on the training env, in episodes no longer than the evaluation's."""
        problem, recipe = self.problem, self.problem.recipe
        if problem.evaluation is problem.training:
            return self.evaluator
        limit = problem.evaluation.time_limit
        shorter = limit and limit < (problem.training.time_limit or math.inf)
        recipe = recipe.with_kwargs({LIMIT: limit}) if shorter else recipe
        evaluator = Evaluator(recipe, self.statistics, problem.longest_episode, problem.training.follows_seeds)
        return self.cleanup.enter_context(closing(evaluator))

    def _note_estimates(self) -> None:
        if self.agent.estimated:
            self.estimates.append(self.agent.estimates() or [])

    def _watch(self) -> list[Score]:
        self._note_estimates()
        problem, meter, resets = self.problem, self.meter, self.watched
        if problem.curve_episodes is None and problem.budget.stop_at is None:
            resets = resets[
                : self.allowance.episodes(meter.work, meter.steps / meter.episodes if meter.episodes else 0)
            ]
        if scores := self.evaluator.play(self.agent, resets, until_cut=True) if resets else []:
            self.allowance.charge(scores)
        return self._confirmed(scores) if scores and not first_solved(problem, meter) else scores

    def _confirmed(self, scores: list[Score]) -> list[Score]:
        """With more episodes, until the task is either solved or clearly not."""
        resets, bar = self.problem.resets(self.trial.seed, Purpose.VALIDATION, CONFIRMING_EPISODES), self.problem.solved
        while bar and len(scores) < len(resets) and bar.is_in_reach(scores) and not any(s.cut for s in scores):
            scores = scores + self.evaluator.play(self.agent, resets[len(scores) :][:10], until_cut=True)
        return scores

    def _validate(self) -> Score:
        """No choice is fitted to the evaluation's starts or env."""
        count = self.problem.training.usual_validation
        resets = self.problem.resets(self.trial.seed, Purpose.VALIDATION, count, held_out_starts=False)
        return means(self.chooser().play(self.agent, resets, until_cut=True))

    def _should_stop(self, point: CurvePoint) -> bool:
        problem = self.problem
        if problem.budget.stop_when_solved and first_solved(problem, self.meter):
            return True
        if problem.budget.stop_at is None:
            return False
        if point.episodes and not problem.starts and problem.evaluation is problem.training:
            return point.success_rate >= problem.budget.stop_at
        with self.meter.paused():
            return self._validate().success >= problem.budget.stop_at

    def _train(self, progress_file: Path | None) -> None:
        first_seed = Purpose.TRAINING.first_seed(self.trial.seed)
        env = RunEnv(
            self.env,
            self.problem.recipe,
            self.statistics,
            self.meter,
            first_seed,
            lambda: self._validate().episode_return,
            progress_file,
            self.allowance,
            partial(self.problem.teacher_on, seed=self.trial.seed),
        )
        with env, suppress(BudgetSpent):
            self.agent.learn(env, self.problem.most_steps)
        if self.agent.updates == 0 and not self.meter.stopped:
            raise DemoGridError(
                f"it made no update in its {self.meter.steps:,} steps, so there is nothing to evaluate. "
                "Give it a larger budget, or settings that start its learning sooner"
            )

    def finish(self, progress_file: Path | None) -> Run:
        trial, problem, agent, meter = self.trial, self.problem, self.agent, self.meter
        self._train(progress_file)
        seconds, cpu_seconds = meter.seconds()
        seen: list[Any] | None = [] if problem.axes or problem.evaluation.board else None
        with meter.paused():
            resets = problem.resets(trial.seed, Purpose.EVALUATION, problem.evaluation_episodes)
            episodes = self.evaluator.play(agent, resets, seen)
        meter.finish(episodes)
        if len(meter.curve) > len(self.estimates):
            self._note_estimates()
        if wrong := [score.episode_return for score in episodes if not math.isfinite(score.episode_return)]:
            raise DemoGridError(f"its return is {wrong[0]} in {len(wrong):,} of {len(episodes):,} evaluation episodes")
        env, board, mean = self.evaluator.env, problem.evaluation.board, means(episodes)
        source = replace(problem.source, statistics={**problem.source.statistics, **self.statistics.moments()})
        return trial.record(
            mean_return=mean.episode_return,
            success_rate=mean.success,
            successful_length=_mean([score.steps for score in episodes if score.success == 1]),
            cut_episodes=sum(score.cut for score in episodes),
            train_seconds=seconds,
            train_cpu_seconds=cpu_seconds,
            **_training_columns(meter),
            **_solved_columns(problem, meter),
            **_demo_columns(self.fitted),
            settings=_plain_settings(agent, trial.contestant),
            uses_demos=self.uses_demos,
            visits=places_of(seen or (), env, board, problem.axes),
            demo_visits=None
            if seen is None
            else places_of(demonstrated_observations(self.setup), env, board, problem.axes),
            actions=chosen_actions(agent, env),
            estimates=self.estimates,
            episodes=episodes,
            policy=policy_bytes(
                agent, trial.contestant.name, replace(self.setup, source=source), trial.contestant.settings
            ),
            shown=self._shown(
                resets[int(np.argsort([score.episode_return for score in episodes])[len(episodes) // 2])]
            ),
        )

    def _shown(self, reset: Reset) -> Shown | None:
        env = self.evaluator.env
        if not (
            self.trial.is_shown
            and self.problem.evaluation.follows_seeds
            and "rgb_array" in env.metadata.get("render_modes", ())
        ):
            return None
        with suppress(DemoGridError):  # An agent that strays from the action space loses a figure, not the run.
            return Shown(*storable(list(self.evaluator.shown(self.agent, reset))))
        return None


def _training_columns(meter: Meter) -> dict[str, Any]:
    columns = {
        "env_steps": meter.steps,
        "teacher_queries": meter.queries,
        "train_episodes": meter.episodes,
        "train_return": _mean(meter.recent_returns),
        "curve": meter.curve,
    }
    if len(meter.recent_successes) >= FINAL_EPISODES:
        columns["final_25_success"] = success_rate(list(meter.recent_successes)[-FINAL_EPISODES:])
    if first := next((point for point in meter.curve if point.success_rate >= SUCCESS_BAR), None):
        columns |= {
            "steps_to_75": first.env_steps,
            "seconds_to_75": first.seconds,
            "cpu_seconds_to_75": first.cpu_seconds,
        }
    return columns


def first_solved(problem: Problem, meter: Meter) -> CurvePoint | None:
    bar = problem.solved
    return next((p for p in meter.curve if bar and bar.is_met(p.mean_return, p.success_rate, p.episodes)), None)


def _solved_columns(problem: Problem, meter: Meter) -> dict[str, float]:
    first = first_solved(problem, meter)
    return {"steps_to_solved": first.env_steps, "cpu_seconds_to_solved": first.cpu_seconds} if first else {}


def _demo_columns(fitted: Fitted | None) -> dict[str, float]:
    """A cut episode says nothing of what its teacher would have got."""
    if fitted is None:
        return {}
    whole = [episode for episode in fitted.demos if not episode.cut]
    return {
        "demo_return": _mean(fitted.whole_returns),
        "demo_success_rate": success_rate([math.nan if e.success is None else e.success for e in whole]),
        "demo_successful_length": _mean([len(episode) for episode in whole if episode.success]),
    }


def _plain_settings(agent: Agent, contestant: Contestant) -> dict[str, Any]:
    settings = {**settings_as_dict(agent.settings, contestant.settings), **agent.chosen}
    return {
        name: value if isinstance(value, str | int | float | None) else getattr(value, "__qualname__", repr(value))
        for name, value in settings.items()
    }


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if len(values) else math.nan
