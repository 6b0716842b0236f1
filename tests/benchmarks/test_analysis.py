"""Verdicts, symptoms and statistics: each where it must fire, and where it must not."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from gym_demogrid import collect_demos
from gym_demogrid.benchmarks import bench
from gym_demogrid.benchmarks.analysis.across_tasks import Sample, improvement, interquartile_mean
from gym_demogrid.benchmarks.analysis.findings import findings, ranking
from gym_demogrid.benchmarks.analysis.intervals import Estimate, estimate
from gym_demogrid.benchmarks.analysis.verdicts import Scores, judge
from gym_demogrid.benchmarks.report.board import stalls


def about(mean, reach=0.005):
    return Estimate(mean, mean - reach, mean + reach)


def scores(*curve, reach=0.005, seeds=10, **more):
    points = [about(value, reach) for value in curve]
    more = {name: about(value) for name, value in more.items()}
    return Scores(points[-1], seeds, points if len(points) > 1 else (), about(np.mean(curve), reach), **more)


def verdict(learner, level=None, control=None, optimum=1.0):
    return judge(learner, level or scores(0.5), control, 0.0, optimum)


@pytest.mark.parametrize(
    ("learner", "level", "kind"),
    [
        (scores(0.9), scores(0.5), "springboard"),
        (scores(0.3), scores(0.5), "ceiling"),
        (scores(0.5), scores(0.5), "ceiling"),
        (scores(0.5, length=20), scores(0.5, length=30), "springboard"),
        (scores(0.5, length=30), scores(0.5, length=20), "ceiling"),
        (scores(0.9, reach=0.45), scores(0.5), "cannot tell"),
        (scores(0.5, reach=0.1), scores(0.5), "cannot tell"),
        (scores(0.9, seeds=2), scores(0.5), "cannot tell"),
        (Scores(estimate([]), 10), scores(0.5), "cannot tell"),
    ],
)
def test_each_verdict(learner, level, kind):
    assert verdict(learner, level).kind == kind


@pytest.mark.parametrize(
    ("learner", "control", "expected"),
    [
        (scores(0.8, 0.9), scores(0.0, 0.9), ["faster"]),
        (scores(0.0, 0.9), scores(0.8, 0.9), ["slower", "easy"]),
        (scores(0.0, 0.9), scores(0.0, 0.9), ["no difference", "easy"]),
        (scores(0.0, 0.2), scores(0.0, 0.2), ["no difference"]),
        (scores(0.0, 0.9), scores(0.0, 0.6), ["higher", "faster"]),
        (scores(0.3, 0.6), scores(0.0, 0.9), ["lower", "easy"]),
        (scores(0.0, 0.6, reach=0.3), scores(0.0, 0.5), ["cannot tell"]),
        (scores(0.8, 0.9), scores(0.0, 0.1, seeds=1), ["cannot tell"]),
        (scores(0.0, 0.9, reach=0.001), scores(0.0, 0.91, reach=0.001), ["no difference", "easy"]),
        (scores(0.8, 0.9), None, []),
    ],
)
def test_each_comparison_with_the_learner_that_has_no_demonstrations(learner, control, expected):
    assert verdict(learner, control=control).against_control == expected


@pytest.mark.parametrize(
    ("symptom", "fires", "must_not"),
    [
        ("stuck", verdict(scores(0.5, 0.5, 0.5)), verdict(scores(0.5, 0.7, 0.9))),
        ("stuck", verdict(scores(0.0, 0.5, 0.5)), verdict(scores(0.5, 0.5, 0.5), optimum=None)),
        ("stuck", verdict(scores(0.5, 0.5, 0.5)), verdict(scores(0.98, 0.98, 0.98), scores(0.98))),
        ("no headroom", verdict(scores(0.98, 0.98, 0.98), scores(0.98)), verdict(scores(0.5, 0.5, 0.5))),
        ("no headroom", verdict(scores(0.98, 0.99, 1.0), scores(0.98)), verdict(scores(0, 0.2, 0.4), scores(0.98))),
        ("drop", verdict(scores(0.5, 0.1, 0.9)), verdict(scores(0.5, 0.49, 0.9))),
        ("drop", verdict(scores(0.5, 0.3, 0.3)), verdict(scores(0.5, 0.3, 0.9, reach=0.2))),
        ("drop", verdict(scores(0, 0.9, 0.3, *[0.9] * 20)), verdict(scores(*[0.9] * 20, 0.9, 0.9, 0.88))),
        ("narrow", verdict(scores(0, 0.6, training=0.95)), verdict(scores(0, 0.9, training=0.95))),
        ("narrow", verdict(scores(0, 0.1, training=0.9)), verdict(scores(0, 0.1, training=0.5))),
        ("noisy", verdict(scores(0.6, reach=0.2)), verdict(scores(0.9, reach=0.2))),
    ],
)
def test_each_symptom(symptom, fires, must_not):
    assert symptom in fires.symptoms and symptom not in must_not.symptoms


def found(agents, seeds=8, **kwargs):
    (summary,) = bench(agents=agents, seeds=seeds, debug=True, progress=False, **kwargs).summaries
    return summary, {finding.agent: finding for finding in findings(summary)}


def test_verdicts_on_real_runs():
    still = {"learning_rate": 0.0, "epsilon": 0.0}
    agents = ["frozen", "q", "q-guided", "still=q-demo-init", "greedy=q-demo-init", "low=q"]
    settings = {"still": still, "greedy": {"epsilon": 0.0}, "low": {"epsilon": 0.1}}
    summary, told = found(agents, error_rate=0.0, settings=settings)
    assert list(told) == ["q-guided", "still", "greedy"] and "Cannot tell which" in ranking(summary)
    assert told["q-guided"].verdict.kind == "springboard" and "Beside q," in told["q-guided"].text
    assert told["still"].verdict.kind == "ceiling" and told["still"].verdict.symptoms == ["stuck", "narrow"]
    assert "Beside" not in told["still"].text and "higher epsilon floor" in told["still"].advice[0]
    assert summary.scaled("q").mean() == pytest.approx(1, abs=0.01) and -0.6 < summary.random_return < -0.2


def test_only_the_same_learner_is_a_control():
    agents, settings = ["frozen", "sb3:A2C", "q", "dqn-demos", "none=dqn-demos"], {"none": {"demo_ratio": 0}}
    assert "Beside none," in found(agents, 1, steps=5, settings=settings)[1]["dqn-demos"].text


def test_a_drop_and_no_headroom_on_real_runs():
    settings = {"hot": {"initial_value": 0.001, "learning_rate": 1.0, "epsilon": 0.0}, "calm": {"epsilon": 0.0}}
    kwargs = {"env_kwargs": {"map": "S......\n.......\n......G"}, "error_rate": 0.0, "episodes": 40}
    told = found(["frozen", "hot=q-demo-init", "calm=q-demo-init"], 3, settings=settings, **kwargs)[1]
    assert "drop" in told["hot"].verdict.symptoms and told["calm"].verdict.symptoms == ["no headroom"]


def test_a_few_recorded_episodes_are_an_uncertain_level():
    env = gym.make("DemoGrid-v0", map="S......G.S")
    demos = collect_demos(env, 4, seed=0)
    summary, told = found(["q-guided"], demos=demos, episodes=100)
    assert summary.estimate("q-guided", "mean_return").low != np.mean([episode.total_reward for episode in demos])
    assert told["q-guided"].verdict.kind == "cannot tell"
    assert "3 whole demonstrations" in found(["q-guided"], demos=demos[:2], episodes=9)[1]["q-guided"].text


def test_without_frozen_the_open_grid_has_no_level_and_one_seed_has_no_verdict():
    assert "Add the frozen agent" in found(["q-demo-init"])[1]["q-demo-init"].text
    summary, told = found(["frozen", "q-guided"], 1)
    assert told["q-guided"].verdict.kind == "cannot tell" and "under 3 seeds" in ranking(summary)


scores_of_a_task = st.lists(st.integers(0, 5).map(float), min_size=4, max_size=4)


@given(st.lists(st.tuples(scores_of_a_task, scores_of_a_task), min_size=1, max_size=4))
def test_the_aggregates_agree_with_scipy(tasks):
    rng = np.random.default_rng(0)
    ours, theirs = ([Sample.of(task[side], 50, rng) for task in tasks] for side in (0, 1))
    assert interquartile_mean(ours).mean == pytest.approx(stats.trim_mean([task[0] for task in tasks], 0.25, None))
    chance = np.mean([stats.mannwhitneyu(*task).statistic / 16 for task in tasks])
    assert improvement(ours, theirs).mean == pytest.approx(chance)
    assert improvement(theirs, ours).mean == pytest.approx(1 - chance)


def test_the_intervals_agree_with_scipys_stratified_bootstrap():
    rng = np.random.default_rng(0)
    tasks = [rng.exponential(size=20), 5 + rng.normal(size=20)]
    for ours, values, statistic in (
        (estimate(tasks[0]), tasks[:1], np.mean),
        (
            interquartile_mean([Sample.of(task, 2000, rng) for task in tasks]),
            tasks,
            lambda *parts: stats.trim_mean(np.concatenate(parts), 0.25),
        ),
    ):
        theirs = stats.bootstrap(values, statistic, n_resamples=2000, method="percentile", rng=rng)
        assert ours[1:] == pytest.approx(tuple(theirs.confidence_interval), abs=0.05)


@given(st.lists(st.integers(0, 3), min_size=9, max_size=9))
def test_a_policy_stalls_where_playing_it_comes_back(actions):
    env = gym.make("DemoGrid-v0", size=3, max_steps=9)
    expected = []
    for state in range(8):
        now, visited, ended = env.reset(options={"start": divmod(state, 3)})[0], [], False
        while not ended:
            now, _, terminated, truncated, _ = env.step(actions[now])
            visited.append(now)
            ended = terminated or truncated
        expected.append(state in visited)
    assert stalls(env.unwrapped.tables, np.array(actions))[:8].tolist() == expected


@given(st.lists(st.integers(0, 9), min_size=1, max_size=11))
@example([0, 0, 1])
def test_the_interquartile_mean_is_rliables_for_any_number_of_runs(scores):
    sample = Sample.of(scores, 5, np.random.default_rng(0))
    assert interquartile_mean([sample]).mean == pytest.approx(stats.trim_mean(scores, 0.25))
