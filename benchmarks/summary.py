"""An env's runs, averaged over seeds: the one table that the terminal and the report both show."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gym_demogrid.benchmarks.intervals import Estimate, estimate
from gym_demogrid.benchmarks.problem import Problem
from gym_demogrid.benchmarks.run import SUCCESS_BAR, Run

Table = list[list[str]]  # The first row is the heading.


@dataclass
class Summary:
    problem: Problem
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
    def optimum(self) -> float | None:
        return self.problem.optimum()

    def estimate(self, agent: str, column: str) -> Estimate:
        return estimate([getattr(run, column) for run in self.by_agent[agent]])

    def median_score(self, agent: str) -> str:
        if not (runs := self.by_agent.get(agent)):
            return "-"
        success = np.median([run.success_rate for run in runs])
        return f"{np.median([run.mean_return for run in runs]):.3f}" if np.isnan(success) else f"{success:.1%}"

    @property
    def facts(self) -> list[str]:
        problem = self.problem
        facts = [f"budget {problem.budget}"]
        demo_return = estimate(
            list({run.seed: run.demo_return for run in self.all_runs if run.status == "ok"}.values())
        ).mean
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
        return facts

    def _seeds(self, agent: str) -> str:
        failed = sum(run.agent == agent and run.status != "ok" for run in self.all_runs)
        return f"{len(self.by_agent[agent])}{f' ({failed} failed)' if failed else ''}"

    def _mean(self, agent: str, column: str, pattern: str) -> str:
        known = [value for run in self.by_agent[agent] if not math.isnan(value := getattr(run, column))]
        return format(np.mean(known), pattern) if known else "-"

    def main_table(self) -> Table:
        rows = [
            [
                agent,
                self._seeds(agent),
                self.estimate(agent, "mean_return").text(),
                self._mean(agent, "success_rate", ".1%"),
                self._mean(agent, "train_return", ".3f"),
                self._mean(agent, "env_steps", ",.0f"),
                self._mean(agent, "train_seconds", ".2f"),
            ]
            for agent in self.by_agent
        ]
        return [["Agent", "Seeds", "Held-out return [95%]", "Success", "Training return", "Steps", "Seconds"], *rows]

    def learning_table(self) -> Table:
        """How soon the agents that train succeed. Empty where the env does not report success."""
        rows = []
        for agent, runs in self.by_agent.items():
            if any(run.env_steps and not math.isnan(run.success_rate) for run in runs):
                reached = sum(not math.isnan(run.steps_to_75) for run in runs)
                passed = sum(run.final_25_success >= SUCCESS_BAR for run in runs)
                speed = self._mean(agent, "steps_to_75", ",.0f"), self._mean(agent, "seconds_to_75", ".2f")
                rows.append([agent, f"{reached} of {len(runs)}", *speed, f"{passed} of {len(runs)}"])
        heading = ["Agent", "Reached 75%", "Steps to 75%", "Seconds to 75%", "Solved 75% of final 25"]
        return [heading, *rows] if rows else []

    def start_table(self) -> Table:
        starts = self.problem.starts[: self.problem.evaluation_episodes]
        rows = []
        for agent, runs in self.by_agent.items():
            if runs:
                returns = np.array([[episode.episode_return for episode in run.episodes] for run in runs])
                rows.append([agent, *(f"{returns[:, at :: len(starts)].mean():.3f}" for at in range(len(starts)))])
        return [["Agent", *map(str, starts)], *rows] if starts and rows else []
