"""One agent's checkpoints, over its seeds."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from gym_demogrid.benchmarks.analysis.intervals import Estimate
from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.benchmarks.trial.run import Run

EARLY_SHARE = 0.05
FEWEST_POINTS = 3  # With fewer, a curve has no shape.
_HELD_OUT = [CurvePoint._fields.index(name) for name in ("mean_return", "success_rate", "mean_stage")]


def middle_half(rows: np.ndarray) -> list[Estimate]:
    """For each row, the mean over seeds, and the quartiles. Nothing where most seeds have no value."""
    rows = np.where(np.isfinite(rows).mean(axis=1, keepdims=True) >= 0.5, rows, np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        columns = np.nanmean(rows, axis=1), *np.nanquantile(rows, [0.25, 0.75], axis=1)
    return [Estimate(*point) for point in np.transpose(columns).tolist()]


class Curves:
    """A run's curve is straight between the points that it played. One that stopped early holds its last value."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = [run for run in runs if run.curve]
        self.marks = sorted({point.spent for run in self.runs for point in run.curve})

    def __bool__(self) -> bool:
        return bool(self.runs)

    @cached_property
    def _table(self) -> np.ndarray:
        table, marks = np.full((len(self.marks), len(self.runs), len(CurvePoint._fields)), np.nan), np.array(self.marks)
        for at, run in enumerate(self.runs):
            table[np.searchsorted(marks, [point.spent for point in run.curve]), at] = run.curve
            played = table[:, at, -1] > 0
            for column in _HELD_OUT if played.any() and not played.all() else ():
                table[:, at, column] = np.interp(marks, marks[played], table[played, at, column], left=np.nan)
        for earlier, row in pairwise(table):
            np.copyto(row, earlier, where=np.isnan(row))
        return table

    def values(self, column: str) -> np.ndarray:
        """`[mark, run]`."""
        return self._table[..., CurvePoint._fields.index(column)]

    def along(self, column: str) -> list[Estimate]:
        return middle_half(self.values(column))

    @cached_property
    def has_shape(self) -> bool:
        points = [sum(point.episodes > 0 for point in run.curve) for run in self.runs]
        return bool(points) and bool(np.median(points) >= FEWEST_POINTS)

    def returns_from(self, floor: float) -> np.ndarray:
        """The held-out returns. Up to a run's first point, they are taken to rise evenly from `floor`."""
        values, marks = self.values("mean_return").copy(), np.array(self.marks)
        for curve in values.T:
            first = int(np.isfinite(curve).argmax())
            curve[:first] = np.interp(marks[:first], [0, marks[first]], [floor, curve[first]])
        return values

    def mean_over(self, values: np.ndarray, start: float = 0.0, end: float = 1.0) -> np.ndarray:
        """For each run, between those shares of the budget. Each checkpoint stands for the stretch that it ends."""
        first, last = np.searchsorted(self.marks, np.ceil(np.array([start, end]) * self.marks[-1]), side="right")
        first = max(first, 1)
        weights = np.diff(self.marks)[first - 1 : last - 1, np.newaxis] * np.isfinite(values[first:last])
        with np.errstate(invalid="ignore"):
            return np.nansum(values[first:last] * weights, axis=0) / weights.sum(axis=0)
