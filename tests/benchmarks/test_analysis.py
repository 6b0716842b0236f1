"""Verdicts, symptoms and statistics: each where it must fire, and where it must not."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from gym_demogrid import collect_demos
from gym_demogrid.baselines import Agent
from gym_demogrid.benchmarks import bench
from gym_demogrid.benchmarks.analysis.across_tasks import Sample, improvement, interquartile_mean
from gym_demogrid.benchmarks.analysis.findings import ranking
from gym_demogrid.benchmarks.analysis.intervals import Estimate
from gym_demogrid.benchmarks.analysis.verdicts import Scores, judge
from gym_demogrid.benchmarks.report.board import stalls
from helpers import Aim  # noqa: F401  It registers Aim-v0.


def about(mean, reach=0.005):
    return Estimate(mean, mean - reach, mean + reach)


def scores(*curve, reach=0.005, seeds=10, late_gain=0.0, **more):
    points = [about(value, reach) for value in curve]
    more = {name: about(value) for name, value in more.items()}
    return Scores(points[-1], seeds, points if len(points) > 1 else (), about(late_gain), **more)


def verdict(learner, level=None, optimum=1.0):
    return judge(learner, level or scores(0.5), 0.0, optimum)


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
        (Scores(about(0.9), 10), scores(0.5), "cannot tell"),
        (scores(0.05), scores(0.5), "did not learn"),
        (scores(-3), scores(0.5), "did not learn"),
        (scores(0.3, late_gain=0.1), scores(0.5), "still improving"),
        (scores(0.8, late_gain=0.1), scores(0.5), "still improving"),
        (scores(1.0, late_gain=0.1), scores(0.5), "springboard"),
    ],
)
def test_each_verdict(learner, level, kind):
    assert verdict(learner, level).kind == kind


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
        ("narrow", verdict(scores(0, 0.2, training=0.9)), verdict(scores(0, 0.2, training=0.5))),
        ("noisy", verdict(scores(0.6, reach=0.2)), verdict(scores(0.9, reach=0.2))),
    ],
)
def test_each_symptom(symptom, fires, must_not):
    assert symptom in fires.symptoms and symptom not in must_not.symptoms


def found(agents, seeds=8, **kwargs):
    results = bench(agents=agents, seeds=seeds, debug=True, progress=False, **kwargs)
    return results.summaries[0], {finding.agent: finding for finding in results.findings}


def said(finding):
    return " ".join([finding.headline, *finding.details])


def test_verdicts_on_real_runs():
    still = {"learning_rate": 0.0, "epsilon": 0.0}
    agents = ["frozen", "q", "q-guided", "still=q-demo-init", "greedy=q-demo-init", "low=q"]
    settings = {"still": still, "greedy": {"epsilon": 0.0}, "low": {"epsilon": 0.1}}
    summary, told = found(agents, error_rate=0.0, settings=settings)
    assert list(told) == ["q-guided", "frozen", "still", "greedy"] and "Cannot tell which" in ranking(summary)
    assert told["q-guided"].verdict.kind == "springboard" and "against q," in told["q-guided"].headline
    assert told["still"].verdict.kind == "ceiling" and told["still"].verdict.symptoms == ["stuck", "narrow"]
    assert told["still"].word == "no control" and "higher epsilon floor" in said(told["still"])
    assert summary.scaled("q").mean() == pytest.approx(1, abs=0.01) and -0.6 < summary.random_return < -0.2


def test_an_agent_that_finishes_no_episode_did_not_learn():
    demos = collect_demos(gym.make("MountainCar-v0"), 3, seed=0, policy=lambda seen: 2 * int(seen[1] >= 0))
    settings = {"demo-ppo": {"cloning_weight": 1e-9, "warm_up": 0}}
    told = found(["demo-ppo"], 1, demos=demos, steps=5000, eval_episodes=3, settings=settings)[1]["demo-ppo"]
    assert told.verdict.kind == "did not learn" and "--steps 500000" in said(told) and "ceiling" not in said(told)


class Rising(Agent):
    """It aims better with every step, and is worse than untrained at first."""

    taken = 0

    def learn(self, env, steps):
        while True:
            env.reset()
            env.step(np.zeros(1, np.float32))
            self.taken += 1

    def act(self, observation):
        return observation * np.float32(min(self.taken / 4000 - 0.5, 1) if self.taken else 0)


@pytest.mark.parametrize(("steps", "kind"), [(5000, "still improving"), (15_000, "ceiling")])
def test_a_verdict_waits_until_the_agent_has_levelled_off_and_advice_is_its_own(steps, kind):
    demos = collect_demos(gym.make("Aim-v0"), 5, seed=0, policy=lambda seen: seen)
    told = found([Rising], 3, demos=demos, steps=steps)[1]["Rising"]
    assert told.verdict.kind == kind and ("--steps 15000" in said(told)) == (steps == 5000)
    assert "initial value" not in said(told) and "drops" not in said(told)


def test_the_level_is_the_demonstrations_own_return_and_not_frozens():
    taxi = next(name for name in gym.registry if name.startswith("Taxi"))
    moves, values = gym.make(taxi).unwrapped.P, np.zeros((500, 6))
    for _ in range(25):
        best = values.max(axis=1)
        values = np.array([[r + (not end) * best[to] for ((_, to, r, end),) in moves[s].values()] for s in range(500)])
    demos = collect_demos(gym.make(taxi), 40, seed=0, policy=lambda state: int(values[state].argmax()))
    summary, told = found(["frozen", "q-guided"], 3, demos=demos, steps=200_000)
    frozen, learner = (summary.values(agent, "mean_return").mean() for agent in summary.finished)
    assert frozen < learner < np.mean([episode.total_reward for episode in demos])
    assert told["q-guided"].verdict.kind != "springboard" and "frozen" not in said(told["q-guided"])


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
    assert "3 whole demonstrations" in found(["q-guided"], demos=demos[:2], episodes=300)[1]["q-guided"].details[0]


def test_without_frozen_the_open_grid_has_no_level_and_one_seed_has_no_verdict():
    assert "add the frozen agent" in said(found(["q-demo-init"])[1]["q-demo-init"])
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
    tasks = [rng.exponential(size=30), 5 + rng.normal(size=30)]
    ours = interquartile_mean([Sample.of(task, 2000, rng) for task in tasks])
    theirs = stats.bootstrap(
        tasks,
        lambda *parts: stats.trim_mean(np.concatenate(parts), 0.25),
        n_resamples=2000,
        method="percentile",
        rng=rng,
    )
    assert ours[1:3] == pytest.approx(tuple(theirs.confidence_interval), abs=0.05)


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
