"""Means over seeds, with bootstrap intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap

CONFIDENCE = 0.95
RESAMPLES = 2000


class Estimate(NamedTuple):
    """The bounds are NaN for a single seed, and all three are where there is nothing to average."""

    mean: float
    low: float
    high: float

    def text(self, digits: int = 3) -> str:
        if math.isnan(self.mean):
            return "-"
        bounds = "" if math.isnan(self.low) else f" [{self.low:.{digits}f}, {self.high:.{digits}f}]"
        return f"{self.mean:.{digits}f}{bounds}"


def estimate(values: Sequence[float] | np.ndarray) -> Estimate:
    known = np.array([value for value in values if math.isfinite(value)])
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else math.nan, math.nan, math.nan)
    if known.min() == known.max():
        return Estimate(*[float(known[0])] * 3)
    # Percentiles, because the default method gives no answer when most seeds tie.
    interval = bootstrap(
        (known,),
        np.mean,
        n_resamples=RESAMPLES,
        batch=max(1, 2**22 // len(known)),
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(float(known.mean()), float(interval.low), float(interval.high))
