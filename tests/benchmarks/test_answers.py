"""The statistics behind "helps" and "hurts": exact where they claim to be, and right as often as they promise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gym_demogrid.benchmarks.analysis import calibration
from gym_demogrid.benchmarks.analysis.answers import Paired, answers
from gym_demogrid.benchmarks.analysis.intervals import Bounds, Estimate, estimate, sign_flip_interval
from gym_demogrid.benchmarks.planning.options import USUAL_SEEDS

UNIT = Bounds(0, 1, exact=True)


@pytest.fixture(scope="module")
def pools():
    real = calibration.real_pool({"agents": ["q-demo-init", "q"], "debug": True}, range(400))
    return [real, *calibration.synthetic_pools(np.random.default_rng(0)).values()]


@pytest.mark.parametrize("seeds", [2, 3, 5, 8, USUAL_SEEDS, 20, None])
def test_an_agent_against_itself_seldom_gets_an_answer(pools, seeds):
    wrong = [calibration.false_answers(pool, seeds, 300, np.random.default_rng(0)) for pool in pools]
    assert np.mean(wrong) <= 0.05 and max(wrong) <= 0.075  # Two standard errors of 300 draws.


def test_the_usual_seeds_find_a_large_effect(pools):
    assert all(calibration.power(pool, USUAL_SEEDS, 300, np.random.default_rng(0)) >= 0.8 for pool in pools)


@pytest.mark.parametrize("seeds", [5, 10, 20])
@pytest.mark.parametrize("of_difference", [True, False])
def test_what_is_labelled_95_covers(pools, seeds, of_difference):
    found = [calibration.coverage(pool, seeds, 200, np.random.default_rng(0), of_difference) for pool in pools]
    assert not any(each.covered < 0.9 for each in found) and min(each.bootstrap for each in found) < 0.85
    assert seeds == 5 or any(each.labelled > 0.5 for each in found)


def test_auto_needs_few_seeds_for_a_clear_case():
    rng = np.random.default_rng(0)
    pool = calibration.Pool(rng.normal(6, 1, 400), rng.normal(3, 1, 400), 0)
    found = [calibration.until_clear(pool, *rng.choice(np.transpose(pool[:2]), 30).T) for _ in range(200)]
    assert {answer.word for answer, _ in found} == {"helps"} and np.mean([seeds for _, seeds in found]) <= 10


def test_many_comparisons_together_are_wrong_no_more_often_than_one():
    tables = np.random.default_rng(0).random((400, 8, 2, USUAL_SEEDS))
    words = [{each.word for each in answers([Paired(*pair, UNIT) for pair in table])} for table in tables]
    assert np.mean([bool(each & {"helps", "hurts"}) for each in words]) <= 0.06


@pytest.mark.parametrize("seed", range(5))
def test_the_interval_holds_just_the_centres_that_scipys_sign_flip_test_accepts(seed):
    values = np.random.default_rng(seed).exponential(size=9)
    low, high = sign_flip_interval(values, 0.05)

    def accepted(centre):
        return stats.permutation_test([values - centre], np.mean, permutation_type="samples").pvalue > 0.05

    assert [accepted(at) for at in (low - 1e-6, low + 1e-6, high - 1e-6, high + 1e-6)] == [False, True, True, False]


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=13))
def test_swapping_agent_and_control_mirrors_the_answer(pairs):
    ours, theirs = np.transpose(pairs) / 8
    (one,), (other,) = answers([Paired(ours, theirs, UNIT)]), answers([Paired(theirs, ours, UNIT)])
    assert other.word == {"helps": "hurts", "hurts": "helps"}.get(one.word, one.word)
    mean, low, high, _ = one.difference
    assert other.difference[:3] == pytest.approx((-mean, -high, -low), nan_ok=True) and not (low > mean or high < mean)


@pytest.mark.parametrize(
    ("ours", "theirs", "word"),
    [
        ([1] * 4, [0] * 4, "helps"),
        ([1] * 3, [0] * 3, "cannot tell"),
        ([1] * 9, [1] * 9, "cannot tell"),
        ([0.1 + 0.2] * 12, [0.3] * 12, "no difference"),
        ([0.5, 0.52] * 6, [0.51] * 12, "no difference"),
        ([0, 1] * 6, [0.5] * 12, "cannot tell"),
        ([0.49] * 12, [0.5] * 12, "hurts"),
    ],
)
def test_each_answer(ours, theirs, word):
    assert answers([Paired(np.array(ours, float), np.array(theirs, float), UNIT)])[0].word == word


def test_many_seeds_give_the_normal_interval():
    values = np.random.default_rng(0).normal(size=400)
    mean, low, high, kind = estimate([*values, np.nan], Bounds(-3, 3))
    assert (mean - low, high - mean) == pytest.approx([2 * values.std() / 20] * 2, rel=0.1) and kind == "95%"


@pytest.mark.parametrize(
    ("found", "bounds", "sign", "text"),
    [
        (estimate([], UNIT), UNIT, "-", "-"),
        (estimate([0.25], UNIT), UNIT, "-", "0.250"),
        (estimate([1, 1], UNIT), UNIT, "-", "1.000 (every seed)"),
        (estimate([0, 1, 1], UNIT), UNIT, "-", "0.67 (range 0.00 to 1.00)"),
        (Estimate(1234.567, 1100.1, 1400.9, "95%"), Bounds(0, 5000), "+", "+1,235 [+1,100, +1,401]"),
        (Estimate(-0.002, -0.39, 0), UNIT, "+", "-0.002 (range -0.390 to 0.000)"),
    ],
)
def test_figures_carry_the_digits_that_mean_something(found, bounds, sign, text):
    assert found.text(bounds, sign) == text
