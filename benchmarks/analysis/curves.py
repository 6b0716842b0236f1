"""One agent's checkpoints, over its seeds."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from gym_demogrid.benchmarks.analysis.intervals import Estimate, estimate
from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.benchmarks.trial.run import Run

EARLY_SHARE = 0.05


class Curves:
    """A run that stopped early holds its last value."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = [run for run in runs if run.curve]
        self.marks = sorted({point.spent for run in self.runs for point in run.curve})

    def __bool__(self) -> bool:
        return bool(self.runs)

    @cached_property
    def _table(self) -> np.ndarray:
        table = np.full((len(self.marks), len(self.runs), len(CurvePoint._fields)), np.nan)
        for at, run in enumerate(self.runs):
            table[np.searchsorted(self.marks, [point.spent for point in run.curve]), at] = run.curve
        for earlier, row in pairwise(table):
            np.copyto(row, earlier, where=np.isnan(row))
        return table

    def values(self, column: str) -> np.ndarray:
        """`[mark, run]`."""
        return self._table[..., CurvePoint._fields.index(column)]

    def along(self, column: str) -> list[Estimate]:
        return [estimate(row) for row in self.values(column)]

    def mean_over(self, column: str, share: float = 1.0) -> Estimate:
        """Over the first `share` of the budget. Each checkpoint stands for the stretch that it ends."""
        count = int(np.searchsorted(self.marks, np.ceil(share * max(self.marks, default=0)), side="right"))
        if count < 2:
            return estimate([])
        values = self.values(column)[1:count]
        weights = np.diff(self.marks[:count])[:, np.newaxis] * np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return estimate(np.nansum(values * weights, axis=0) / weights.sum(axis=0))
