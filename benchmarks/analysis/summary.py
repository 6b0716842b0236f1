"""An env's runs, grouped by agent, and the references that they are measured against."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.fixed import RandomAgent
from gym_demogrid.benchmarks.analysis.curves import EARLY_SHARE, Curves
from gym_demogrid.benchmarks.analysis.intervals import Estimate, estimate
from gym_demogrid.benchmarks.planning.plan import Entry
from gym_demogrid.benchmarks.trial.evaluation import evaluate
from gym_demogrid.benchmarks.trial.meter import means
from gym_demogrid.benchmarks.trial.problem import EVALUATION, Problem
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.worlds.table import TableEnv

RANDOM_PLAY_STEPS = 20_000


@dataclass
class Summary:
    problem: Problem
    entries: dict[str, Entry]  # By label.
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
    def controls(self) -> list[str]:
        """The agents that train without demonstrations."""
        return [agent for agent, runs in self.finished.items() if runs[0].env_steps and not runs[0].uses_demos]

    @cached_property
    def curves(self) -> dict[str, Curves]:
        return {agent: Curves(runs) for agent, runs in self.by_agent.items()}

    @property
    def title(self) -> str:
        return self.problem.name if self.problem.condition else str(self.problem.source)

    @cached_property
    def made_env(self) -> Any:
        """Closed, and only for what it says about itself."""
        with self.problem.make_env() as env:
            return env

    @property
    def env(self) -> Any:
        return self.made_env.unwrapped

    @property
    def layout(self) -> np.ndarray | None:
        return self.env.world.layout if isinstance(self.env, TableEnv) else None

    @cached_property
    def optimum(self) -> float | None:
        return self.problem.optimum(self.env)

    @cached_property
    def random_return(self) -> float:
        """From whole rounds of the evaluation's starts. NaN if the env fails under random play."""
        starts = len(self.problem.starts) or 1
        rounds = min(max(RANDOM_PLAY_STEPS // (self.problem.episode_limit * starts), 5), 5000)
        problem = replace(self.problem, evaluation_episodes=rounds * starts)
        try:
            with problem.make_env() as env:
                played = evaluate(RandomAgent(Setup(problem.source)), problem, env, problem.resets(0, EVALUATION))
        except Exception:  # The env is the user's, and the rest of the report does not need this.
            return math.nan
        return means(played).episode_return

    @cached_property
    def demo_return(self) -> float:
        usual = (run for run in self.all_runs if self.entries[run.agent].problem.demo_count == self.problem.demo_count)
        return estimate(list({run.seed: run.demo_return for run in usual if run.status == "ok"}.values())).mean

    @cached_property
    def scale(self) -> tuple[float, float] | None:
        """The returns that count as 0 and 1: random play's, and the optimum or else the demonstrations'."""
        top = self.demo_return if self.optimum is None else self.optimum
        known = not (self.problem.fixed_policies or math.isnan(top)) and top > self.random_return + 1e-9
        return (self.random_return, top) if known else None

    def scaled(self, agent: str) -> np.ndarray:
        low, high = self.scale or (math.nan, math.nan)
        return (np.array([run.mean_return for run in self.by_agent[agent]]) - low) / (high - low)

    def returns(self, agent: str) -> np.ndarray:
        return np.array([episode.episode_return for run in self.by_agent[agent] for episode in run.episodes])

    def estimate(self, agent: str, column: str) -> Estimate:
        return estimate([getattr(run, column) for run in self.by_agent[agent]])

    def score(self, agent: str, column: str) -> Estimate:
        """A column of results.csv; "throughout", the held-out curve's mean; or "early", the first training return."""
        if column == "early":
            return self.curves[agent].mean_over("train_return", EARLY_SHARE)
        return self.curves[agent].mean_over("mean_return") if column == "throughout" else self.estimate(agent, column)

    def exact_values(self, agent: str) -> np.ndarray | None:
        """What a bandit learner's estimates should approach."""
        if not self.finished[agent][0].estimates:
            return None
        return getattr(self.env, self.entries[agent].contestant.agent_class().estimated, None)
