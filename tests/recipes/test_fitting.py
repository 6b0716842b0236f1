"""Demonstrations and saved policies against the env that they are used on."""

import json
import shlex
import subprocess
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import own_envs as own
from gym_demogrid import DemoGridError, Demos, collect_demos
from gym_demogrid.baselines import Agent, load_policy, policy_env
from gym_demogrid.benchmarks import bench, compare, study
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.data.trees import same
from gym_demogrid.recipes.fitting import fit_to_env, fit_to_recipe
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.wrappers import DemoMixingReplay
from gym_demogrid.wrappers.sb3 import PrioritizedDQN
from helpers import DEMOGRID, DownThenRight, balance, play, random_demos, rows

QUICK = {"debug": True, "progress": False}
BC = {"settings": {"bc": {"updates": 400, "learning_rate": 3e-3}}, "eval_episodes": 10, **QUICK}
STACK = f"{own.Stack.__name__}(4)"


def poles(**kwargs):
    return collect_demos("CartPole-v1", 5, policy=balance, seed=0, **kwargs)


def without_seeds(demos):
    return Demos([replace(episode, seed=None) for episode in demos], demos.source)


def suggested(printed):
    return shlex.split(printed.splitlines()[-1])[1:]


def test_a_wrapper_that_a_file_cannot_rebuild_is_named_with_the_command_to_type(cli):
    cli("record MountainCar-v0 --wrapper own_envs:times_ten --policy own_envs:swing --episodes 3 --out car.demos")
    for line in (
        "bench --demos car.demos --agent random --seeds 1 --eval-episodes 1 --out out",
        "inspect car.demos --verify",
    ):
        printed = cli(line, status=2)
        assert "TransformReward" in printed and suggested(printed) == [*line.split(), "--wrapper", "own_envs:times_ten"]
        cli(suggested(printed))
    assert float(rows("out/results.csv")[0]["mean_return"]) == -2000
    for wrappers, message in (([], "recorded through TransformReward"), (own.times_two, "a reward of -2, not -10")):
        with pytest.raises(DemoGridError, match=f"{message}.*--transfer"):
            bench(demos="car.demos", agents="random", wrappers=wrappers)


def test_cloning_needs_the_wrapper_that_keeps_the_space():
    env = own.Standardize(gym.make("CartPole-v1"))
    demos = collect_demos(env, 5, seed=0, policy=lambda seen: int(seen[3] - 1 - seen[2] / 20 > 0))
    with pytest.raises(DemoGridError, match="--wrapper own_envs:Standardize"):
        bench(demos=demos, agents="bc")
    assert bench(None, "bc", 1, demos=demos, wrappers=own.Standardize, **BC).runs[0].mean_return > 450
    assert bench(None, "bc", 1, demos=poles(), wrappers=own.Standardize, **BC).runs[0].mean_return > 450


def heavy_poles():
    env = gym.make("CartPole-v1")
    env.unwrapped.gravity = 20
    return env


@pytest.mark.parametrize(
    ("recorded", "make", "message"),
    [
        (
            lambda: collect_demos("DemoGrid-v0", 2, map="S.\n#G"),
            lambda: gym.make("DemoGrid-v0", map="S#\n.G"),
            "another map",
        ),
        (lambda: random_demos("FrozenLake-v1", 2), lambda: gym.make("DemoGrid-v0", size=4), "from FrozenLake-v1, not"),
        (
            lambda: collect_demos("DemoGrid-v0", 2),
            lambda: gym.make("DemoGrid-v0", slip=0.1),
            "slip=0.0, and the env slip=0.1",
        ),
        (
            lambda: collect_demos(own.RecordBonus(gym.make("DemoGrid-v0")), 2),
            lambda: gym.make("DemoGrid-v0"),
            "RecordBonus",
        ),
        (lambda: collect_demos(own.BonusGrid(), 2), lambda: gym.make("DemoGrid-v0"), "from BonusGrid, not"),
        (lambda: random_demos(own.Bonus(own.Walk(3)), 2), lambda: own.Walk(3), "Bonus"),
    ],
)
def test_another_env_is_refused_unless_the_transfer_is_meant(recorded, make, message):
    demos = recorded()
    for use in (
        lambda **kwargs: bench(make, "frozen", 1, demos=demos, eval_episodes=1, **kwargs, **QUICK),
        lambda **kwargs: DemoMixingReplay(make(), demos, **kwargs),
        lambda **kwargs: PrioritizedDQN("MlpPolicy", make(), demos=demos, buffer_size=9, **kwargs),
    ):
        with pytest.raises(DemoGridError, match=f"{message}.*transfer"):
            use()
        use(transfer=True)
    bench(make, "frozen", 1, demos=demos, eval_episodes=1, transfer=True, out="out", **QUICK)
    assert message in Path("out/report.html").read_text().split("transferred")[1]


