import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from gym_demogrid import DemoGridError, Demos, collect_demos, make_demonstrator
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.data.codec import Unstored
from gym_demogrid.data.trees import same
from gym_demogrid.wrappers import DemoMixingReplay, RecordDemonstrations, ResetToDemoState
from helpers import CountingEnv, balance, cross_the_lake, needs_native_vector, play, random_demos


def test_an_episode_is_stored_whole_with_its_seed_options_and_env():
    env = RecordDemonstrations(gym.make("DemoGrid-v0", size=4), "new folder/mine.demos")
    play(env, make_demonstrator(env), seed=5, options={"start": (2, 2)})
    demos = Demos.load("new folder/mine.demos")  # Before any close.
    (episode,) = demos
    assert (demos.env_id, demos.env_kwargs) == ("DemoGrid-v0", {"size": 4})
    assert (episode.observations.tolist(), episode.actions.tolist(), episode.rewards.tolist()) == (
        [10, 14, 15],
        [1, 3],
        [-0.01, 1],
    )
    assert (episode.terminated, episode.truncated, episode.cut, episode.success) == (True, False, False, True)
    assert (episode.seed, episode.options) == (5, {"start": (2, 2)})


def test_reused_arrays_are_copied_and_chosen_info_is_kept():
    with RecordDemonstrations(CountingEnv(length=2), "copy.demos", info_keys=["count", "absent"]) as env:
        play(env, lambda _: 0), play(env, lambda _: 0)
    first, second = Demos.load("copy.demos")
    assert first.observations.tolist() == [[0, 0], [0, 1], [0, 2]]
    assert same(second.infos, [{}, {"count": [1, 1]}, {"count": [1, 2]}])
    assert (first.terminated, first.truncated, second.terminated, second.truncated) == (True, False, False, True)


