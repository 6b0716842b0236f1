"""An env's runs, grouped by agent, and the references that they are measured against."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.fixed import RandomAgent
from gym_demogrid.benchmarks.analysis.curves import EARLY_SHARE, Curves
from gym_demogrid.benchmarks.analysis.intervals import Bounds, Estimate, estimate, seeds_range
from gym_demogrid.benchmarks.trial.evaluation import Evaluator
from gym_demogrid.benchmarks.trial.meter import means
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.offers import HasExactValues, HasOptimum, compiled_form, offered
from gym_demogrid.recipes.statistics import Statistics
from gym_demogrid.seeding import Purpose

RANDOM_PLAY_STEPS = 20_000


@dataclass(eq=False)
class Summary:
    problem: Problem
    trials: dict[str, Trial]  # One of each agent's, by label.
    all_runs: list[Run]

    @cached_property
    def by_agent(self) -> dict[str, list[Run]]:
        """The runs that finished. An agent whose runs all failed has an empty list."""
        groups: dict[str, list[Run]] = {run.agent: [] for run in self.all_runs}
        for run in self.all_runs:
            if run.status == "ok":
                groups[run.agent].append(run)
        return groups

    @cached_property
    def finished(self) -> dict[str, list[Run]]:
        return {agent: runs for agent, runs in self.by_agent.items() if runs}

    @cached_property
    def failure_counts(self) -> Counter[str]:
        return Counter(run.agent for run in self.all_runs if run.status != "ok")

    @cached_property
    def curves(self) -> dict[str, Curves]:
        return {agent: Curves(runs) for agent, runs in self.by_agent.items()}

    @property
    def title(self) -> str:
        return (
            self.problem.name
            if self.problem.swept or self.problem.env != self.problem.source.env_id
            else str(self.problem.source)
        )

    @property
    def notes(self) -> list[str]:
        """What makes the figures mean something else than usual."""
        problem = self.problem
        notes = [note for trial in self.trials.values() for note in trial.problem.notes]
        if not problem.evaluation.follows_seeds:
            notes.append(
                "this env does not repeat an episode from its reset seed, so agents may meet different episodes, "
                "and the evaluation's may be among those of training or the demonstrations"
            )
        for agent, runs in self.finished.items():
            if cut := sum(run.cut_episodes for run in runs):
                notes.append(
                    f"{cut:,} of {agent}'s evaluation episodes had not ended after {problem.longest_episode:,} steps "
                    "and were cut, so its return is partial. Set a time limit with max_episode_steps"
                )
        return list(dict.fromkeys(notes))

    @cached_property
    def env(self) -> Env:
        """The evaluation's. Closed, and only for what it says about itself."""
        with closing(self.problem.recipe.for_evaluation.make()) as env:
            return env

    @cached_property
    def optimum(self) -> float | None:
        """The best expected return over the evaluation's starts, where the env can compute it exactly."""
        problem, env = self.problem, offered(self.env, HasOptimum)  # type: ignore[type-abstract]
        if env is None or (problem.evaluation.time_limit or math.inf) < env.max_steps:
            return None
        best = [env.optimal_return(start) for start in problem.starts or [None]]
        return float(np.mean(np.resize(best, problem.evaluation_episodes)))

    @cached_property
    def random_return(self) -> float:
        """From whole rounds of the evaluation's starts. NaN if the env fails under random play."""
        problem, starts = self.problem, len(self.problem.starts) or 1
        try:
            with closing(Evaluator.of(problem, Statistics())) as evaluator:
                agent, steps = RandomAgent(Setup(problem.source)), RANDOM_PLAY_STEPS
                if not compiled_form(evaluator.env):  # In proportion to the runs, since any other env may be slow.
                    played = sum(run.env_steps + sum(score.steps for score in run.episodes) for run in self.all_runs)
                    steps = min(steps, played // 4)
                fewest = min(5, -(-problem.evaluation_episodes // starts)) if steps < RANDOM_PLAY_STEPS else 5
                rounds = min(max(steps // ((problem.evaluation.time_limit or 1000) * starts), fewest), 5000)
                return means(
                    evaluator.play(agent, problem.resets(0, Purpose.EVALUATION, rounds * starts))
                ).episode_return
        except Exception:  # The env is the user's, and the rest of the report does not need this.
            return math.nan

    @cached_property
    def bounds(self) -> Bounds:
        """Of all the returns that are known to be possible."""
        known = [run.mean_return for runs in self.finished.values() for run in runs]
        if self.problem.trains and (len(known) > 1 or self.problem.demo_count):
            known += [self.random_return, self.demo_return if self.problem.demos_are_comparable else math.nan]
        known = [value for value in (*known, self.optimum) if value is not None and math.isfinite(value)] or [0.0]
        return Bounds(min(known), max(known), exact=self.optimum is not None)

    @property
    def floor(self) -> float:
        return self.bounds.worst if math.isnan(self.random_return) else self.random_return

    @cached_property
    def demo_return(self) -> float:
        usual = (run for run in self.all_runs if self.trials[run.agent].problem.demo_count == self.problem.demo_count)
        return seeds_range(list({run.seed: run.demo_return for run in usual if run.status == "ok"}.values())).mean

    @cached_property
    def scale(self) -> tuple[float, float] | None:
        """The returns that count as 0 and 1: random play's, and the optimum or else the demonstrations'."""
        teacher = self.demo_return if self.problem.demos_are_comparable else math.nan
        top = teacher if self.optimum is None else self.optimum
        known = self.problem.trains and not math.isnan(top) and top > self.random_return + 1e-9
        return (self.random_return, top) if known else None

    def scaled(self, agent: str) -> np.ndarray:
        low, high = self.scale or (math.nan, math.nan)
        return (np.array([run.mean_return for run in self.by_agent[agent]]) - low) / (high - low)

    def returns(self, agent: str) -> np.ndarray:
        return np.array([episode.episode_return for run in self.by_agent[agent] for episode in run.episodes])

    def estimate(self, agent: str, column: str) -> Estimate:
        """Of a return or a success rate."""
        return estimate(
            self.values(agent, column), Bounds(0, 1, exact=True) if column == "success_rate" else self.bounds
        )

    def values(self, agent: str, column: str) -> np.ndarray:
        values = np.array([vars(run)[column] for run in self.by_agent[agent]], float)
        # An env that speaks only of its successes says nothing in a run that has none.
        return np.nan_to_num(values) if column == "success_rate" and self.reports_success else values

    @cached_property
    def reports_success(self) -> bool:
        return any(not math.isnan(run.success_rate) for run in self.all_runs)

    def throughout(self, agent: str) -> np.ndarray:
        """For each run, the mean of its held-out curve. Empty if the curves have too few points."""
        curves = self.curves[agent]
        return curves.mean_over(curves.returns_from(self.floor)) if curves.has_shape else np.zeros(0)

    def score(self, agent: str, column: str) -> Estimate:
        """A column of results.csv; "throughout", the held-out curve's mean; or "early", the first training return."""
        if column not in ("early", "throughout"):
            return self.estimate(agent, column)
        curves = self.curves[agent]
        if column == "throughout" or not curves:
            return estimate(self.throughout(agent), self.bounds)
        return estimate(curves.mean_over(curves.values("train_return"), end=EARLY_SHARE), self.bounds)

    @property
    def action_names(self) -> tuple[str, ...]:
        env = offered(self.env, HasExactValues)  # type: ignore[type-abstract]
        return env.action_names if env else ()

    def exact_values(self, agent: str) -> np.ndarray | None:
        """What a bandit learner's estimates should approach."""
        env = offered(self.env, HasExactValues)  # type: ignore[type-abstract]
        if env is None or not self.finished[agent][0].estimates:
            return None
        return env.exact_values(self.trials[agent].contestant.agent_class().estimated)