def test_dynamics_that_no_description_shows_are_found_by_replaying():
    with pytest.raises(DemoGridError, match=r"at step \d+ of episode 0, the env gives another observation"):
        bench(heavy_poles, "random", demos=poles())
    with pytest.raises(DemoGridError, match="a reward of 100, not 1"):
        bench(lambda: own.Walk(3, pay=100), "random", demos=collect_demos(own.Walk(3), 1, policy=lambda _: 1))


class Balances(DownThenRight):
    act = staticmethod(balance)


def test_a_transferred_teachers_return_is_not_a_level_and_a_sweep_says_what_differs(cli):
    poles().save("poles.demos")
    results = bench(
        heavy_poles, [Balances, "frozen"], 3, demos="poles.demos", transfer=True, steps=9, eval_episodes=2, **QUICK
    )
    learner, clone = results.findings
    assert results.summaries[0].scale is None and "cannot be compared" in learner.details[0]
    assert "teacher" not in clone.headline
    collect_demos("DemoGrid-v0", 2).save("grid.demos")
    Path("slip.toml").write_text(
        "demos = 'grid.demos'\nagents = 'frozen'\nseeds = 1\n[sweep]\nenv_args.slip = [0.0, 0.2]"
    )
    assert [len(summary.notes) for summary in study("slip.toml", **QUICK).summaries] == [0, 1]
    assert "they have slip=0.0, and the env slip=0.2" in cli("study slip.toml --debug")


def test_another_time_limit_is_allowed_and_said():
    (summary,) = bench(None, "random", 1, demos=poles(), env_kwargs={"max_episode_steps": 50}, **QUICK).summaries
    assert "another time limit" in summary.notes[0] and summary.scale is None


PASSING = [own.Bonus, own.times_ten, own.Standardize, own.Mirror, own.StopAfter, gym.wrappers.RecordEpisodeStatistics]


@given(st.lists(st.sampled_from(PASSING), max_size=4, unique=True), st.booleans(), st.booleans())
def test_raw_demonstrations_passed_through_are_those_recorded_through(wrappers, stacked, replayable):
    wrappers = [*wrappers, *[STACK] * stacked]
    recipe, raw = Recipe.of("CartPole-v1", wrappers=wrappers), random_demos("CartPole-v1", 2)
    actions = [action for episode in raw for action in episode.actions[: 4 if own.StopAfter in wrappers else None]][
        ::-1
    ]
    expected = collect_demos(recipe.make(), 2, seed=0, policy=lambda _: actions.pop())
    raw = raw if replayable else without_seeds(raw)
    for passed in (fit_to_recipe(raw, recipe).demos, fit_to_env(raw, recipe.make())):
        for ours, theirs in zip(without_seeds(passed), without_seeds(expected), strict=True):
            # A recording cannot tell whether an episode that a wrapper has shortened was a success.
            assert ours == theirs or (own.StopAfter in wrappers and ours == replace(theirs, success=None))


def test_wrappers_that_need_more_than_a_recording():
    demos = poles()[:1]
    (passed,) = fit_to_recipe(demos, Recipe.of("CartPole-v1", wrappers=own.SeesState)).demos
    assert passed.observations == pytest.approx(-demos[0].observations)
    with pytest.raises(DemoGridError, match="SeesState: it needs more than a recording holds"):
        fit_to_recipe(without_seeds(demos), Recipe.of("CartPole-v1", wrappers=own.SeesState))
    for wrapper in (own.Rotate, own.Twice):
        with pytest.raises(DemoGridError, match="changes the actions or the number of steps"):
            bench(demos=demos, agents="frozen", wrappers=wrapper)
    with pytest.raises(DemoGridError, match="while its statistics change"):
        DemoMixingReplay(gym.wrappers.NormalizeReward(gym.make("CartPole-v1")), demos)


def test_convert_passes_a_file_through_wrappers(cli):
    poles().save("raw.demos")
    cli(f"convert raw.demos stacked.demos --wrapper {STACK} NormalizeObservation")
    assert (
        Demos.load("stacked.demos")[0].observations.shape[1:] == (4, 4) and Demos.load("stacked.demos").verify() == []
    )


