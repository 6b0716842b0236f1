"""Demonstrations from arrays and tables that something else wrote."""

import contextlib
import csv
import io
import json
import tempfile
import zipfile
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import layouts
from gym_demogrid import DemoGridError, Demos, Episode, collect_demos
from gym_demogrid.baselines import load_policy
from gym_demogrid.benchmarks import bench
from gym_demogrid.data.source import SpacesOnlyEnv
from gym_demogrid.data.trees import same
from gym_demogrid.wrappers import Replay
from helpers import balance, needs_native_vector, random_demos, rows
from layouts import LAYOUTS, saved, steps
from own_envs import Reach, reach, swing

LIMIT = 7


def env_of(continuous):
    actions = spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(2)
    return gym.wrappers.TimeLimit(SpacesOnlyEnv(spaces.Box(-np.inf, np.inf, (3,)), actions), LIMIT)


def generated(lengths, continuous, seed):
    rng = np.random.default_rng(seed)
    for length in lengths:
        actions = rng.uniform(-1, 1, (length, 2)).astype(np.float32) if continuous else rng.integers(2, size=length)
        seen, rewards = rng.normal(size=(length + 1, 3)).astype(np.float32), rng.normal(size=length)
        yield Episode(seen, actions, rewards, length < LIMIT, length == LIMIT, seed=int(rng.integers(99)))


def poles():
    """Two that last, and two that fall."""
    return collect_demos("CartPole-v1", 2, policy=balance, seed=1) + random_demos("CartPole-v1", 2)


def assert_read_back(found, episodes, has_last=True, has_rewards=True):
    assert len(found) == len(episodes)
    for ours, theirs in zip(found, episodes, strict=True):
        assert same(ours.observations, theirs.observations[: len(theirs) + has_last]) and same(
            ours.actions, theirs.actions
        )
        assert same(ours.rewards, theirs.rewards if has_rewards else None)
        assert (ours.terminated, ours.truncated) == (theirs.terminated, theirs.truncated)


@pytest.mark.parametrize("write", LAYOUTS)
@settings(max_examples=12)
@given(lengths=st.lists(st.integers(1, LIMIT), max_size=4), continuous=st.booleans(), seed=st.integers(0, 99))
def test_generated_episodes_come_back(write, lengths, continuous, seed):
    episodes = list(generated([*lengths, LIMIT], continuous, seed))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        found = Demos.from_file(write(episodes), env_of(continuous))
        assert_read_back(found, episodes, *LAYOUTS[write])
        found.save("mine.demos")
        assert Demos.load("mine.demos") == found


@pytest.mark.parametrize("write", LAYOUTS)
def test_one_command_converts_each_layout_with_an_env_and_without(write, cli):
    demos = poles()
    path = write(demos)
    assert "Columns: observations from" in cli(f"convert {path} mine.demos --env CartPole-v1")
    assert_read_back(found := Demos.load("mine.demos"), demos, *LAYOUTS[write])
    assert [episode.success for episode in found] == [True, True, False, False] and found.verify() == []
    assert f"Steps:         {demos.total_steps:,}" in cli(f"inspect {path}")


@pytest.mark.parametrize("write", [layouts.imitation, layouts.course_work, layouts.stable_baselines])
def test_a_time_limit_of_the_recordings_own_is_found_or_asked_about(write):
    lasting = collect_demos("CartPole-v1", 3, policy=balance, seed=0, max_episode_steps=37)
    assert_read_back(Demos.from_file(write(lasting), "CartPole-v1"), lasting, *LAYOUTS[write])
    episodes = list(generated([5, 3, 5], False, 0))
    with pytest.raises(DemoGridError, match=r"exactly 5 steps.*--ends truncated"):
        Demos.from_file(path := write(episodes), env_of(False))
    assert [e.terminated for e in Demos.from_file(path, env_of(False), ends="truncated")] == [False, True, False]
    assert all(e.terminated for e in Demos.from_file(path, env_of(False), ends="terminated"))


def test_unnamed_columns_seen_after_their_actions_that_run_past_the_goal(cli):
    demos, env, blocks = (
        collect_demos("MountainCar-v0", 3, policy=swing, seed=0),
        gym.make("MountainCar-v0").unwrapped,
        [],
    )
    for episode in demos:
        seen = env.reset(seed=episode.seed)[0]
        blocks.append([[*(seen := env.step(action)[0]), action] for _ in range(135) for action in [swing(seen)]])
    np.save("cars.npy", blocks)
    line = "convert cars.npy cars.demos --env MountainCar-v0"
    for option in ("--column observations=0:2 actions=2", "--shift-actions 1", "--from-env"):
        assert option in cli(line, 2)
        line += f" {option}"
    cli(line)
    found = Demos.load("cars.demos")
    assert "Wrote episode 0" in cli("inspect cars.demos --gif car.gif") and Image.open("car.gif").n_frames > 80
    assert [(e.total_reward, e.success) for e in found] == [
        (e.total_reward + 1, True) for e in demos
    ] and found.verify() == []


