import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import DemoGridError, collect_demos, make_demonstrator
from helpers import play


@given(st.integers(2, 9), st.lists(st.integers(0, 3), max_size=60))
def test_the_open_grid_follows_its_definition(size, actions):
    env, row, col = gym.make("DemoGrid-v0", size=size), 0, 0
    assert env.reset(seed=0)[0] == 0
    for action in actions:
        row = min(max(row + (-1, 1, 0, 0)[action], 0), size - 1)
        col = min(max(col + (0, 0, -1, 1)[action], 0), size - 1)
        won = row == col == size - 1
        assert env.step(action) == (
            row * size + col,
            1.0 if won else -0.01,
            won,
            False,
            {"is_success": won, "stage": 0},
        )
        if won:
            break


def test_the_reference_world():
    env = gym.make("DemoGrid-v0").unwrapped
    assert (env.observation_space, env.action_space) == (gym.spaces.Discrete(36), gym.spaces.Discrete(4))
    assert len(play(env, lambda _: 0)[0]) == 100
    assert env.reset(options={"start": (2, 2)})[0] == 14 and env.reset()[0] == 0
    assert env.evaluation_starts == ((0, 0), (0, 3), (2, 2), (3, 0), (4, 4))
    assert env.optimal_return() == pytest.approx(0.91)
    assert np.mean([env.optimal_return(start) for start in env.evaluation_starts]) == pytest.approx(0.946)
    assert collect_demos(env, 1)[0].actions.tolist() == [1] * 5 + [3] * 5
    with pytest.raises(DemoGridError, match="Did you mean 'start'"):
        env.reset(options={"strat": (1, 1)})


def test_slip_replaces_a_move_with_a_uniform_one():
    env = gym.make("DemoGrid-v0", slip=0.4)
    env.reset(seed=0)
    landed = []
    for _ in range(8000):
        env.reset(options={"start": (2, 2)})
        landed.append(env.step(3)[0])
    assert np.bincount(landed)[[8, 20, 13, 15]] / 8000 == pytest.approx([0.1, 0.1, 0.1, 0.7], abs=0.015)


def test_the_optimum_with_slip_and_a_time_limit_matches_a_plain_recursion():
    from functools import cache

    @cache
    def value(position, left):  # On the map H.S.G
        if left == 0:
            return 0.0
        outcomes = [
            -1.0 if to == 0 else 1.0 if to == 4 else -0.01 + value(to, left - 1)
            for to in (position, position, position - 1, position + 1)
        ]
        return 0.5 * max(outcomes) + 0.5 * np.mean(outcomes)

    for limit in (1, 3, 50):
        env = gym.make("DemoGrid-v0", map="H.S.G", slip=0.5, max_steps=limit).unwrapped
        assert env.optimal_return() == pytest.approx(value(2, limit), abs=1e-12)


@pytest.mark.parametrize("env_id", ["DemoGrid-v0", "DemoGrid-KeyDoor-v0", "DemoGrid-DeepSea-v0"])
def test_the_tables_agree_with_the_env(env_id):
    env = gym.make(env_id).unwrapped
    tables = env.tables
    for episode in collect_demos(env, 50, 0.4, seed=0):
        states, actions = episode.observations, episode.actions
        assert (tables.next_state[states[:-1], actions] == states[1:]).all()
        assert (tables.reward[states[:-1], actions] == episode.rewards).all()
        assert tables.terminated[states[:-1], actions].tolist() == [False] * (len(episode) - 1) + [episode.terminated]
    assert collect_demos(env, 1)[0].total_reward == pytest.approx(env.optimal_return())


def test_deep_sea():
    env = gym.make("DemoGrid-DeepSea-v0", size=20).unwrapped
    assert env.optimal_return() == pytest.approx(0.99)
    right = collect_demos(env, 1)[0].actions.tolist()
    assert len(right) == 20 and set(right) == {0, 1}
    assert collect_demos("DemoGrid-DeepSea-v0", 1, size=20, mapping_seed=1)[0].actions.tolist() != right
    for mistake in (0, 19):
        actions = iter(np.array(right) ^ (np.arange(20) == mistake))
        rewards, info = play(env, lambda _, actions=actions: next(actions))
        assert len(rewards) == 20 and not info["is_success"] and -0.01 <= sum(rewards) <= 0


def test_stochastic_deep_sea():
    env = gym.make("DemoGrid-DeepSea-v0", size=5, stochastic=True).unwrapped
    demos = collect_demos(env, 4000, seed=0)
    wins = [episode.rewards[-1] for episode in demos if episode.success]
    assert len(wins) / 4000 == pytest.approx(0.8**4, abs=0.025)
    assert (np.mean(wins), np.std(wins)) == pytest.approx((1, 1), abs=0.08)
    assert env.optimal_return() == pytest.approx(0.8**4 - 0.01 / 5 * sum(0.8**row for row in range(5)))


def test_key_door_has_a_decoy_and_needs_both_keys():
    env = gym.make("DemoGrid-KeyDoor-v0")
    to_decoy = iter([0, 0, 2])
    rewards, info = play(env, lambda _: next(to_decoy))
    assert rewards == [0, 0, 0.1] and not info["is_success"]
    assert play(env, make_demonstrator(env))[1] == {"is_success": True, "stage": 2}
    env.reset()
    assert env.step(3)[0] == env.step(3)[0]  # The door is locked.
