"""Means over seeds, with bootstrap intervals."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
RESAMPLES = 2000


class Estimate(NamedTuple):
    """The bounds are NaN for a single seed, and all three are where there is nothing to average."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, resampled: np.ndarray) -> "Estimate":
        """By percentiles, which give an answer even when most seeds tie."""
        return cls(float(value), *np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist())

    def text(self, digits: int = 3) -> str:
        if math.isnan(self.mean):
            return "-"
        bounds = "" if math.isnan(self.low) else f" [{self.low:.{digits}f}, {self.high:.{digits}f}]"
        return f"{self.mean:.{digits}f}{bounds}"

    def above(self, other: "Estimate") -> bool:
        """Whether the intervals are apart, by more than rounding, with this one on top."""
        return self.low > other.high and not math.isclose(self.low, other.high, abs_tol=1e-12)


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def resamples_for(values: int) -> int:
    """Fewer for thousands of values, to bound the memory."""
    return max(200, min(RESAMPLES, 2**23 // values))


def draw_counts(values: int, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """How often each resample draws each value. A statistic of all resamples is then one matrix product."""
    return rng.multinomial(values, np.full(values, 1 / values), resamples).astype(float)


@lru_cache(maxsize=2)
def _shared_counts(values: int) -> np.ndarray:
    return draw_counts(values, resamples_for(values), np.random.default_rng(0))


def estimate(values: Sequence[float] | np.ndarray) -> Estimate:
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else math.nan, math.nan, math.nan)
    if known.min() == known.max():
        return Estimate(*[float(known[0])] * 3)
    return Estimate.of(known.mean(), _shared_counts(len(known)) @ known / len(known))