@pytest.mark.parametrize(
    "env",
    ["CartPole-v1", "Pendulum-v1", "MountainCarContinuous-v0", pytest.param("Acrobot-v1", marks=needs_native_vector)],
)
@pytest.mark.parametrize("shift", [1, -1])
def test_verify_and_bench_notice_shifted_actions(env, shift, cli):
    demos = random_demos(gym.make(env, max_episode_steps=40), 2)
    Demos([Episode(e.observations, np.roll(e.actions, shift, axis=0), e.rewards) for e in demos], gym.make(env)).save(
        "a.demos"
    )
    words = f"shifted by one step: what follows each observation comes of the {'next' if shift > 0 else 'previous'}"
    assert words in cli("inspect a.demos --verify", 1) and words in cli("bench --demos a.demos --agent random", 2)


def test_scaled_observations_are_not_trained_on_as_raw_ones():
    s = steps(poles())
    demos = Demos.from_arrays(
        "CartPole-v1", observations=s["obs"] / s["obs"].std(axis=0), actions=s["act"], dones=s["done"]
    )
    with pytest.raises(DemoGridError, match="do not follow the env's dynamics"):
        bench(demos=demos, agents="bc")


def test_from_arrays_in_every_form():
    demos = poles()
    s, each = steps(demos), {name: [getattr(e, name) for e in demos] for name in ("observations", "actions", "rewards")}
    flat = {"observations": s["obs"], "actions": s["act"][:, None].astype(float), "rewards": s["rew"]}
    assert_read_back(Demos.from_arrays("CartPole-v1", **each), demos)
    assert_read_back(Demos.from_arrays("CartPole-v1", **flat, next_observations=s["next"]), demos)
    marks = [
        {"episode_starts": s["t"] == 0},
        {"episode_starts": np.flatnonzero(s["t"] == 0)},
        {"dones": s["term"]},
        {"step": s["t"]},
    ]
    for mark in [
        *marks,
        {"episode_lengths": list(map(len, demos))},
        {"terminated": s["term"], "truncated": s["trunc"]},
    ]:
        assert_read_back(Demos.from_arrays("CartPole-v1", **flat, **mark), demos, has_last=False)
    with pytest.raises(DemoGridError, match="Did you mean 'rewards'"):
        Demos.from_arrays("CartPole-v1", **flat, rewads=s["rew"])
    with pytest.raises(DemoGridError, match="--column episode=NAME"):
        Demos.from_arrays("CartPole-v1", **flat)


def test_which_axes_are_episodes():
    seen, taken = np.random.default_rng(0).normal(size=(2, 4, 3)), np.zeros((2, 3), int)
    found = Demos.from_arrays(env_of(False), observations=seen, actions=taken, terminated=[True, False])
    assert [(len(e), e.terminated) for e in found] == [(3, True), (3, False)]
    (camera,) = Demos.from_arrays(observations=np.zeros((9, 3, 8, 8), np.uint8), actions=np.ones((9, 2)) / 2)
    assert len(camera) == 9


@pytest.mark.parametrize("mark", ["flagged from then on", "flagged once", "lengths"])
def test_padding_that_repeats_the_last_row(mark):
    episodes = list(generated([3, LIMIT], False, 0))
    rows = [np.minimum(np.arange(LIMIT), len(e) - 1) for e in episodes]
    arrays = {
        name: np.stack([getattr(e, name)[r] for e, r in zip(episodes, rows, strict=True)])
        for name in ("observations", "actions", "rewards")
    }
    ends = np.arange(LIMIT) - np.array([[2], [LIMIT - 1]])
    marks = {
        "flagged from then on": {"dones": ends >= 0},
        "flagged once": {"dones": ends == 0},
        "lengths": {"episode_lengths": [3, LIMIT]},
    }
    assert_read_back(Demos.from_arrays(env_of(False), **arrays, **marks[mark]), episodes, has_last=False)


