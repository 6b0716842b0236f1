"""What holds for every registered id, in every observation mode."""

import copy
import pickle
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from stable_baselines3.common.vec_env import DummyVecEnv

from gym_demogrid import DemoGridError, collect_demos, make_demonstrator
from gym_demogrid.data.trees import same
from gym_demogrid.registration import ENVS, TASK_IDS
from gym_demogrid.wrappers.sb3 import make_sb3_vec_env
from helpers import needs_native_vector, play

CASES = [
    (env_id, mode)
    for env_id in ENVS
    for mode in ("index", "onehot", "symbolic", "pixels")
    if mode != "index" or env_id not in TASK_IDS
]
every_case = pytest.mark.parametrize(("env_id", "mode"), CASES)
every_id = pytest.mark.parametrize("env_id", ENVS)


def chancy(env_id):
    """Settings with short episodes, and chance in the steps where the env offers it."""
    if "DeepSea" in env_id:
        return {"size": 4, "stochastic": True}
    return {"max_steps": 7} if env_id in TASK_IDS else {"max_steps": 7, "slip": 0.3}


def wander(env, steps=40):
    trace = []
    for action in np.random.default_rng(1).integers(env.action_space.n, size=steps):
        trace.append(env.step(action))
        if any(trace[-1][2:4]):
            trace.append(env.reset())
    return trace


@every_case
def test_both_checkers_pass_without_a_warning(env_id, mode, monkeypatch):
    env = gym.make(env_id, obs_mode=mode)
    monkeypatch.setitem(env.metadata, "render_fps", 1000)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", module="pygame|pkg_resources")
        check_env(env.unwrapped)
        check_env_for_sb3(env)
    assert [str(warning.message) for warning in caught] == []


@every_case
def test_copies_continue_exactly_as_the_original(env_id, mode):
    env = gym.make(env_id, obs_mode=mode, **chancy(env_id))
    env.reset(seed=3)
    env.step(1)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = wander(env)
    assert all(same(wander(duplicate), expected) for duplicate in copies)


@every_case
def test_the_demonstrator_plays_alike_in_every_mode(env_id, mode):
    demos, usual = collect_demos(env_id, 3, 0.1, seed=5, obs_mode=mode), collect_demos(env_id, 3, 0.1, seed=5)
    assert [episode.actions.tolist() for episode in demos] == [episode.actions.tolist() for episode in usual]
    assert demos.verify() == []


@every_id
def test_a_snapshot_restores_everything_in_another_env(env_id):
    env, other = (gym.make(env_id, **chancy(env_id)).unwrapped for _ in range(2))
    env.reset(seed=4)
    observation = env.step(1)[0]
    state = env.get_state()
    assert all(array.dtype.kind in "iu" for array in state.values())
    assert sum(array.nbytes for array in gym.make(env_id).unwrapped.batch.grids) + 200 < 4096
    expected = wander(env)
    assert same(other.set_state(state), observation)
    assert same(wander(other), expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: s["agent"].__setitem__(0, 999), "row is out of range"),
        (lambda s: s["agent"].__setitem__(2, -1), "facing is out of range"),
        (lambda s: s["agent"].__setitem__(3, 255), "do not exist"),
        (lambda s: s["grid"].fill(250), "do not exist"),
        (lambda s: s.update(grid=s["grid"][1:]), "another env or size"),
        (lambda s: s.pop("random"), "what get_state"),
    ],
)
def test_a_bad_snapshot_is_refused_and_changes_nothing(damage, message):
    env = gym.make("DemoGrid-Baseball-v0").unwrapped
    env.reset(seed=0)
    before, state = env.get_state(), env.get_state()
    damage(state)
    with pytest.raises(DemoGridError, match=message):
        env.set_state(state)
    assert same(env.get_state(), before)


@every_id
def test_an_invalid_action_raises_and_changes_nothing(env_id):
    env = gym.make(env_id).unwrapped
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    before = env.get_state()
    for action in (-1, env.action_space.n, 2**70, 1.0, "1", None, [1], np.array([0, 1]), np.nan):
        with pytest.raises(DemoGridError, match="invalid action"):
            env.step(action)
    assert same(env.get_state(), before)
    play(env, make_demonstrator(env))
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


@every_id
def test_an_unseeded_episode_reports_a_seed_that_reproduces_it(env_id):
    env, other = (gym.make(env_id, **chancy(env_id)).unwrapped for _ in range(2))
    first = env.reset()
    assert same(other.reset(seed=env.episode_seed), first)
    assert same(wander(other), wander(env))


@every_id
def test_rendering(env_id):
    pictures, text = gym.make(env_id, render_mode="rgb_array"), gym.make(env_id, render_mode="ansi")
    frames, texts = [], []
    for env, shots in ((pictures, frames), (text, texts)):
        teacher, observation = make_demonstrator(env), env.reset(seed=0)[0]
        for _ in range(10):
            shots.append(env.render())
            observation = env.step(teacher(observation))[0]
    assert len({frame.shape for frame in frames}) == 1 and frames[0].dtype == np.uint8
    assert len({frame.tobytes() for frame in frames}) > 5
    assert "step 9/" in texts[-1]


