"""Were the demonstrations a springboard or a ceiling? The rules, on plain numbers. See docs/studies.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gym_demogrid.benchmarks.analysis.intervals import UNKNOWN, Estimate

FEWEST_SEEDS = 3
# Shares of the distance from random play to the best return known.
SAME, NEAR, FAR, GOOD = 0.02, 0.05, 0.2, 0.8

SPRINGBOARD, CEILING, CANNOT_TELL = "springboard", "ceiling", "cannot tell"
HIGHER, LOWER, FASTER, SLOWER, EASY, NO_DIFFERENCE = "higher", "lower", "faster", "slower", "easy", "no difference"
ADVICE = {
    "stuck": "It is flat at the demonstrations' level, with room left to the optimum. "
    "Try a higher epsilon floor, or a slower decay.",
    "no headroom": "It is flat, and the demonstrations are already near the optimum. There is nothing to change.",
    "drop": "It drops after initialization. Try a lower learning rate, or a lower initial value.",
    "narrow": "Its training return is good and its held-out return is poor. "
    "Try more exploration, or wider demonstrations.",
    "noisy": "The intervals are too wide to tell. Use more seeds, or more evaluation episodes.",
}


class Scores(NamedTuple):
    """An agent's held-out return, and what else is known of it."""

    final: Estimate
    seeds: int
    curve: Sequence[Estimate] = ()
    throughout: Estimate = UNKNOWN  # The curve's mean over the whole budget.
    training: Estimate = UNKNOWN
    length: Estimate = UNKNOWN  # Of its successful episodes.


class Verdict(NamedTuple):
    kind: str
    quicker: bool  # It is a springboard for matching their return in fewer steps.
    against_control: list[str]  # Empty without a control.
    symptoms: list[str]


def judge(learner: Scores, level: Scores, control: Scores | None, floor: float, optimum: float | None) -> Verdict:
    """`level` is the demonstrations', `control` the same learner without them, and `floor` random play's return."""
    best = max(level.final.mean, learner.final.mean) if optimum is None else optimum
    span = best - floor if best > floor else abs(best) or 1.0
    kind, quicker = _kind(learner, level, span)
    against = [] if control is None else _against(learner, control, level, span)
    flat, headroom = optimum is not None and _flat(learner, level, span), best - level.final.mean
    found = {
        "stuck": flat and headroom > NEAR * span,
        "no headroom": flat and headroom <= NEAR * span,
        "drop": _drops(learner.curve, span),
        "narrow": learner.training.mean >= best - (1 - GOOD) * span
        and _clear_gap(learner.training, learner.final, FAR * span),
        "noisy": kind == CANNOT_TELL and min(learner.seeds, level.seeds) >= FEWEST_SEEDS,
    }
    return Verdict(kind, quicker, against, [name for name, fires in found.items() if fires])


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


def _against(learner: Scores, control: Scores, level: Scores, span: float) -> list[str]:
    """How it ends, and then how it gets there."""
    if min(learner.seeds, control.seeds) < FEWEST_SEEDS:
        return [CANNOT_TELL]
    found = []
    for better, worse, ours, theirs in (
        (HIGHER, LOWER, learner.final, control.final),
        (FASTER, SLOWER, learner.throughout, control.throughout),
    ):
        if (ours.above(theirs) or theirs.above(ours)) and not _same(ours, theirs, span):
            found.append(better if ours.above(theirs) else worse)
    if not found:
        found.append(NO_DIFFERENCE if _same(learner.final, control.final, span) else CANNOT_TELL)
    easy = control.final.above(level.final) and not {HIGHER, FASTER}.intersection(found)
    return found + [EASY] * easy


def _drops(curve: Sequence[Estimate], span: float) -> bool:
    """From one of the first checkpoints: three of the usual 23, since a start can take a few episodes to show."""
    firsts = range(-(-len(curve) // 8))
    return any(_clear_gap(curve[at], later, NEAR * span) for at in firsts for later in curve[at + 1 :])


def _flat(learner: Scores, level: Scores, span: float) -> bool:
    later = [*learner.curve[len(learner.curve) // 2 :], learner.final]
    return bool(learner.curve) and all(abs(point.mean - level.final.mean) <= NEAR * span for point in later)