def test_nested_observations():
    (goal,), (cards,) = collect_demos(Reach(), 1, policy=reach, seed=0), random_demos("Blackjack-v1", 1)
    assert same(
        Demos.from_arrays(Reach(), observations=goal.observations, actions=goal.actions)[0].observations,
        goal.observations,
    )
    assert same(
        Demos.from_file(saved("a.npz", actions=goal.actions, **goal.observations), Reach())[0].observations,
        goal.observations,
    )
    for seen in (cards.observations, np.stack(cards.observations, axis=1)):
        assert same(
            Demos.from_arrays("Blackjack-v1", observations=seen, actions=cards.actions)[0].observations,
            cards.observations,
        )
    path = layouts.robomimic(demos := poles(), {"pole": slice(2, 4), "cart": slice(2)})
    assert set(Demos.from_file(path).observation_space) == {"cart", "pole"}
    with pytest.raises(DemoGridError, match="Give its parts in order"):
        Demos.from_file(path, "CartPole-v1")
    assert_read_back(Demos.from_file(path, "CartPole-v1", columns={"obs": "obs/cart,obs/pole"}), demos)


def test_envs_side_by_side():
    demos = random_demos(gym.make("Pendulum-v1", max_episode_steps=20), 3)
    env, names = gym.make("Pendulum-v1", max_episode_steps=20), ("observations", "actions", "rewards")
    by_time = {name: np.stack([getattr(e, name)[:20] for e in demos], axis=1) for name in names}
    with pytest.raises(DemoGridError, match="--episode-axis 1"):
        Demos.from_arrays(env, **by_time)
    assert_read_back(Demos.from_arrays(env, **by_time, episode_axis=1), demos, has_last=False)
    interleaved = {name: values.reshape(60, -1) for name, values in by_time.items()} | {"episode": np.arange(60) % 3}
    assert_read_back(Demos.from_arrays(env, **interleaved, step=np.arange(60) // 3), demos, has_last=False)
    with pytest.raises(DemoGridError, match="several stretches"):
        Demos.from_arrays(env, **interleaved)


def test_a_resets_observation_is_not_taken_for_an_episodes_last():
    s = steps(episodes := list(generated([3, LIMIT, 2], False, 0)))
    following = np.vstack([s["obs"][1:], s["next"][-1:]])
    found = Demos.from_arrays(env_of(False), obs=s["obs"], next_obs=following, actions=s["act"], dones=s["done"])
    assert [e.observation_count - len(e) for e in found] == [0, 0, 1] and list(map(len, found)) == list(
        map(len, episodes)
    )


def as_text(table, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(table)
    return text.getvalue()


SAVED_AS = {
    "semicolons and decimal commas": lambda t: as_text([[cell.replace(".", ",") for cell in row] for row in t], ";"),
    "quoted decimal commas": lambda t: as_text([[cell.replace(".", ",") for cell in row] for row in t]),
    "tabs": lambda t: as_text(t, "\t"),
    "upper case and a BOM": lambda t: "\ufeff" + as_text(t).upper(),
    "a title, and empty rows": lambda t: (
        "Actions and states, day 2\n,,,\n" + as_text([r for row in t for r in (row, [""] * 10)])
    ),
    "a separator line": lambda t: "sep=;\n" + as_text(t, ";"),
    "an index and a comment": lambda t: as_text(
        [[at - 1 if at else "", *row, "fine" if at else "Note"] for at, row in enumerate(t)]
    ),
    "sorted by another column": lambda t: as_text(
        [t[0], *sorted(t[1:], key=lambda row: (row[1] != "0", row[3] * (row[1] != "0")))]
    ),
    "spaces and old line ends": lambda t: "\r".join(", ".join(row) for row in t),
    "numpy's savetxt": lambda t: "# " + as_text(t, " "),
    "arrays in cells": lambda t: as_text(
        [
            [*r[:2], str(np.array(r[2:5], np.float32).tolist()).replace(",", "") if at else "Obs", *r[5:]]
            for at, r in enumerate(t)
        ]
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_sheet_as_people_save_it(form):
    episodes = list(generated([3, LIMIT, 2], True, 0))
    Path("steps.CSV").write_text(SAVED_AS[form](list(layouts.sheet_rows(episodes))), "utf-8", newline="")
    assert_read_back(Demos.from_file("steps.CSV", env_of(True)), episodes, has_last=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("obs;action\n1,234;0\n2,500;1", "decimal comma or a thousands separator"),
        ("obs;action\n1.234;0\n2,5;1", "one decimal mark"),
        ("obs,action\n1,0\n2,left", "line 3 has 'left'"),
        ("obs,action\n(1.5),0\n(2.5),1", "line 2 has '(1.5)'"),
        ("obs,action\n1,0\n2,5,1", "line 3 has 3 cells"),
        ("obs,action\n1,0\n,1\n3,0", "episode 0, step 1: the observation has nan"),
        ("obs,action,step\n1,0,0\n1,0,1\n1,0,2\n1,0,4", "from step 2 to step 4"),
        ("obs,action,step,ep\n1,0,0,0\n1,0,1,0\n1,0,1,0\n1,0,2,0\n1,0,3,0", "from step 1 to step 1"),
        ("obs,Obs,action\n1,2,0", "the same name"),
        ("x,y,key\n1,2,0", "--column observations=NAME, from: x, y, key"),
        ("obs,action\n", "no rows"),
        ("\n", "empty"),
        ("obs,action\n1,0".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_sheet_that_is_ambiguous_or_wrong(text, message, cli):
    Path("a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert message in cli("convert a.csv a.demos", 2) and not Path("a.demos").exists()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_nothing_is_unpickled_and_no_other_file_is_read(cli):
    np.save("a.npy", np.array([Trap()]))
    saved("a.npz", obs=np.array([Trap()]), actions=[0])
    Path("a.pkl").touch()
    Path("secret").write_bytes(bytes(8))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("obs", (2,), np.float32, external="secret")
        file["actions"] = [0, 1]
    for name, message in [("a.npy", "pickle"), ("a.npz", "pickle"), ("a.pkl", "any code"), ("a.h5", "another file")]:
        assert message in cli(f"convert {name} a.demos", 2)
    assert not Path("sprung").exists()
    assert len(Demos.from_imitation(layouts.imitation(poles()), "CartPole-v1")) == 4


def test_a_size_that_is_only_claimed_is_refused_at_once():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("obs", (10**6, 10**5), np.uint8, chunks=(1, 100))
        file.create_dataset("actions", (10**6,), np.uint8, chunks=(100,))
    with zipfile.ZipFile("a.npz", "w") as archive, archive.open("obs.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    for name, message in [("a.h5", "over the limit"), ("a.npz", "size that it claims")]:
        with pytest.raises(DemoGridError, match=message):
            Demos.from_file(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"observations": np.array([[0] * 4, [0, np.nan, 0, 0], [0] * 4])},
            "episode 1, step 1: the observation has nan",
        ),
        ({"actions": np.array([1, -1])}, r"episode 1, step 1: the action has -1, which is not in Discrete\(2\)"),
        ({"actions": np.array([2, 1])}, "step 0: the action has 2"),
        ({"actions": np.array([0.5, 1])}, "step 0: the action has 0.5"),
        ({"rewards": np.array([1, np.inf])}, "step 1: the reward has inf"),
    ],
)
def test_values_are_checked_on_the_way_in(change, message):
    good = Episode(np.zeros((3, 4)), np.array([[0.0], [1.0]]), [1, 1])
    assert Demos([good], gym.make("CartPole-v1"))[0].actions.tolist() == [0, 1]
    with pytest.raises(DemoGridError, match=message):
        Demos([good, good.changed(**change)], gym.make("CartPole-v1"))


def test_a_recorded_nan_opens_but_trains_nothing(cli):
    demos = poles()
    demos[2].observations[3, 0] = np.nan
    demos.save("a.demos")
    assert "No agent will take episode 2" in cli("inspect a.demos")
    assert "episode 2, step 3" in cli("bench --demos a.demos --agent dqn-demos", 2)


def test_a_built_episode_is_judged_as_if_recorded():
    built = Demos(
        [Episode(e.observations, e.actions, e.rewards, e.terminated) for e in poles()], gym.make("CartPole-v1")
    )
    assert [(e.success, e.truncated) for e in built] == [(True, True)] * 2 + [(False, False)] * 2


def test_no_target_uses_a_last_observation_that_was_never_stored():
    env, episodes = env_of(False), list(generated([3, LIMIT], False, 0))
    found = Demos.from_file(layouts.d4rl(episodes), env)
    batch = Replay(env.observation_space, env.action_space, found, 1.0, 10, seed=0).sample(500, n_steps=2)
    real = {seen.tobytes() for seen in np.vstack([episodes[0].observations[2:3], episodes[1].observations[2:-1]])}
    assert {seen.tobytes() for seen in batch.next_observations[batch.discounts > 0]} == real
    assert len(np.unique(batch.observations, axis=0)) == len(found.transitions().actions) == 3 + LIMIT - 1
    assert np.float32(episodes[0].rewards[-1]) in batch.rewards[batch.terminated]


def test_without_rewards_cloning_works_and_replay_is_refused(cli):
    s = steps(collect_demos("CartPole-v1", 3, policy=balance, seed=0))
    saved("a.npz", x=s["obs"], key=s["act"], episode=s["id"])
    line = "bench --demos a.npz --env CartPole-v1 --column observations=x actions=key --seeds 1 --eval-episodes 3"
    for agent in ("dqn-demos", "r2d3", "sb3:PrioritizedDQN"):
        assert "needs rewards" in cli(f"{line} --agent {agent}", 2)
    tiny = "--set bc-recurrent.updates=60 bc-recurrent.learning_rate=3e-3 bc-recurrent.hidden_size=16 bc.updates=400"
    assert "observations from x" in cli(f"{line} --agent bc bc-recurrent {tiny} --debug --out out")
    cloned, remembering = rows("out/results.csv")
    assert float(cloned["mean_return"]) > 200 and cloned["demo_return"] == "" and remembering["status"] == "ok"
    assert not load_policy(next(Path("out").rglob("bc-recurrent*.policy"))).network.history.weight[:, -1].any()
    assert "no rewards" in cli("convert a.npz b.demos --column obs=x act=key --min-return 1", 2)


def test_a_table_passes_through_wrappers_and_what_is_missing_stays_so(cli):
    path = layouts.padded(demos := poles())
    cli(f"convert {path} a.demos --env CartPole-v1 --wrapper own_envs:Standardize")
    found = Demos.load("a.demos")
    assert [(e.observation_count, e.rewards, e.success) for e in found] == [(len(e), None, e.success) for e in demos]
    assert not same(found[0].observations, demos[0].observations[:-1])


def test_a_robot_with_no_env_is_inspected_converted_and_cloned(cli):
    rng = np.random.default_rng(0)
    seen = [rng.normal(size=(41, 3)).astype(np.float32) for _ in range(10)]
    layouts.lerobot([Episode(each, 50 * each[:-1, :2] + 200, np.zeros(40)) for each in seen])
    assert "With no env" in cli("convert robot robot.demos") and "not known" in cli("inspect robot.demos")
    assert "demogrid clone" in cli("bench --demos robot.demos", 2) and "held-out" in cli(
        "clone robot.demos robot.policy"
    )
    assert load_policy("robot.policy").act(np.array([0.5, -0.5, 0], np.float32)) == pytest.approx([225, 175], abs=3)


def test_inspect_says_what_is_poor(cli):
    rng = np.random.default_rng(0)
    seen, actions = (
        rng.normal(size=(4, 61, 3)),
        np.stack([np.zeros((4, 60)), rng.choice([-1, 1, 0.5], (4, 60))], axis=2),
    )
    seen[1, 10:41], seen[3], actions[3] = seen[1, 10], seen[0], actions[0]
    episodes = [Episode(seen[at], actions[at], np.zeros(60), at != 2, success=at != 1) for at in range(4)]
    Demos(episodes, env_of(True).unwrapped).save("a.demos")
    printed = cli("inspect a.demos")
    for words in [
        "(1) failed",
        "(2) were cut",
        "(3) are duplicates",
        "(1) are idle for up to 30",
        "constant in place 0",
        "saturated: place 1",
    ]:
        assert words in printed
    random_demos("Pendulum-v1", 3).save("b.demos")
    assert "Nothing in them looks poor" in cli("inspect b.demos")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"obs": [[1]], "eps_id": [0], "actions": [0]}, "do not all have rewards"),
        ({"obs": [[1]], "eps_id": [0], "actions": [0], "rewards": [[]]}, "in one shape"),
    ],
)
def test_batches_that_do_not_match(second, message):
    first = {"obs": [[1], [2]], "actions": [0, 1], "rewards": [0, 0], "eps_id": [0, 0]}
    Path("a.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(second)}")
    with pytest.raises(DemoGridError, match=message):
        Demos.from_file("a.jsonl")


def test_text_in_hdf5_is_read_only_where_it_is_needed(monkeypatch):
    with h5py.File("a.h5", "w") as file:
        file.update(obs=np.zeros((3, 2)), actions=[0, 1, 0], episode=["a", "a", "b"])
    assert list(map(len, Demos.from_file("a.h5"))) == [2, 1]
    monkeypatch.setattr(h5py._hl.dataset.AsStrView, "__getitem__", None)
    assert len(Demos.from_file("a.h5", columns={"episode": "none"})) == 1
