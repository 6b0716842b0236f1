"""The second question: were the demonstrations a springboard or a ceiling? The rules, on plain numbers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gym_demogrid.benchmarks.analysis.answers import CANNOT_TELL
from gym_demogrid.benchmarks.analysis.intervals import UNKNOWN, Estimate

FEWEST_SEEDS = 3
# Shares of the distance from random play to the best return known.
SAME, NEAR, LEARNED, FAR, GOOD = 0.02, 0.05, 0.1, 0.2, 0.8

SPRINGBOARD, CEILING, DID_NOT_LEARN, STILL_IMPROVING = "springboard", "ceiling", "did not learn", "still improving"
SYMPTOMS = {
    "stuck": "It is flat at the demonstrations' level, with room left to the optimum.",
    "no headroom": "The demonstrations are already near the optimum, so there is nothing to change.",
    "drop": "It drops after initialization.",
    "narrow": "Its training return is good and its held-out return is poor.",
    "noisy": "Use more seeds, or more evaluation episodes.",
}


class Scores(NamedTuple):
    """An agent's held-out return, and what else is known of it."""

    final: Estimate
    seeds: int
    curve: Sequence[Estimate] = ()
    late_gain: Estimate = UNKNOWN  # From the third quarter of its budget to the last.
    training: Estimate = UNKNOWN
    length: Estimate = UNKNOWN  # Of its successful episodes.


class Verdict(NamedTuple):
    kind: str
    quicker: bool = False  # It is a springboard for matching their return in fewer steps.
    symptoms: Sequence[str] = ()


def judge(learner: Scores, level: Scores | None, floor: float, optimum: float | None) -> Verdict:
    """`level` is the demonstrations', if that is known, and `floor` random play's return."""
    best = max(learner.final.mean, level.final.mean if level else floor) if optimum is None else optimum
    span = best - floor if best > floor else abs(best) or 1.0
    at_the_top = optimum is not None and learner.final.mean >= optimum - SAME * span
    if learner.late_gain.mean > NEAR * span and not at_the_top:
        return Verdict(STILL_IMPROVING)
    if learner.final.mean <= floor + LEARNED * span and not at_the_top:
        return Verdict(DID_NOT_LEARN)
    if level is None or (math.isnan(learner.late_gain.mean) and not at_the_top):
        return Verdict(CANNOT_TELL)
    kind, quicker = _kind(learner, level, span)
    flat, headroom = optimum is not None and _flat(learner, level, span), best - level.final.mean
    found = {
        "stuck": flat and headroom > NEAR * span,
        "no headroom": flat and headroom <= NEAR * span,
        "drop": _drops(learner.curve, span),
        "narrow": learner.training.mean >= best - (1 - GOOD) * span
        and _clear_gap(learner.training, learner.final, FAR * span),
        "noisy": kind == CANNOT_TELL and min(learner.seeds, level.seeds) >= FEWEST_SEEDS,
    }
    return Verdict(kind, quicker, [name for name, fires in found.items() if fires])


def _clear_gap(upper: Estimate, lower: Estimate, gap: float) -> bool:
    return upper.above(lower) and upper.mean - lower.mean > gap


def _same(first: Estimate, second: Estimate, span: float) -> bool:
    """Both intervals lie in a band too thin to hide a difference that matters."""
    bounds = [first.low, first.high, second.low, second.high]
    return all(map(math.isfinite, bounds)) and max(bounds) - min(bounds) <= SAME * span


def _kind(learner: Scores, level: Scores, span: float) -> tuple[str, bool]:
    if min(learner.seeds, level.seeds) < FEWEST_SEEDS:
        return CANNOT_TELL, False
    if learner.final.above(level.final):
        return SPRINGBOARD, False
    if _same(learner.final, level.final, span):
        return (SPRINGBOARD, True) if level.length.above(learner.length) else (CEILING, False)
    return CEILING if level.final.above(learner.final) else CANNOT_TELL, False


def _drops(curve: Sequence[Estimate], span: float) -> bool:
    """From one of the first checkpoints: three of the usual 23, since a start can take a few episodes to show."""
    firsts = range(-(-len(curve) // 8))
    return any(_clear_gap(curve[at], later, NEAR * span) for at in firsts for later in curve[at + 1 :])


def _flat(learner: Scores, level: Scores, span: float) -> bool:
    later = [*learner.curve[len(learner.curve) // 2 :], learner.final]
    return bool(learner.curve) and all(abs(point.mean - level.final.mean) <= NEAR * span for point in later)
