"""An env's runs, averaged over seeds: the tables that the terminal and the report both show."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.fixed import RandomAgent
from gym_demogrid.benchmarks.analysis.curves import EARLY_SHARE, Curves
from gym_demogrid.benchmarks.analysis.intervals import Estimate, estimate
from gym_demogrid.benchmarks.evaluation import evaluate
from gym_demogrid.benchmarks.meter import means
from gym_demogrid.benchmarks.plan import Entry
from gym_demogrid.benchmarks.problem import EVALUATION, Problem
from gym_demogrid.benchmarks.run import SUCCESS_BAR, Run
from gym_demogrid.worlds.table import TableEnv

Table = list[list[str]]  # The first row is the heading.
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
        return self.problem.optimum()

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
        """A column of results.csv, or "throughout" for the held-out curve's mean."""
        return self.curves[agent].mean_over("mean_return") if column == "throughout" else self.estimate(agent, column)

    def exact_values(self, agent: str) -> np.ndarray | None:
        """What a bandit learner's estimates should approach."""
        if not self.finished[agent][0].estimates:
            return None
        return getattr(self.env, self.entries[agent].contestant.agent_class().estimated, None)

    def median_score(self, agent: str) -> str:
        if not (runs := self.by_agent.get(agent)):
            return "-"
        success = np.median([run.success_rate for run in runs])
        return f"{np.median([run.mean_return for run in runs]):.3f}" if np.isnan(success) else f"{success:.1%}"

    @property
    def facts(self) -> list[str]:
        problem = self.problem
        if problem.fixed_policies:
            return ["one episode from each reset seed"]
        facts, demo_return = [f"budget {problem.budget}"], self.demo_return
        if problem.has_demos and not math.isnan(demo_return):
            recorded = problem.recorded
            origin = (
                f"{len(recorded)} recorded"
                if recorded
                else f"{problem.demo_count} scripted (error rate {problem.error_rate:g})"
            )
            facts.append(f"demonstrations: {origin}, mean return {demo_return:.3f}")
        count = problem.evaluation_episodes
        where = f"from {len(problem.starts)} starts" if problem.starts else "on held-out seeds"
        facts.append(f"evaluation: {count} episode{'s' * (count > 1)} {where}")
        if self.optimum is not None:
            facts.append(f"optimum {self.optimum:.3f}")
        if self.scale:
            facts.append(f"random play {self.random_return:.3f}")
        for agent, (own, *_) in self.entries.items():
            count = len(own.recorded or ()) or own.demo_count
            differences = [str(own.budget)] * (own.budget != problem.budget)
            differences += [f"{count} demonstrations"] * (count != (len(problem.recorded or ()) or problem.demo_count))
            if differences:
                facts.append(f"{agent} has {' and '.join(differences)}")
        return facts

    def _seeds(self, agent: str) -> str:
        failed = sum(run.agent == agent and run.status != "ok" for run in self.all_runs)
        return f"{len(self.by_agent[agent])}{f' ({failed} failed)' if failed else ''}"

    def _mean(self, agent: str, column: str, pattern: str) -> str:
        known = [value for run in self.by_agent[agent] if not math.isnan(value := getattr(run, column))]
        return format(np.mean(known), pattern) if known else "-"

    def main_table(self) -> Table:
        if self.problem.fixed_policies:
            return self._policy_table()
        rows = [
            [
                agent,
                self._seeds(agent),
                self.estimate(agent, "mean_return").text(),
                f"{self.scaled(agent).mean():.2f}" if self.scale and agent in self.finished else "-",
                self._mean(agent, "success_rate", ".1%"),
                self._mean(agent, "train_return", ".3f"),
                self._mean(agent, "env_steps", ",.0f"),
                self._mean(agent, "train_seconds", ".2f"),
            ]
            for agent in self.by_agent
        ]
        heading = [
            "Agent",
            "Seeds",
            "Held-out return [95%]",
            "Scaled",
            "Success",
            "Training return",
            "Steps",
            "Seconds",
        ]
        return [heading, *rows]

    def _policy_table(self) -> Table:
        rows = [["Policy", "Episodes", "Mean return [95%]", "Median", "Range", "Success"]]
        for agent in self.finished:
            returns = self.returns(agent)
            spread = f"{np.median(returns):g}", f"{returns.min():g} to {returns.max():g}"
            mean, success = self.estimate(agent, "mean_return").text(2), self._mean(agent, "success_rate", ".1%")
            rows.append([agent, self._seeds(agent), mean, *spread, success])
        return rows

    def value_table(self) -> Table:
        """Bandit learners' final estimates, beside the exact values."""
        rows = []
        for agent, runs in self.finished.items():
            if (exact := self.exact_values(agent)) is not None:
                final = np.mean([run.estimates[-1] for run in runs], axis=0)
                rows += [[name, *(f"{value:.4f}" for value in row)] for name, row in ((agent, final), ("exact", exact))]
        return [["Final estimates", *self.env.action_names], *rows] if rows else []

    def learning_table(self) -> Table:
        """How soon the agents that train succeed. Empty where the env does not report success."""
        rows = []
        for agent, runs in self.by_agent.items():
            if any(run.env_steps and not math.isnan(run.success_rate) for run in runs):
                reached = sum(not math.isnan(run.steps_to_75) for run in runs)
                passed = sum(run.final_25_success >= SUCCESS_BAR for run in runs)
                speed = self._mean(agent, "steps_to_75", ",.0f"), self._mean(agent, "seconds_to_75", ".2f")
                early = self.curves[agent].mean_over("train_return", EARLY_SHARE).text()
                rows.append([agent, early, f"{reached} of {len(runs)}", *speed, f"{passed} of {len(runs)}"])
        heading = ["Agent", "Early return", "Reached 75%", "Steps to 75%", "Seconds to 75%", "Solved 75% of final 25"]
        return [heading, *rows] if rows else []

    def start_table(self) -> Table:
        starts = self.problem.starts[: self.problem.evaluation_episodes]
        rows = []
        for agent, runs in self.by_agent.items():
            if runs:
                returns = np.array([[episode.episode_return for episode in run.episodes] for run in runs])
                rows.append([agent, *(f"{returns[:, at :: len(starts)].mean():.3f}" for at in range(len(starts)))])
        return [["Agent", *map(str, starts)], *rows] if starts and rows else []
