"""Do the demonstrations help? The rules, on plain numbers. See docs/answers.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gym_demogrid.benchmarks.analysis.intervals import (
    ALPHA,
    INTERVAL,
    Bounds,
    Estimate,
    room_for_the_unseen,
    seeds_range,
    sign_flip_interval,
)

HELPS, HURTS, NO_DIFFERENCE, CANNOT_TELL = "helps", "hurts", "no difference", "cannot tell"
MARGIN = 0.05  # Of the span of returns.
FEWEST_ALIKE = 10  # Fewer seeds would often miss an outcome that comes up one time in four.
ROUNDING = 1e-9  # Of that span too. Equal returns may have been summed in another order.
# The numbers of seeds at which "auto" asks. Each look has an equal share of the error rate.
LOOKS = (6, 10, 15, 20, 30)


class Paired(NamedTuple):
    """An agent's scores and its control's, seed by seed."""

    ours: np.ndarray
    theirs: np.ndarray
    bounds: Bounds

    @property
    def margin(self) -> float:
        return MARGIN * self.bounds.span


class Answer(NamedTuple):
    word: str
    difference: Estimate


def _tested(pair: Paired, alpha: float) -> tuple[float, float] | None:
    """The differences that an exact test does not reject."""
    ours, theirs, count = pair.ours, pair.theirs, len(pair.ours)
    if count and (ends := sign_flip_interval(ours - theirs, alpha)):
        return ends
    # Too few to flip signs. That all of one agent's runs beat all of the other's is rarer than that each pair does.
    if count and 2 / math.comb(2 * count, count) <= alpha:
        return float(ours.min() - theirs.max()), float(ours.max() - theirs.min())
    return None


def _word(ends: tuple[float, float] | None, pair: Paired) -> str:
    if ends is None:
        return CANNOT_TELL
    (low, high), zero = ends, ROUNDING * pair.bounds.span
    if low > zero or high < -zero:
        return HELPS if low > zero else HURTS
    return NO_DIFFERENCE if max(-low, high) <= pair.margin and len(pair.ours) >= FEWEST_ALIKE else CANNOT_TELL


def _answer(pair: Paired, alpha: float) -> Answer:
    ends, whole = _tested(pair, alpha), seeds_range(pair.ours - pair.theirs)
    word = _word(ends, pair)
    if ends is None:
        return Answer(word, whole)
    worst, best, ours, theirs = pair.bounds.worst, pair.bounds.ceiling, pair.ours.mean(), pair.theirs.mean()
    below, above = max(ours - worst, best - theirs), max(best - ours, theirs - worst)
    down, up = room_for_the_unseen(len(pair.ours), below, above)
    widened = min(ends[0], whole.mean - down), max(ends[1], whole.mean + up)
    # Failures that have not come up could outweigh what the seeds show. No interval can be vouched for then.
    vouched = _word(widened, pair) == word and (pair.bounds.exact or whole.low < whole.high)
    return Answer(word, Estimate(whole.mean, *widened, INTERVAL) if vouched else whole)


def answers(pairs: Sequence[Paired], sequential: bool = False) -> list[Answer]:
    """The chance of any false "helps" or "hurts" among them is at most 5%, by Holm's step-down."""
    alpha = ALPHA / len(LOOKS) if sequential else ALPHA
    found: dict[int, Answer] = {}
    undecided = list(range(len(pairs)))
    while undecided:
        found |= {at: _answer(pairs[at], alpha / len(undecided)) for at in undecided}
        left = [at for at in undecided if found[at].word not in (HELPS, HURTS)]
        undecided = left if len(left) < len(undecided) else []
    return [found[at] for at in range(len(pairs))]


def next_look(answer: Answer, seeds: int) -> int | None:
    """How many seeds "auto" wants next."""
    # A count between looks means that runs have failed, and more would too.
    return LOOKS[LOOKS.index(seeds) + 1] if answer.word == CANNOT_TELL and seeds in LOOKS[:-1] else None
