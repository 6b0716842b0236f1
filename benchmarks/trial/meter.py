"""The runner's count of an agent's training, and the checkpoints along the way."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.benchmarks.trial.allowance import CALL
from gym_demogrid.benchmarks.trial.problem import Budget
from gym_demogrid.recipes.scoring import Score

CHECKPOINTS = 20
EARLY_CHECKPOINTS = (0.25, 0.5)  # Between the first two, where demonstrations make the most difference.
RECENT_EPISODES = 100


class BudgetSpent(BaseException):
    """Ends `learn`. Not an Exception, so that an agent's own `except Exception` does not swallow it."""


class CurvePoint(NamedTuple):
    spent: int  # The point of the budget, in its unit. It is the same for every seed.
    env_steps: int
    seconds: float
    cpu_seconds: float
    train_return: float  # Over the training episodes that ended since the last checkpoint.
    mean_return: float
    success_rate: float
    mean_stage: float
    episodes: int  # Those three are over this many. They are NaN where the run could not yet afford any.


NOT_PLAYED = Score(math.nan, 0, math.nan, math.nan, False)


def success_rate(verdicts: Sequence[float] | np.ndarray) -> float:
    """NaN if none is known. Some envs speak only of their successes, so the rest count as failures."""
    return math.nan if np.isnan(verdicts).all() else float(np.nansum(verdicts) / len(verdicts))


def means(episodes: Sequence[Score]) -> Score:
    if not episodes:
        return NOT_PLAYED
    table = np.array(episodes, float)
    return Score(*table.mean(axis=0).tolist())._replace(success=success_rate(table[:, 2]))


class Tally:
    """Takes the meter's place beside envs in another process."""

    def __init__(self) -> None:
        self.steps, self.returns, self.successes = 0, list[float](), list[float]()

    def allow(self, steps: int) -> None:
        """The meter decides, once it is charged."""

    def log(self, returns: Sequence[float], successes: Sequence[float]) -> None:
        self.returns += returns
        self.successes += successes

    def abandon(self, episodes: int) -> None:
        """Remote lanes are reset only once."""


class Meter:
    _COUNTS = ("steps", "_calls", "episodes", "queries", "_return_sum", "_return_count")
    _QUEUES = ("recent_returns", "recent_successes", "_marks")

    def __init__(
        self,
        budget: Budget,
        most_steps: int,
        play: Callable[[], list[Score]],
        should_stop: Callable[[CurvePoint], bool],
    ) -> None:
        self.budget, self._most_steps, self._play, self._should_stop = budget, most_steps, play, should_stop
        self.steps = self.episodes = self.queries = self._calls = 0
        self._width = 1
        self.curve: list[CurvePoint] = []
        self.recent_returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self.recent_successes: deque[float] = deque(maxlen=RECENT_EPISODES)
        places = (*EARLY_CHECKPOINTS, *range(CHECKPOINTS + 1))
        self._marks = deque(sorted({math.ceil(budget.amount * at / CHECKPOINTS) for at in places}))
        self._mark_count = len(self._marks)
        self._return_sum, self._return_count = 0.0, 0
        self._started, self._paused_seconds = self._clocks(), np.zeros(2)
        self.stopped = False

    def state_dict(self) -> dict[str, Any]:
        queues = {name: list(getattr(self, name)) for name in self._QUEUES}
        counts = {name: getattr(self, name) for name in self._COUNTS}
        return {**queues, **counts, "curve": list(map(list, self.curve)), "seconds": self.seconds()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self._COUNTS:
            setattr(self, name, state[name])
        for name in self._QUEUES:
            setattr(self, name, deque(state[name], getattr(self, name).maxlen))
        self.curve = [CurvePoint(*point) for point in state["curve"]]
        self._started = self._clocks() - self._paused_seconds - state["seconds"]

    @staticmethod
    def _clocks() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time()])

    def seconds(self) -> list[float]:
        """Wall-clock and processor time spent in training, evaluation aside."""
        return (self._clocks() - self._started - self._paused_seconds).tolist()

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self._clocks()
        yield
        self._paused_seconds += self._clocks() - before

    @property
    def spent(self) -> int:
        return self.steps if self.budget.unit == "steps" else self.episodes

    @property
    def next_mark(self) -> int:
        return self._marks[0]

    @property
    def work(self) -> float:
        """The training that the curve so far is set against. Where the total is known, each point gets its share."""
        if self.budget.unit != "steps":
            return self.steps + CALL * self._calls
        calls_a_step = self._calls / self.steps if self.steps else 1 / self._width
        return self.budget.amount * (1 + CALL * calls_a_step) * (1 - len(self._marks) / self._mark_count)

    def allow(self, steps: int = 1) -> None:
        """Call this before taking `steps` more steps. By then the agent has learned from the earlier ones."""
        spent = self.spent
        if self.stopped or spent >= self.budget.amount or self.steps + steps > self._most_steps:
            raise BudgetSpent
        self._calls += 1
        if spent >= self._marks[0]:
            self._width = max(steps, 1)
            while spent >= self._marks[0]:
                mark = self._marks.popleft()
            with self.paused():
                scores = self._play()
            self._note(mark, scores)
            if self._should_stop(self.curve[-1]):
                self.stopped = True
                raise BudgetSpent

    def log(self, returns: Sequence[float] | np.ndarray, successes: Sequence[float] | np.ndarray) -> None:
        self.episodes += len(returns)
        self._return_sum, self._return_count = (
            self._return_sum + float(np.sum(returns)),
            self._return_count + len(returns),
        )
        self.recent_returns.extend(returns[-RECENT_EPISODES:])
        self.recent_successes.extend(successes[-RECENT_EPISODES:])

    def abandon(self, episodes: int) -> None:
        """An episode that the agent resets halfway is spent too."""
        self.episodes += episodes

    def finish(self, final: list[Score]) -> None:
        """The final evaluation is the curve's last point."""
        if self.steps and not self.stopped:
            # Envs side by side stop up to one round short of the budget. Otherwise the agent quit early.
            self._note(self.budget.amount if len(self._marks) == 1 else self.spent, final)

    def _note(self, mark: int, scores: list[Score]) -> None:
        train_return = self._return_sum / self._return_count if self._return_count else math.nan
        self._return_sum, self._return_count, mean = 0.0, 0, means(scores)
        held_out = mean.episode_return, mean.success, mean.stage, len(scores)
        seconds, cpu_seconds = self.seconds()
        self.curve.append(CurvePoint(mark, self.steps, seconds, cpu_seconds, train_return, *held_out))
