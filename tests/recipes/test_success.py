"""The success rule, and where episodes end."""

import math
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import minigrid
import numpy as np
import pytest

import own_envs as own
from gym_demogrid import DemoGridError, Demos, collect_demos
from gym_demogrid.baselines.cloning.batches import DemoBatches
from gym_demogrid.benchmarks import bench, compare
from gym_demogrid.wrappers import RecordDemonstrations
from gym_demogrid.wrappers.sb3 import make_sb3_vec_env
from helpers import cross_the_lake, play, random_demos, rows

QUICK = {"debug": True, "progress": False}
FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_cut_episode_is_no_success(cli):
    for name, success in (("usual", None), ("rule", "return>=-110")):
        with RecordDemonstrations(gym.make("MountainCar-v0"), f"{name}.demos", success=success) as env:
            env.reset()
            for _ in range(5):
                env.step(0)
        assert Demos.load(f"{name}.demos")[0].success is False
        assert "no episode is left" in cli(f"convert {name}.demos kept.demos --only-successes", status=2)


def test_verdicts_that_version_2_took_from_the_threshold_are_put_right():
    """It stored False for the two that reach the flag, and True for the one that was quit."""
    demos = Demos.load(FIXTURES / "version-2-threshold.demos")
    assert [(episode.terminated, episode.success) for episode in demos] == [(True, True), (True, True), (False, False)]


def optimal_taxi():
    env = gym.make(next(name for name in ("Taxi-v4", "Taxi-v3") if name in gym.registry))
    table = np.array([[env.unwrapped.P[state][action][0][1:] for action in range(6)] for state in range(500)], int)
    q = np.zeros((500, 6))
    for _ in range(30):
        q = table[..., 1] + q.max(axis=1)[table[..., 0]] * (1 - table[..., 2])
    return collect_demos(env, 100, seed=0, policy=lambda state: int(q[state].argmax()))


@pytest.mark.parametrize(
    "record", [lambda: collect_demos("MountainCar-v0", 20, seed=0, policy=own.swing), optimal_taxi]
)
def test_reaching_the_goal_is_a_success_whatever_the_threshold(record):
    demos = record()
    assert min(episode.total_reward for episode in demos) < gym.spec(demos.env_id).reward_threshold
    assert all(episode.success for episode in demos) and len(DemoBatches(demos, None, None, 999, 0).pieces) == len(
        demos
    )


def test_a_threshold_calls_no_episode_a_failure(cli):
    assert {episode.success for episode in random_demos("Walk200-v0", 3)} == {None}
    printed = cli("record Walk200-v0 --policy random --only-successes --out x.demos", status=2)
    assert "--success 'return>=150'" in printed


def to_the_goal(seen):
    return 1 if seen["image"][3, 5, 0] == 2 else 2


@pytest.mark.parametrize("wrappers", [[], [own.Bonus], [lambda env: own.Bonus(env, -5)]])
def test_the_goal_is_the_envs_own_whatever_wrappers_pay(wrappers):
    for env, kwargs, wins, fails in (
        ("FrozenLake-v1", {"is_slippery": False}, cross_the_lake, lambda _: 1),
        (f"{minigrid.__name__}:MiniGrid-Empty-5x5-v0", {}, to_the_goal, lambda _: 0),
        ("MiniGrid-LavaGapS5-v0", {}, None, lambda _: 2),
    ):
        for policy, verdict in ((wins, True), (fails, False)):
            if policy:
                assert collect_demos(env, 1, seed=2, policy=policy, wrappers=wrappers, **kwargs)[0].success is verdict
                (run,) = compare(env, policy, [2], wrappers=wrappers, env_kwargs=kwargs, **QUICK).runs
                assert run.success_rate == verdict


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (None, True),
        ("info:success", True),
        ("Terminated", True),
        ("truncated", False),
        ("return >= 5", True),
        ("return>=5.5", False),
        (lambda episode: len(episode) == 5 and episode.infos[2]["success"], True),
        (lambda episode: episode.cut, False),
    ],
)
def test_one_rule_serves_every_recorder_and_the_runner(rule, expected):
    kwargs = {"length": 5, "flag_at": 2}  # It runs on after its success, as PointMaze and Meta-World do.
    assert collect_demos("Walk-v0", 1, policy=lambda _: 1, success=rule, **kwargs)[0].success is expected
    with RecordDemonstrations(gym.make("Walk-v0", **kwargs), "walk.demos", success=rule) as env:
        play(env, lambda _: 1)
    envs = RecordDemonstrations(
        gym.vector.SyncVectorEnv([lambda: gym.make("Walk-v0", **kwargs)]), "walk.demos", success=rule
    )
    envs.reset(), [envs.step([1]) for _ in range(5)], envs.close()
    assert [(episode.success, episode.infos) for episode in Demos.load("walk.demos")] == [(expected, [])] * 2
    runs = bench("Walk-v0", [own.Always, own.AlwaysTogether], 1, env_kwargs=kwargs, success=rule, **QUICK).runs
    assert [run.success_rate for run in runs] == [expected] * 2
    if rule:
        envs = make_sb3_vec_env("Walk-v0", success=rule, **kwargs)
        envs.reset()
        assert [envs.step([1])[-1] for _ in range(5)][-1][0]["is_success"] is expected


