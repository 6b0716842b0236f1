"""The record of one run."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.benchmarks.notation import qualified
from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.recipes.scoring import Score

SUCCESS_BAR = 0.75


class Shown(NamedTuple):
    """An evaluation episode, for the report to play again."""

    seed: int | None
    options: dict[str, Any] | None
    actions: Any
    steps: int
    episode_return: float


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
    cut_episodes: int = 0
    steps_to_solved: float = math.nan
    cpu_seconds_to_solved: float = math.nan
    teacher_queries: int = 0
    uses_demos: bool = field(default=True, repr=False)
    episodes: list[Score] = field(default_factory=list, repr=False)
    curve: list[CurvePoint] = field(default_factory=list, repr=False)
    policy: bytes | None = field(default=None, repr=False)
    traceback: str = field(default="", repr=False)
    visits: np.ndarray | None = field(default=None, repr=False)  # These three are from `traces`.
    demo_visits: np.ndarray | None = field(default=None, repr=False)
    actions: np.ndarray | None = field(default=None, repr=False)
    estimates: list[list[float]] = field(default_factory=list, repr=False)  # A bandit learner's, along the curve.
    shown: Shown | None = field(default=None, repr=False)

    @property
    def task(self) -> str:
        return qualified(self.env, self.condition)
