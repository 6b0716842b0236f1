"""Means over seeds, and how far they may be off. See docs/answers.md."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

ALPHA = 0.04  # A little under the 5% that is promised.
INTERVAL, RANGE = "95%", "range"
UNSEEN = 3.7  # What n seeds never showed may still happen on 3.7 in n: Clopper and Pearson's bound at 95%.
MOST_ENUMERATED, MOST_DRAWN, DRAWN_SUBSETS = 14, 500, 2**14 - 1

Values = Sequence[float] | np.ndarray


class Bounds(NamedTuple):
    """The worst and best returns that are known to be possible. `exact` says that none can be better."""

    worst: float
    best: float
    exact: bool = False

    @property
    def span(self) -> float:
        return self.best - self.worst or abs(self.best) or 1.0

    @property
    def ceiling(self) -> float:
        """Where no optimum is known, the best so far need not be the best."""
        return self.best if self.exact else self.best + self.span / 2

    def figure(self, value: float, reach: float = 0.0, sign: str = "-") -> str:
        """To about a thousandth of the span, and to no more than two digits of how far it may be off."""
        if math.isnan(value):
            return "-"
        decimals = 2 - math.floor(math.log10(self.span / 2))
        if reach > 0:
            decimals = min(decimals, 1 - math.floor(math.log10(reach)))
        rounded = round(value, max(decimals, 0)) + 0.0  # Never "-0".
        return format(rounded, f"{sign if rounded else '-'},.{max(decimals, 0)}f")


class Estimate(NamedTuple):
    """The ends are NaN for a single seed, and all three numbers are where there is nothing to average."""

    mean: float
    low: float
    high: float
    kind: str = RANGE

    def text(self, bounds: Bounds, sign: str = "-") -> str:
        if math.isnan(self.low):
            return bounds.figure(self.mean, sign=sign)
        reach = (self.high - self.low) / 2
        if sign == "+" and self.mean:  # A small difference still shows its first digit.
            reach = min(reach, 10 * abs(self.mean))
        mean, low, high = (bounds.figure(value, reach, sign) for value in self[:3])
        if self.kind == INTERVAL:
            return f"{mean} [{low}, {high}]"
        return f"{mean} (every seed)" if low == high else f"{mean} (range {low} to {high})"

    def above(self, other: Estimate) -> bool:
        """Whether the two are apart, by more than rounding, with this one on top."""
        return self.low > other.high and not math.isclose(self.low, other.high, abs_tol=1e-12)


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def _finite(values: Values) -> np.ndarray:
    known = np.asarray(values, float)
    return known[np.isfinite(known)]


def seeds_range(values: Values) -> Estimate:
    known = _finite(values)
    if len(known) < 2:
        return Estimate(float(known[0]), math.nan, math.nan) if len(known) else UNKNOWN
    low, high = float(known.min()), float(known.max())
    return Estimate(min(max(float(known.mean()), low), high), low, high)


@lru_cache(maxsize=6)
def _subsets(count: int) -> np.ndarray:
    """Each row averages one subset: all of them for a few values, or else a fixed random draw."""
    if count <= MOST_ENUMERATED:
        members = np.arange(1, 2**count)[:, np.newaxis] >> np.arange(count) & 1
    else:
        members = np.random.default_rng(0).integers(2, size=(DRAWN_SUBSETS, count), dtype=np.uint8)
        members = members[members.any(axis=1)]
    return members / members.sum(axis=1, keepdims=True)


def sign_flip_interval(values: np.ndarray, alpha: float) -> tuple[float, float] | None:
    """The centres that an exact sign-flip test does not reject. None if so few values cannot reach `alpha`.

    The means of all subsets cut the line into stretches that are equally likely to hold the centre (Hartigan, 1969).
    """
    count = len(values)
    if count > MOST_DRAWN or (count > 100 and alpha / 2 * DRAWN_SUBSETS < 2):  # The test's normal limit.
        z = NormalDist().inv_cdf(1 - alpha / 2)
        reach = z * float(values.std()) / math.sqrt(count - z * z)
        return float(values.mean()) - reach, float(values.mean()) + reach
    means = _subsets(count) @ values
    left_out = int(alpha / 2 * (len(means) + 1))
    if not left_out:
        return None
    means.partition((left_out - 1, -left_out))
    return float(means[left_out - 1]), float(means[-left_out])


def as_seen(values: Values) -> Estimate:
    """How far the mean may be off, if the seeds have shown every kind of outcome. For rules, and never shown."""
    known, whole = _finite(values), seeds_range(values)
    ends = sign_flip_interval(known, ALPHA) if whole.low < whole.high else None
    return Estimate(whole.mean, *ends) if ends else whole


def room_for_the_unseen(count: int, below: float, above: float) -> tuple[float, float]:
    """How far a mean may be too high, and too low, if an outcome that far below or above it has not come up yet."""
    share = min(UNSEEN / count, 1.0)
    return share * below, share * above


def estimate(values: Values, bounds: Bounds) -> Estimate:
    """A 95% interval for the mean where that says more than the seeds' range, and otherwise that range."""
    known, whole = _finite(values), seeds_range(values)
    ends = sign_flip_interval(known, ALPHA) if whole.low < whole.high else None
    if ends is None:
        return whole
    mean = whole.mean
    down, up = room_for_the_unseen(len(known), mean - bounds.worst, bounds.ceiling - mean)
    low, high = min(ends[0], mean - down), max(ends[1], mean + up)
    return Estimate(mean, low, high, INTERVAL) if high - low < whole.high - whole.low else whole