@pytest.mark.parametrize("recorded_through", [False, True])
def test_statistics_are_fitted_frozen_and_saved(recorded_through, cli):
    env = gym.make("CartPole-v1")
    seen = gym.wrappers.NormalizeObservation(env) if recorded_through else env
    demos = collect_demos(seen, 5, seed=0, policy=lambda _: balance(env.unwrapped.state))
    wrappers = None if recorded_through else "NormalizeObservation"
    assert bench(None, "bc", 1, demos=demos, wrappers=wrappers, out="out", **BC).runs[0].mean_return > 450
    path = "out/policies/CartPole-v1/bc-0.policy"
    env, policy = policy_env(path), load_policy(path)
    first = env.reset(seed=1)[0]
    assert len(play(env, policy, 2)[0]) > 450 and same(env.reset(seed=1)[0], first)
    spread = np.concatenate([episode.observations for episode in poles()]).std(axis=0)
    assert env.get_wrapper_attr("obs_rms").var ** 0.5 == pytest.approx(spread, rel=0.01)
    assert compare("CartPole-v1", path, [2], **QUICK).runs[0].mean_return > 450
    with pytest.raises(DemoGridError, match=r"trained on CartPole-v1 in NormalizeObservation|observation space"):
        compare("CartPole-v1", path, wrappers=[])
    cli(f"record CartPole-v1 --policy {path} --episodes 2 --out again.demos")
    assert "all 2 episodes replay" in cli("inspect again.demos --verify")
    if recorded_through:
        with pytest.raises(DemoGridError, match="while its statistics changed"):
            bench(demos=without_seeds(demos), agents="bc")


def test_statistics_run_in_training_and_returns_are_counted_before_them():
    seen = {}

    class Looks(own.Always):
        def learn(self, env, steps):
            lanes = env.lanes(2)
            lanes.reset()
            seen["training"] = np.array([lanes.step(np.array([0, 1]))[0] for _ in range(200)])
            seen["count"] = env.get_wrapper_attr("obs_rms").count
            seen["validation"] = env.validate(), env.validate(), env.get_wrapper_attr("obs_rms").count

    wrappers = ["NormalizeObservation", "NormalizeReward"]
    (run,) = bench("CartPole-v1", Looks, 1, wrappers=wrappers, **QUICK).runs
    (bare,) = bench("CartPole-v1", Looks.__base__, 1, **QUICK).runs
    assert (
        seen["count"] == pytest.approx(402, abs=0.01) == seen["validation"][2]
        and abs(seen["training"][50:].std() - 1) < 0.2
    )
    assert run.mean_return == bare.mean_return and 8 < run.train_return < 11


@pytest.mark.skipif(not (find_spec("ale_py") and find_spec("cv2")), reason="needs ale-py and OpenCV")
def test_pong_through_gymnasiums_wrappers(cli):
    env = "ale_py:ALE/Pong-v5 --env-arg frameskip=1 max_episode_steps=240"
    cli(f"record {env} --wrapper AtariPreprocessing {STACK} --policy random --episodes 2 --out pong.demos")
    assert Demos.load("pong.demos")[0].observations.shape[1:] == (4, 84, 84)
    printed = cli("inspect pong.demos --verify --gif pong.gif")
    assert (
        "all 2 episodes replay" in printed and len(printed.splitlines()) < 20 and Image.open("pong.gif").n_frames > 20
    )
    cli(
        "bench --demos pong.demos --agent bc --set updates=2 learning_rate=0.001 --seeds 1 --eval-episodes 1 "
        "--debug --out out"
    )
    assert -3 <= float(rows("out/results.csv")[0]["mean_return"]) <= 1


def test_a_file_that_needs_an_import_gives_the_exact_command(cli):
    cli("record own_envs:Walk200-v0 --policy random --episodes 1 --out walk.demos")
    cli("record own_envs:patched_grid --env-arg size=3 --episodes 1 --out grid.demos")
    failed = subprocess.run([*DEMOGRID, "inspect", "walk.demos", "--verify"], capture_output=True, text=True)
    assert failed.stderr.splitlines()[-1].strip() == "demogrid inspect walk.demos --verify --env own_envs:Walk200-v0"
    assert subprocess.run([*DEMOGRID, *suggested(failed.stderr)]).returncode == 0
    assert "made with --env own_envs:patched_grid --env-arg size=3" in cli("inspect grid.demos --verify", status=1)
    cli("inspect grid.demos --verify --env own_envs:patched_grid --env-arg size=3")


@pytest.mark.parametrize("wrapper", [["RecordVideo", {"video_folder": "trap"}], ["trap:Trap", {}], ["os", {}]])
def test_a_file_chooses_no_code_and_no_folder(wrapper, cli):
    Path("trap.py").write_text("raise SystemExit('imported')")
    demos = poles()
    demos.source.wrappers, demos.source.typed = [wrapper], {"--wrapper": ["a; touch \x1b[2Jb"]}
    demos.save("forged.demos")
    assert cli("inspect forged.demos --verify", status=2).endswith("--wrapper 'a; touch  [2Jb'\n")
    replace_source = replace(demos.source, wrappers=[], success="trap:judge")
    Demos(demos, replace_source).save("judged.demos")
    assert "--success trap:judge" in cli("bench --demos judged.demos --agent frozen", status=2)
    assert not Path("trap").exists()


