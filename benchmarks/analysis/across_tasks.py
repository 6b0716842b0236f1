"""Scaled scores over all tasks, after Agarwal et al. (2021). Seeds are resampled within each task."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gym_demogrid.benchmarks.analysis.intervals import INTERVAL, Bounds, Estimate
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.analysis.tables import Table

MOST_COMPARED = 8  # Columns of the table of improvements.
MOST_ROWS = 50
RESAMPLES = 2000
FEWEST_SEEDS = 30  # With fewer, a bootstrap's interval covers far less than it says, so none is shown.
SHARES = Bounds(0, 2)  # For two decimals.


def draw_counts(values: int, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """How often each resample draws each value. A statistic of all resamples is then one matrix product."""
    return rng.multinomial(values, np.full(values, 1 / values), resamples).astype(float)


class Sample(NamedTuple):
    """One agent's scores on one task, in order. The first row of `counts` is the sample itself."""

    scores: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, scores: Sequence[float] | np.ndarray, resamples: int, rng: np.random.Generator) -> Sample:
        return cls(np.sort(scores), np.vstack([np.ones(len(scores)), draw_counts(len(scores), resamples, rng)]))


def _estimate(values: np.ndarray, samples: Sequence[Sample]) -> Estimate:
    if min(len(sample.scores) for sample in samples) < FEWEST_SEEDS or values.min() == values.max():
        return Estimate(float(values[0]), math.nan, math.nan)
    low, high = np.quantile(values[1:], [0.025, 0.975]).tolist()
    return Estimate(float(values[0]), low, high, INTERVAL)


def interquartile_mean(tasks: Sequence[Sample]) -> Estimate:
    scores = np.concatenate([task.scores for task in tasks])
    order = scores.argsort()
    # Whole scores are dropped, a quarter of them rounded down from each end, as in rliable and SciPy's trim_mean.
    first, last = len(scores) // 4, len(scores) - len(scores) // 4
    reached = np.hstack([task.counts for task in tasks])[:, order].cumsum(axis=1)
    kept = np.diff(reached.clip(first, last), axis=1, prepend=first)
    return _estimate(kept @ scores[order] / (last - first), tasks)


def improvement(ours: Sequence[Sample], theirs: Sequence[Sample]) -> Estimate:
    """The chance that one of our runs beats one of theirs, on a task drawn at random. A tie counts half."""
    chances = []
    for first, second in zip(ours, theirs, strict=True):
        below = np.pad(second.counts.cumsum(axis=1), ((0, 0), (1, 0)))
        beaten = sum(below[:, np.searchsorted(second.scores, first.scores, side)] for side in ("left", "right")) / 2
        chances.append((first.counts * beaten).sum(axis=1) / (len(first.scores) * len(second.scores)))
    return _estimate(np.mean(chances, axis=0), [*ours, *theirs])


def across_tasks(summaries: Sequence[Summary]) -> Table:
    """For the agents that finished on every task with a scale. Empty if there are under two."""
    tasks = [summary for summary in summaries if summary.scale]
    agents = [a for a in (tasks[0].finished if tasks else ()) if all(a in task.finished for task in tasks)][:MOST_ROWS]
    if len(agents) < 2:
        return []
    runs = sum(len(task.finished[agent]) for task in tasks for agent in agents)
    resamples = max(200, min(RESAMPLES, 2**23 // runs))  # Fewer for thousands of runs, to bound the memory.
    rng = np.random.default_rng(0)
    # Rounded, so that equal returns summed in another order still tie.
    samples = {a: [Sample.of(task.scaled(a).round(9), resamples, rng) for task in tasks] for a in agents}
    columns = agents[:MOST_COMPARED]
    rows = [
        [
            agent,
            interquartile_mean(ours).text(SHARES),
            *("" if other == agent else improvement(ours, samples[other]).text(SHARES) for other in columns),
        ]
        for agent, ours in samples.items()
    ]
    return [["Agent", "Interquartile mean", *(f"Beats {agent}" for agent in columns)], *rows]