def test_info_that_is_not_data_does_not_cost_the_episode():
    class Odd(gym.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {"hook": len, "lives": 3}

    play(RecordDemonstrations(Odd(CountingEnv()), "odd.demos", info_keys=["hook", "lives"]), lambda _: 0)
    assert Demos.load("odd.demos")[0].infos[-1] == {"hook": Unstored("builtin_function_or_method"), "lives": 3}


def test_reset_and_close_keep_a_partial_episode_as_cut():
    with RecordDemonstrations(gym.make("CartPole-v1"), "cut.demos") as env:
        for steps in (2, 0, 3):
            env.reset()
            for _ in range(steps):
                env.step(0)
    env.close()
    demos = Demos.load("cut.demos")
    assert [(len(episode), episode.cut) for episode in demos] == [(2, True), (3, True)] and demos.verify() == []


def test_keep_chooses_what_is_stored():
    with RecordDemonstrations(gym.make("FrozenLake-v1"), "wins.demos", keep=lambda episode: episode.success) as env:
        wins = sum(sum(play(env, cross_the_lake, seed)[0]) for seed in range(200))
    assert len(Demos.load("wins.demos")) == wins > 0


@pytest.mark.parametrize("first_seed", [None, 3])
@pytest.mark.parametrize(
    "env_id", ["CartPole-v1", "FrozenLake-v1", "Blackjack-v1", "Pendulum-v1", "DemoGrid-Baseball-v0"]
)
def test_unseeded_episodes_replay_alone_and_a_seeded_env_is_unchanged(env_id, first_seed):
    def run(env):
        env.action_space.seed(0)
        return [play(env, lambda _: env.action_space.sample(), seed)[0] for seed in (first_seed, None, None, None)]

    recorded = run(RecordDemonstrations(gym.make(env_id), "any.demos"))
    assert first_seed is None or recorded == run(gym.make(env_id))
    demos = Demos.load("any.demos")
    assert len(demos) == 4 and demos.verify() == [] and demos[::-2].verify() == []


def test_an_env_seeded_before_it_was_wrapped_is_unchanged():
    bare, inner = gym.make("CartPole-v1"), gym.make("CartPole-v1")
    bare.reset(seed=1), inner.reset(seed=1)
    assert same(RecordDemonstrations(inner, "late.demos").reset()[0], bare.reset()[0])


def test_an_env_with_a_generator_of_its_own_replays_from_its_last_seed():
    class OwnChance(CountingEnv):
        def reset(self, *, seed=None, options=None):
            if seed is not None:
                self.own = np.random.default_rng(seed)
            self.counts[:] = self.own.integers(1000), 0
            return self.counts, {}

    with RecordDemonstrations(OwnChance(), "own.demos") as env:
        for _ in range(3):
            play(env, lambda _: 0)
    assert Demos.load("own.demos").verify(OwnChance()) == []


def test_copies_record_without_duplicates_and_a_remade_env_does_not_record():
    env = RecordDemonstrations(gym.make("DemoGrid-v0"), "mine.demos")
    env.reset(seed=0), env.step(1)
    for seed, duplicate in enumerate([copy.deepcopy(env), pickle.loads(pickle.dumps(env)), gym.make(env.spec)], 1):
        play(duplicate, lambda _: 0, seed)
        duplicate.close()
    env.close()
    assert [episode.seed for episode in Demos.load("mine.demos")] == [1, 2, 0]


def test_seed_and_options_pass_through_every_wrapper():
    demos = collect_demos("DemoGrid-v0", 2)
    env = RecordDemonstrations(
        DemoMixingReplay(ResetToDemoState(gym.make("DemoGrid-v0"), demos, share=1), demos), "all.demos"
    )
    assert env.reset(seed=9, options={"start": (2, 2)})[0] == 14 and env.unwrapped.episode_seed == 9


def vector_envs():
    modes = ["NextStep", "SameStep", "Disabled"] if HAS_NATIVE_VECTOR else ["SameStep"]
    kinds = [
        ("sync", "FrozenLake-v1"),
        ("sync", "Blackjack-v1"),
        ("async", "CartPole-v1"),
        ("sync", "DemoGrid-DeepSea-v0"),
    ]
    return [(*kind, mode) for kind in kinds + [("native", "DemoGrid-DeepSea-v0")] * HAS_NATIVE_VECTOR for mode in modes]


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(("kind", "env_id", "mode"), vector_envs())
def test_vector_envs_record_whole_replayable_episodes(kind, env_id, mode, seed):
    chosen = {"autoreset_mode": gym.vector.AutoresetMode(mode)} if HAS_NATIVE_VECTOR else {}
    if kind == "native":
        envs = gym.make_vec(env_id, 3, **chosen)
    else:
        envs = (gym.vector.SyncVectorEnv if kind == "sync" else gym.vector.AsyncVectorEnv)(
            [partial(gym.make, env_id)] * 3, **chosen
        )
    envs, finished = RecordDemonstrations(envs, "many.demos", info_keys="stage"), 0
    envs.reset(seed=seed)
    for actions in np.random.default_rng(0).integers(2, size=(75, 3)):
        ended = np.logical_or(*envs.step(actions)[2:4])
        finished += ended.sum()
        if mode == "Disabled" and ended.any():
            envs.reset(options={"reset_mask": ended})
    envs.close()
    demos = Demos.load("many.demos")
    assert len(demos.filter(lambda episode: not episode.cut)) == finished > 3
    assert demos.verify() == []
    assert "DemoGrid" not in env_id or all(episode.infos == [{"stage": 0}] * (len(episode) + 1) for episode in demos)
    RecordDemonstrations(gym.make(env_id), "many.demos").close()  # A single env is the same source.


@needs_native_vector
def test_a_foreign_native_vector_env_records_and_says_that_it_cannot_replay():
    envs = RecordDemonstrations(gym.make_vec("CartPole-v1", 2), "native.demos")
    envs.reset(seed=0)
    for _ in range(30):
        envs.step(np.zeros(2, int))
    envs.close()
    demos = Demos.load("native.demos")
    assert all(abs(episode.observations[0]).max() <= 0.05 for episode in demos) and len(demos) > 4
    assert (
        demos.verify() == [] and "cannot be replayed" in demos.verify(gym.Wrapper(gym.make("CartPole-v1")))[0].problem
    )


@pytest.mark.parametrize("env_id", ["DemoGrid-Baseball-v0", "CartPole-v1"])
def test_a_share_of_resets_lands_on_demonstrated_states(env_id):
    demos = random_demos(env_id, 3) if "Cart" in env_id else collect_demos(env_id, 3, seed=0)
    env = ResetToDemoState(gym.make(env_id), demos, share=0.25, seed=0)
    resets = [env.reset() for _ in range(600)]
    landed = [(observation, *info["demo_start"]) for observation, info in resets if "demo_start" in info]
    assert len(landed) / 600 == pytest.approx(0.25, abs=0.06)
    assert all(same(observation, demos[number].observations[step]) for observation, number, step in landed)
    assert np.mean([step / len(demos[number]) for _, number, step in landed]) == pytest.approx(0.5, abs=0.1)
    ordinary = [observation.tobytes() for observation, info in resets if "demo_start" not in info]
    assert len(set(ordinary)) > 0.5 * len(ordinary)


def test_backward_resets_widen_from_the_goal():
    env = ResetToDemoState(
        gym.make("DemoGrid-v0"), collect_demos("DemoGrid-v0", 1), 1, "backward", 0, backward_episodes=200
    )
    steps = [env.reset()[1]["demo_start"][1] for _ in range(300)]
    assert set(steps[:20]) == {9} and min(steps[:100]) >= 5 and set(steps[200:]) == set(range(10))


@pytest.mark.parametrize(("env_id", "kwargs"), [("DemoGrid-v0", {"slip": 0.9}), ("FrozenLake-v1", {})])
def test_chance_after_a_demo_start_is_fresh(env_id, kwargs):
    env = ResetToDemoState(gym.make(env_id, **kwargs), random_demos(gym.make(env_id, **kwargs), 1), share=1, seed=0)
    outcomes = {(env.reset()[1]["demo_start"], env.step(1)[0]) for _ in range(300)}
    assert len(outcomes) > len({start for start, _ in outcomes})


def test_demonstrations_that_do_not_replay_are_refused_as_starts():
    demos = collect_demos(gym.make("CartPole-v1"), 1, policy=balance, seed=0)
    demos[0].seed = 1
    with pytest.raises(DemoGridError, match=r"demonstration 0: the observation differs"):
        ResetToDemoState(gym.make("CartPole-v1"), demos, share=1).reset()


@pytest.mark.parametrize("name", ["RecordEpisodeStatistics", "DictInfoToList"])
def test_a_vector_env_inside_a_wrapper_of_infos(name):
    wrappers = gym.wrappers.vector if HAS_NATIVE_VECTOR else gym.wrappers
    wrap = getattr(wrappers, name, None) or wrappers.VectorListInfo
    envs = gym.vector.SyncVectorEnv([lambda: gym.make("DemoGrid-v0", size=2)] * 2)
    envs = RecordDemonstrations(wrap(envs), "mine.demos", info_keys=["is_success"])
    envs.reset(seed=0)
    for action in (1, 3):
        envs.step(np.array([action, action]))
    envs.close()
    demos = Demos.load("mine.demos")
    assert [(e.success, [info["is_success"] for info in e.infos]) for e in demos] == [(True, [False, False, True])] * 2
    assert not demos.source.wrappers and demos.verify() == []
