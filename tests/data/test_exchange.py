import json
import warnings
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
import torch
from gymnasium import spaces
from imitation.algorithms.bc import BC
from imitation.data import rollout, types
from imitation.util.logger import configure
from stable_baselines3.common.vec_env import DummyVecEnv

from gym_demogrid import DemoGridError, Demos, collect_demos, make_demonstrator
from gym_demogrid.data.trees import same
from gym_demogrid.wrappers import RecordDemonstrations
from helpers import NestedEnv, SampledEnv, balance, counting_demos, play, random_demos


def with_a_cut_episode():
    with RecordDemonstrations(gym.make("DemoGrid-v0", slip=0.2, max_steps=12), "cut.demos", info_keys="stage") as env:
        play(env, lambda _: 0)
        play(env, lambda _: 3, options={"start": (5, 4)})
        env.reset(), env.step(1)
    return Demos.load("cut.demos")


SAMPLES = {
    "cut": with_a_cut_episode,
    "cartpole": lambda: random_demos("CartPole-v1", 3),
    "pendulum": lambda: random_demos("Pendulum-v1", 1),
    "pixels": lambda: collect_demos("DemoGrid-Baseball-v0", 1, seed=0, obs_mode="pixels"),
    "time-outs": counting_demos,
}


@pytest.mark.parametrize("make", [*SAMPLES.values(), lambda: random_demos(NestedEnv(), 2)], ids=[*SAMPLES, "nested"])
def test_minari_round_trip_is_exact(make):
    demos = make()
    demos.to_minari("mine/test-v0")
    dataset = minari.load_dataset("mine/test-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (len(demos), demos.total_steps)
    assert same(dataset[0].observations, demos[0].observations)
    assert dataset[0].terminations[-1] == demos[0].terminated
    assert Demos.from_minari("mine/test-v0") == demos


def test_minari_recovers_our_env_and_nothing_is_overwritten():
    demos = collect_demos("DemoGrid-v0", 1, size=4)
    demos.to_minari("small-v0")
    assert minari.load_dataset("small-v0").recover_environment().observation_space == spaces.Discrete(16)
    with pytest.raises(FileExistsError):
        demos.to_minari("small-v0")
    with pytest.raises(DemoGridError, match="Minari cannot store Sequence"):
        random_demos(SampledEnv(spaces.Sequence(spaces.Discrete(2))), 1).to_minari("other-v0")
    for dataset_id, message in (("../escape", "not a Minari id"), ("other-v0", "no local Minari dataset")):
        with pytest.raises(DemoGridError, match=message):
            Demos.from_minari(dataset_id)


def collect_with_minari():
    with minari.DataCollector(gym.make("CartPole-v1")) as env, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        lengths = [len(play(env, policy, seed)[0]) for policy, seed in ((balance, 1), (lambda _: 0, None))]
        env.create_dataset("theirs-v0")
    return lengths


def test_a_dataset_from_minaris_own_collector(cli):
    lengths = collect_with_minari()
    cli("convert minari:theirs-v0 theirs.demos")
    demos = Demos.load("theirs.demos")
    assert [(len(e), e.terminated, e.truncated) for e in demos] == [
        (lengths[0], False, True),
        (lengths[1], True, False),
    ]
    assert demos.env_id == "CartPole-v1" and demos.verify() == []
    cli("convert theirs.demos minari:back-v0")
    assert minari.load_dataset("back-v0").total_steps == sum(lengths)


def test_an_episode_that_minaris_collector_cut_is_cut_and_no_success():
    with minari.DataCollector(gym.make("CartPole-v1")) as env, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        env.reset(seed=0), env.step(0)
        play(env, balance, 1)
        env.create_dataset("cut-v0")
    demos = Demos.from_minari("cut-v0")
    assert [(episode.cut, episode.success) for episode in demos] == [
        (True, False),
        (False, True),
    ] and demos.verify() == []


def test_a_dataset_with_jpeg_images_is_said_to_be_lossy(cli):
    with (
        minari.DataCollector(gym.make("DemoGrid-v0", obs_mode="pixels", size=2)) as env,
        warnings.catch_warnings(action="ignore"),
    ):
        play(env, make_demonstrator(env), seed=0)
        env.create_dataset("squeezed-v0")
    with pytest.warns(UserWarning, match="JPEG"):
        cli("convert minari:squeezed-v0 a.demos")
    printed = cli("inspect a.demos --verify")
    assert "JPEG, which is lossy" in printed and "replay but for their lossy images" in printed


def test_trajectories_without_rewards_or_infos_under_a_time_limit_of_their_own():
    demos = collect_demos("CartPole-v1", 2, policy=balance, seed=1, max_episode_steps=30)
    found = Demos.from_imitation(
        [types.Trajectory(e.observations, e.actions, None, True) for e in demos], "CartPole-v1"
    )
    assert [(e.rewards, e.terminated, e.truncated) for e in found] == [(None, False, True)] * 2
    assert Demos.from_imitation(found.to_imitation(), "CartPole-v1") == found
    with pytest.raises(DemoGridError, match="needs rewards"):
        found.to_minari("none-v0")


def test_a_dataset_without_spaces_does_not_get_its_entry_point_run():
    collect_with_minari()
    path = Path("minari/theirs-v0/data/metadata.json")
    metadata = json.loads(path.read_text())
    del metadata["observation_space"]
    metadata["env_spec"] = json.dumps({**json.loads(metadata["env_spec"]), "entry_point": "sys:exit"})
    path.write_text(json.dumps(metadata))
    with pytest.raises(DemoGridError, match="does not record its observation_space"):
        Demos.from_minari("theirs-v0")
    assert len(Demos.from_minari("theirs-v0", env=gym.make("CartPole-v1"))) == 2


@pytest.mark.parametrize("name", ["cut", "cartpole", "pendulum", "pixels"])
def test_imitation_round_trip_is_exact_but_for_infos(name):
    demos = SAMPLES[name]()
    restored = Demos.from_imitation(demos.to_imitation(), demos.source.make_env())
    assert restored == Demos([replace(episode, infos=[]) for episode in demos], demos.source)


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_imitations_bc_trains_on_our_export():
    demos = collect_demos("DemoGrid-v0", 20, 0.2, seed=0)
    torch.manual_seed(0)
    trainer = BC(
        observation_space=demos.observation_space,
        action_space=demos.action_space,
        demonstrations=demos.to_imitation(),
        rng=np.random.default_rng(0),
        custom_logger=configure("log", []),
        device="cpu",
    )
    trainer.train(n_epochs=30, progress_bar=False)
    assert play(gym.make("DemoGrid-v0"), lambda seen: trainer.policy.predict(seen, deterministic=True)[0])[1][
        "is_success"
    ]


def test_imitations_own_time_outs_are_not_taken_for_terminations():
    envs = DummyVecEnv([lambda: gym.make("CartPole-v1", max_episode_steps=5)])
    theirs = rollout.rollout(
        None, envs, rollout.make_min_episodes(2), np.random.default_rng(0), unwrap=False, verbose=False
    )
    assert theirs[0].terminal and theirs[0].infos is None
    demos = Demos.from_imitation(theirs, gym.make("CartPole-v1", max_episode_steps=5))
    assert {(episode.terminated, episode.truncated) for episode in demos} == {(False, True)}
    assert [episode.terminated for episode in Demos.from_imitation(theirs, "CartPole-v1")] == [False] * len(theirs)


def test_what_imitation_cannot_hold_is_refused():
    with pytest.raises(DemoGridError, match="imitation holds arrays"):
        random_demos("Blackjack-v1", 1).to_imitation()
    with pytest.raises(DemoGridError, match="one of imitation's trajectories"):
        Demos.from_imitation([np.zeros(2)], "DemoGrid-v0")
    with pytest.raises(DemoGridError, match="observations"):
        Demos.from_imitation(counting_demos().to_imitation(), "CartPole-v1")


def test_pickle_needs_the_users_say(cli):
    Path("theirs.pkl").write_bytes(b"csys\nexit\n(tR.")
    assert "--allow-pickle" in cli("convert imitation:theirs.pkl mine.demos --env CartPole-v1", status=2)


def test_imitations_saved_format_both_ways(cli):
    demos = collect_demos("DemoGrid-Baseball-v0", 2, seed=0, obs_mode="symbolic")
    demos.save("mine.demos")
    cli("convert mine.demos imitation:theirs")
    assert "already exists" in cli("convert mine.demos imitation:theirs", status=2)
    cli("convert imitation:theirs back.demos --allow-pickle --env DemoGrid-Baseball-v0 --env-arg obs_mode=symbolic")
    assert Demos.load("back.demos") == demos and Demos.load("back.demos")[0].observations.dtype == np.uint8