@pytest.mark.parametrize(
    ("rule", "rate"), [("truncated", 1), ("return>=-0.5", 0), ("info:is_success", 0), (lambda e: len(e) == 100, 1)]
)
def test_the_rule_holds_on_the_compiled_paths(rule, rate):
    class Up(own.AlwaysTogether):
        action = 0

    up, q = bench(
        None, [Up, "q"], 1, success=rule, episodes=25, settings={"q": {"epsilon": 0, "learning_rate": 0}}, **QUICK
    ).runs
    assert up.success_rate == q.success_rate == q.final_25_success == rate


def test_a_file_keeps_its_rule_and_another_judges_it_again(cli):
    cli("record CartPole-v1 --policy random --success return>=20 --episodes 9 --seed 0 --out poles.demos")
    demos = Demos.load("poles.demos")
    assert [episode.success for episode in demos] == [len(episode) >= 20 for episode in demos]
    assert "success: return>=20" in cli("bench --demos poles.demos --agent random --seeds 1 --debug")
    assert "different success rules" in cli("record CartPole-v1 --policy random --out poles.demos", status=2)
    cli("convert poles.demos right.demos --success own_envs:ends_on_the_right --only-successes")
    assert 0 < len(Demos.load("right.demos")) == sum(map(own.ends_on_the_right, demos)) < 9
    assert "100.0% (9 of 9)" in cli("inspect poles.demos --success terminated")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bench --env Pendulum-v1 --agent random --stop-at 0.5", "does not report success"),
        ("bench --agent q --success won", "success must be"),
        ("bench --agent q --success return>=lots", "success must be"),
        ("bench --agent q --success info:is_sucess", "Did you mean 'is_success'"),
        ("bench --agent q --wrapper FlatenObservation", "Did you mean 'FlattenObservation'"),
        ("bench --agent q --wrapper own_envs:Bonus(amount=f())", "cannot read the wrapper"),
        ("bench --agent q --wrapper own_envs:Bonus(amont=1)", "amont"),
        ("bench --agent q --wrapper builtins:str", "must return one Gymnasium env"),
        ("bench --agent q --env own_envs:nothing", "Nor does own_envs have a function"),
        ("bench --agent q --env builtins:dict", "must return one Gymnasium env"),
        ("bench --agent q --env-arg max_episode_steps=0", "max_episode_steps"),
        ("gates --env DemoGrid-Baseball-v0 --wrapper own_envs:Bonus", "bare engine"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(cli, line, message):
    assert message in cli(line, status=2)


def test_no_time_limit_survives_a_file(cli):
    cli("record MountainCar-v0 --env-arg max_episode_steps=-1 --policy own_envs:swing --episodes 1 --out car.demos")
    env = Demos.load("car.demos").source.make_env()
    env.reset()
    assert not any(env.step(0)[3] for _ in range(300))


def test_episodes_end_where_the_env_ends_them():
    agents = [own.Always, own.AlwaysTogether]
    for env, kwargs, expected in (("Walk200-v0", {}, 200), ("Walk-v0", {"length": 2000}, 2000)):
        runs = bench(env, agents, 1, env_kwargs=kwargs, eval_episodes=2, **QUICK).runs
        assert [(run.mean_return, run.cut_episodes) for run in runs] == [(expected, 0)] * 2
    long = collect_demos("Walk-v0", 1, policy=lambda _: 1, length=12_000)
    assert bench(None, "frozen", 1, demos=long, eval_episodes=1, **QUICK).runs[0].mean_return == 12_000


def test_an_episode_that_must_be_cut_is_reported_as_cut(cli):
    printed = cli(
        "bench --env Walk-v0 --agent own_envs:Always own_envs:AlwaysTogether --seeds 1 "
        "--eval-episodes 2 --debug --out out"
    )
    assert [row["cut_episodes"] for row in rows("out/results.csv")] == ["2", "2"]
    assert "had not ended after 10,000 steps" in printed


def test_a_longer_limit_reaches_our_grids(cli):
    class Up(own.AlwaysTogether):
        action = 0

    up, q = bench(
        None,
        [Up, "q"],
        1,
        episodes=1,
        env_kwargs={"max_episode_steps": 500},
        settings={"q": {"epsilon": 0, "learning_rate": 0}},
        **QUICK,
    ).runs
    assert (up.episodes[0].steps, q.env_steps) == (500, 500)
    assert len(collect_demos("DemoGrid-v0", 1, policy=lambda _: 0, max_episode_steps=500)[0]) == 500
    by_gymnasium = collect_demos(gym.make("DemoGrid-v0", max_episode_steps=500), 1, policy=lambda _: 0)
    assert len(by_gymnasium[0]) == 100 and by_gymnasium.verify() == []


def test_a_time_limit_outside_a_frame_skip_counts_its_steps():
    demos = random_demos(gym.wrappers.TimeLimit(own.Twice(gym.make("MountainCar-v0")), 30), 1)
    assert len(demos[0]) == 30 and demos.verify(wrappers=[own.Twice, "TimeLimit(30)"]) == []
    with pytest.raises(DemoGridError, match=r"--wrapper own_envs:Twice 'TimeLimit\(max_episode_steps=30\)'"):
        demos.verify()


def test_recording_an_episode_that_never_ends_stops(cli, monkeypatch):
    monkeypatch.setattr("gym_demogrid.data.tape.MAX_EPISODE_STEPS", 5000)
    assert "not ended after 5,000 steps" in cli("record Walk-v0 --policy random --out walk.demos", status=2)


def test_an_env_that_ignores_its_seed_is_noticed(cli):
    results = bench("OwnGoals-v0", [own.Always, own.AlwaysTogether], 1, eval_episodes=9, out="out", **QUICK)
    assert [len({score.episode_return for score in run.episodes}) for run in results.runs] == [9, 9]
    report = Path("out/report.html").read_text()
    assert (
        "does not repeat an episode" in report and "held-out seeds" not in report and "same episodes for" not in report
    )
    assert "on held-out seeds" in cli("bench --env CartPole-v1 --agent random --seeds 1 --debug")


def test_cut_demonstrations_do_not_lower_the_teachers_level():
    whole = collect_demos("Walk200-v0", 3, policy=lambda _: 1)
    cut = replace(whole[0], observations=np.zeros(3, int), actions=np.ones(2, int), rewards=np.ones(2), truncated=False)
    (summary,) = bench(
        None, "frozen", 1, demos=Demos([*whole, cut, cut], whole.source), eval_episodes=1, **QUICK
    ).summaries
    assert summary.scaled("frozen").tolist() == [1]


@pytest.mark.parametrize("pay", [math.nan, -math.inf])
def test_a_return_that_is_not_finite_fails_the_run(pay):
    class Sometimes(own.Always):
        def act(self, observation):
            return int(self.setup.seed < 3)

    env = lambda: gym.wrappers.TransformReward(own.Walk(1), lambda reward: pay if reward else 1.0)  # noqa: E731
    results = bench(env, Sometimes, 5, jobs=1, progress=False)
    assert [run.status for run in results.runs] == ["failed"] * 3 + ["ok"] * 2 and str(pay) in results.runs[0].error