def test_a_frame_is_dimmed_outside_the_window():
    narrow, wide = (gym.make("DemoGrid-WallSensor-v0", render_mode="rgb_array", view_size=size) for size in (3, 9))
    narrow.reset(seed=0), wide.reset(seed=0)
    assert (narrow.render() <= wide.render()).all() and narrow.render().mean() < wide.render().mean()


def test_every_id_runs_in_a_spawned_worker():
    from multiprocessing import get_context

    with get_context("spawn").Pool(1) as pool:
        envs = pool.map(gym.make, [f"gym_demogrid:{env_id}" for env_id in ENVS])
        demos = pool.map(partial(collect_demos, episodes=1, seed=0), envs)
    assert demos == [collect_demos(env_id, 1, seed=0) for env_id in ENVS]


@needs_native_vector
@pytest.mark.parametrize("autoreset", ["NextStep", "SameStep", "Disabled"])
@every_case
def test_the_native_vector_env_gives_what_single_envs_give(env_id, mode, autoreset):
    settings, autoreset = {"obs_mode": mode, **chancy(env_id)}, gym.vector.AutoresetMode(autoreset)
    native = gym.make_vec(env_id, 3, autoreset_mode=autoreset, **settings)
    singles = gym.make_vec(env_id, 3, "sync", vector_kwargs={"autoreset_mode": autoreset}, **settings)
    assert type(native).__name__ == "GridVectorEnv"
    assert (native.observation_space, native.action_space) == (singles.observation_space, singles.action_space)

    def trace(envs):
        results = [envs.reset(seed=7)]
        for step, actions in enumerate(np.random.default_rng(0).integers(envs.single_action_space.n, size=(25, 3))):
            results.append(envs.step(actions))
            ended, info = results[-1][2] | results[-1][3], results[-1][4]
            if "final_obs" in info:
                info["final_obs"] = list(info["final_obs"])
            if autoreset.value == "Disabled" and ended.any():
                results.append(envs.reset(options={"reset_mask": ended}))
            elif step == 2:  # Put the envs out of step with each other.
                results.append(envs.reset(seed=[1, 2, 3], options={"reset_mask": np.array([False, True, False])}))
        return results

    assert same(trace(native), trace(singles))


@every_case
def test_the_sb3_vector_env_gives_what_single_envs_give(env_id, mode):
    settings = {"obs_mode": mode, **chancy(env_id)}

    def trace(envs):
        envs.seed(7)
        actions = np.random.default_rng(0).integers(envs.action_space.n, size=(20, 3))
        return [envs.reset(), *map(envs.step, actions)]

    native = make_sb3_vec_env(env_id, 3, monitor=False, **settings)
    assert same(trace(native), trace(DummyVecEnv([partial(gym.make, env_id, **settings)] * 3)))


@needs_native_vector
def test_the_vector_env_checks_its_input():
    envs = gym.make_vec("DemoGrid-Baseball-v0", 2, autoreset_mode="Disabled", max_steps=1)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    before = envs.get_state()
    for actions in ([0, 5], [-1, 0], [0.0, 1.0], [0], [[0, 1]], np.array([0, 2**63], np.uint64)):
        with pytest.raises(DemoGridError, match="action"):
            envs.step(actions)
    assert same(envs.get_state(), before)
    observations = envs.step([0, 0])[0]
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.set_state(before)
    assert same(envs.step([0, 0])[0], observations)
    for count, kwargs in ((0, {}), (10**9, {}), (10**6, {"obs_mode": "pixels"})):
        with pytest.raises(DemoGridError, match=r"num_envs|GiB"):
            gym.make_vec("DemoGrid-Baseball-v0", count, **kwargs)


def test_the_sb3_vector_env_takes_starts_and_snapshots():
    envs = make_sb3_vec_env("DemoGrid-v0", 2, seed=0)
    envs.set_options([{"start": (2, 2)}, {}])
    assert envs.reset().tolist() == [14, 0]
    state = envs.env_method("get_state", indices=0)[0]
    assert envs.env_method("set_state", state, indices=1) == [14]
    assert envs.step(np.array([1, 3]))[0].tolist() == [20, 15]


@pytest.mark.parametrize(
    ("env_id", "kwargs", "message"),
    [
        ("DemoGrid-v0", {"size": 1}, "size"),
        ("DemoGrid-v0", {"size": 10**9}, "size"),
        ("DemoGrid-v0", {"slip": 1.5}, "slip"),
        ("DemoGrid-v0", {"slip": float("nan")}, "slip"),
        ("DemoGrid-v0", {"start": (5, 5)}, "not a floor"),
        ("DemoGrid-v0", {"start": 3}, "row, column"),
        ("DemoGrid-v0", {"size": 4, "map": "SG"}, "only one"),
        ("DemoGrid-v0", {"size": 100, "obs_mode": "pixels"}, "too many"),
        ("DemoGrid-DeepSea-v0", {"stochastic": "no"}, "stochastic"),
        ("DemoGrid-Baseball-v0", {"view_size": 4}, "odd"),
        ("DemoGrid-Baseball-v0", {"size": 2}, "size"),
        ("DemoGrid-Baseball-v0", {"obs_mode": "pixel"}, "Did you mean 'pixels'"),
    ],
)
def test_bad_settings_are_named(env_id, kwargs, message):
    with pytest.raises(DemoGridError, match=message):
        gym.make(env_id, **kwargs)
