"""The record of one run."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gym_demogrid.benchmarks.planning.contestants import Contestant
from gym_demogrid.benchmarks.planning.notation import describe, qualified
from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.side_by_side import Finished

SUCCESS_BAR = 0.75


@dataclass
class Run:
    """Its plain fields are a row of results.csv. NaN marks what does not apply."""

    env: str
    agent: str
    seed: int
    status: str = "ok"
    mean_return: float = math.nan
    success_rate: float = math.nan
    env_steps: int = 0
    train_seconds: float = math.nan
    train_cpu_seconds: float = math.nan
    train_episodes: int = 0
    train_return: float = math.nan
    final_25_success: float = math.nan
    steps_to_75: float = math.nan
    seconds_to_75: float = math.nan
    cpu_seconds_to_75: float = math.nan
    successful_length: float = math.nan
    demo_return: float = math.nan
    demo_success_rate: float = math.nan
    demo_successful_length: float = math.nan
    budget: str = ""
    error: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    condition: str = ""
    uses_demos: bool = field(default=True, repr=False)
    episodes: list[Finished] = field(default_factory=list, repr=False)
    curve: list[CurvePoint] = field(default_factory=list, repr=False)
    policy: bytes | None = field(default=None, repr=False)
    traceback: str = field(default="", repr=False)
    visits: np.ndarray | None = field(default=None, repr=False)  # These three are from `traces`.
    demo_visits: np.ndarray | None = field(default=None, repr=False)
    actions: np.ndarray | None = field(default=None, repr=False)
    estimates: list[list[float]] = field(default_factory=list, repr=False)  # A bandit learner's, along the curve.

    @property
    def task(self) -> str:
        return qualified(self.env, self.condition)

    @classmethod
    def failed(cls, problem: Problem, contestant: Contestant, seed: int, error: str, details: str = "") -> "Run":
        return cls(
            problem.spec.id,
            contestant.label,
            seed,
            "failed",
            budget=str(problem.budget),
            error=error,
            condition=describe(problem.condition),
            traceback=details,
        )