def test_appending_through_other_arguments_is_refused(cli):
    cli("record DemoGrid-v0 --wrapper own_envs:Bonus(amount=1) --episodes 1 --out mine.demos")
    assert "amount=1" in cli("record DemoGrid-v0 --wrapper own_envs:Bonus(amount=2) --out mine.demos", status=2)


def with_minari(env, policy, **kwargs):
    with minari.DataCollector(env, **kwargs.pop("collector", {})) as collector, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        play(collector, policy, 0), play(collector, policy, 1)
        collector.create_dataset("theirs-v0", **kwargs)


def test_a_minari_dataset_is_evaluated_on_its_evaluation_env(cli):
    with_minari(
        gym.make("Walk-v0", length=9, max_episode_steps=10**6),
        lambda _: 1,
        eval_env=gym.make("Walk-v0", pay=5, max_episode_steps=3),
    )
    path = Path("minari/theirs-v0/data/metadata.json")
    path.write_text(path.read_text().replace("1000000", "1000000.0"))
    assert json.loads(json.loads(path.read_text())["env_spec"])["max_episode_steps"].is_integer()
    cli("convert minari:theirs-v0 theirs.demos")
    for name in ("minari:theirs-v0", "theirs.demos"):
        printed = cli(f"bench --demos {name} --agent frozen q --steps 90 --seeds 1 --debug --out out --overwrite")
        frozen, q = rows("out/results.csv")
        assert (frozen["mean_return"], q["train_episodes"]) == ("15.0", "10") and "evaluated on Walk-v0 (" in printed


def test_an_evaluation_env_by_option_takes_no_part_in_choices():
    class Validates(own.Always):
        def learn(self, env, steps):
            self.chosen = {"validated": env.validate()}

    (run,) = bench("Walk-v0", Validates, 1, env_kwargs={"length": 3}, eval_env_kwargs={"pay": 7}, **QUICK).runs
    assert (run.mean_return, run.settings["validated"]) == (21, 3)
    with pytest.raises(DemoGridError, match="observation space of the evaluation env"):
        bench("Walk-v0", "random", eval_env="CartPole-v1")


@pytest.mark.skipif(not HAS_NATIVE_VECTOR, reason="Minari's collector needs Gymnasium 1.x for this")
def test_a_minari_minigrid_dataset_with_its_mission_as_text(cli):
    env = gym.make("minigrid:MiniGrid-Empty-5x5-v0")
    text = gym.spaces.Text(99, charset="abcdefghijklmnopqrstuvwxyz ")
    space = gym.spaces.Dict({**env.observation_space.spaces, "mission": text})
    with_minari(env, lambda seen: 1 if seen["image"][3, 5, 0] == 2 else 2, collector={"observation_space": space})
    assert "100.0% (2 of 2)" in cli("inspect minari:theirs-v0 --verify")
    assert bench(None, "frozen", 1, demos="minari:theirs-v0", eval_episodes=1, **QUICK).runs[0].success_rate == 1
    assert DemoMixingReplay(env, "minari:theirs-v0").sample(2).observations["mission"][0].startswith("get to")


def test_a_policy_plays_on_another_env_and_the_output_says_so(cli):
    cli("bench --agent q --seeds 1 --env-arg slip=0.1 --out out --debug")
    path = "out/policies/DemoGrid-v0/q-0.policy"
    assert "q was trained on DemoGrid-v0 (slip=0.1)" in cli(
        f"compare --env DemoGrid-v0 --policy q={path} --seeds 1 --debug"
    )
    assert (
        "trained on" not in (printed := cli(f"compare --policy q={path} --seeds 1 --debug")) and "slip=0.1" in printed
    )
    assert "--transfer" in cli(f"compare --env DemoGrid-v0 --wrapper own_envs:Mirror --policy {path}", status=2)


def test_no_run_can_change_anothers_demonstrations_or_settings():
    class Meddles(Agent):
        def __init__(self, setup, notes):
            super().__init__(setup)
            notes.append(sum(episode.total_reward for episode in setup.demos))
            self.chosen = {"seen": str(notes)}
            for episode in setup.demos:
                episode.rewards *= 0.1

        check_settings = staticmethod(dict)

        def act(self, observation):
            return 0

    demos = collect_demos("Walk-v0", 2, policy=lambda _: 1, length=5)
    runs = bench(None, Meddles, 2, demos=demos, settings={"Meddles": {"notes": []}}, **QUICK).runs
    assert [(run.settings["seen"], run.demo_return) for run in runs] == [("[10.0]", 5)] * 2 and demos[
        0
    ].total_reward == 5
