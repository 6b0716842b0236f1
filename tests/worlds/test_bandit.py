import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

from gym_demogrid import DemoGridError, Demos
from gym_demogrid.benchmarks import bench
from gym_demogrid.wrappers import RecordDemonstrations

BANDIT = "DemoGrid-TransformBandit-v0"
EXACT = [
    (2, "independent", "strict", [0.85, 0.40]),
    (2, "independent", "partial", [0.925, 0.70]),
    (2, "different", "strict", [0.80, 0.20]),
    (6, "independent", "strict", [0.5031, 0.2313, 0.2219, 0.2664, 0.2195, 0.1398]),
    (6, "independent", "partial", [0.6437, 0.4188, 0.4188, 0.5500, 0.5125, 0.3625]),
    (6, "different", "strict", [0.45, 0.20, 0.15, 0.10, 0.05, 0.05]),
]


@pytest.mark.parametrize(("transforms", "colours", "reward", "values"), EXACT)
def test_the_exact_values_match_the_tables_and_the_learners_reach_them(transforms, colours, reward, values):
    kwargs = {"transforms": transforms, "colours": colours, "reward": reward}
    env = gym.make(BANDIT, **kwargs).unwrapped
    assert env.action_values == pytest.approx(values, abs=5.1e-5)
    assert env.optimal_return() >= max(env.action_values) - 1e-12
    agents, settings = ["sample-average", "instructed"], {"sample-average": {"epsilon": 1.0}}
    runs = bench(BANDIT, agents, 1, episodes=3000 * transforms, env_kwargs=kwargs, settings=settings, debug=True).runs
    assert runs[0].estimates[-1] == pytest.approx(values, abs=0.03)
    assert runs[1].estimates[-1] == pytest.approx(env.frequencies, abs=0.02)


def test_it_is_a_sound_env():
    env = gym.make(BANDIT, transforms=6, colours="different", render_mode="ansi")
    check_env(env.unwrapped), check_env_for_sb3(env)
    for seed in range(40):
        grid = env.reset(seed=seed)[0].reshape(2, 2)
        after, reward, terminated, _, info = pickle.loads(pickle.dumps(env)).step(seed % 6)
        turned = [np.rot90(grid, turns) for turns in (1, 2, 3)] + [grid[:, ::-1], grid[::-1], grid.T]
        assert (after == turned[info["correct_action"]].ravel()).all()
        assert terminated and reward == info["is_success"] == (seed % 6 == info["correct_action"])
    for action in (6, -1, 0.5, [1]):
        with pytest.raises(DemoGridError, match="the action"):
            env.step(action)


def test_it_records_and_replays_from_a_vector_env():
    envs = RecordDemonstrations(gym.vector.SyncVectorEnv([lambda: gym.make(BANDIT)] * 2), "bandit.demos")
    envs.reset(seed=0)
    for _ in range(6):
        envs.step(np.array([0, 1]))
    envs.close()
    assert len(demos := Demos.load("bandit.demos")) >= 6 and demos.verify() == []
