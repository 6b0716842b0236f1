import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gym_demogrid import DemoGridError, collect_demos
from gym_demogrid.wrappers import DemoMixingReplay, LinearSchedule, Priorities, Replay, Sequences
from helpers import FIRST_DEMO, CountingEnv, NestedEnv, counting_demos, play, random_demos

SPACES = CountingEnv.observation_space, CountingEnv.action_space


def mixing(episodes=4, length=4, demo_ratio=0.25, **kwargs):
    env = DemoMixingReplay(CountingEnv(length), counting_demos(4, length), demo_ratio, seed=0, **kwargs)
    for _ in range(episodes):
        play(env, lambda seen: int(seen[1]) % 3)
    return env


def test_a_batch_holds_true_transitions_from_both_stores():
    batch = mixing().sample(500)
    episode, step = batch.observations.T
    assert (batch.is_demo == (episode >= FIRST_DEMO)).all()
    assert (batch.next_observations == batch.observations + np.array([0, 1])).all()
    assert (batch.actions == step % 3).all() and (batch.rewards == step + 1).all() and (batch.weights == 1).all()
    assert (batch.terminated == ((step == 3) & (episode % 2 == 0))).all()
    assert len(np.unique(batch.observations, axis=0)) == 32


@pytest.mark.parametrize("ratio", [1 / 256, 0.25, 0.9])
def test_each_element_is_a_demonstration_with_the_given_probability(ratio):
    env = mixing(demo_ratio=ratio)
    drawn = np.array([env.sample(32).is_demo for _ in range(4000)])
    assert stats.binomtest(int(drawn.sum()), drawn.size, ratio).pvalue > 0.001
    assert drawn.sum(axis=1).var() == pytest.approx(32 * ratio * (1 - ratio), rel=0.15)  # Drawn, not rounded.


def test_demonstrations_outlast_the_agents_steps():
    env = mixing(episodes=200, capacity=10)
    batch = env.sample(2000)
    assert len(np.unique(batch.observations[batch.is_demo], axis=0)) == 16
    assert set(batch.observations[~batch.is_demo, 0]) == {198, 199}


def test_a_schedule_follows_the_agents_steps():
    shares = [
        mixing(episodes, demo_ratio=LinearSchedule(1, 0, 16)).sample(4000).is_demo.mean() for episodes in (0, 1, 3, 9)
    ]
    assert shares == pytest.approx([1, 0.75, 0.25, 0], abs=0.03)
    with pytest.raises(DemoGridError, match="demo_ratio"):
        mixing(demo_ratio=lambda step: 2).sample(1)


def test_bad_input_is_named():
    with pytest.raises(DemoGridError, match=r"Discrete\(36\).*Discrete\(16\)"):
        DemoMixingReplay(gym.make("FrozenLake-v1"), collect_demos("DemoGrid-v0", 1))
    with pytest.raises(DemoGridError, match="no demonstrations"):
        DemoMixingReplay(CountingEnv(), counting_demos()[:0])
    with pytest.raises(DemoGridError, match="nothing to sample"):
        mixing(episodes=0, demo_ratio=0).sample(1)
    with pytest.raises(DemoGridError, match="batch_size"):
        mixing().sample(0)
    env = mixing(priorities=Priorities())
    for keys, errors in ((env.sample(1).keys, [np.nan]), ([-5], [1.0]), ([2**60], [1.0])):
        with pytest.raises(DemoGridError, match="not finite, or a key"):
            env.update_priorities(keys, errors)


def test_n_step_returns():
    batch = mixing().sample(600, n_steps=3, gamma=0.5)
    expected = {0: 1 + 2 / 2 + 3 / 4, 1: 2 + 3 / 2 + 4 / 4, 2: 3 + 4 / 2, 3: 4}
    for (episode, step), reward, following, discount in zip(
        batch.observations, batch.rewards, batch.next_observations, batch.discounts, strict=True
    ):
        assert reward == expected[step] and following.tolist() == [episode, min(step + 3, 4)]
        assert discount == (0 if step >= 1 and episode % 2 == 0 else 0.5 ** min(3, 4 - step))


def set_priorities(env):
    """Gives each step a priority of its number plus one, times ten for a demonstration."""
    batch = env.sample(3000)
    env.update_priorities(batch.keys, -(batch.observations[:, 1] + 1) * np.where(batch.is_demo, 10, 1))


def test_priorities_set_frequencies_within_each_store_and_weights_undo_them():
    env = mixing(priorities=Priorities(exponent=0.5, importance_exponent=0.6, floor=1e-12))
    set_priorities(env)
    batch = env.sample(60_000)
    steps, chances = batch.observations[:, 1].astype(int), np.sqrt([1, 2, 3, 4]) / np.sqrt([1, 2, 3, 4]).sum()
    counts = np.bincount(steps + 4 * batch.is_demo)
    assert stats.chisquare(counts, 60_000 * np.concatenate([0.75 * chances, 0.25 * chances])).pvalue > 0.001
    assert batch.weights == pytest.approx((np.sqrt(steps + 1.0)) ** -0.6, rel=1e-5)


def test_new_steps_get_the_highest_priority_and_stale_keys_are_passed_over():
    env = mixing(episodes=2, priorities=Priorities(exponent=1, importance_exponent=1), capacity=10)
    old = env.sample(200)
    env.update_priorities(old.keys, np.full(200, 7.0))
    for _ in range(2):
        play(env, lambda _: 0)
    env.update_priorities(old.keys[~old.is_demo], 1000 * (1 + old.observations[~old.is_demo, 1]))
    assert env.sample(200).weights == pytest.approx(1)


def test_a_sequences_priority_mixes_its_largest_and_mean_error():
    env = mixing(2, demo_ratio=0, priorities=Priorities(1, 1, eta=0.9, floor=1e-12), sequences=Sequences(6, 0))
    batch = env.sample_sequences(50)
    errors = np.where(batch.observations[0, :, 0] == 0, np.array([[1, -4, 1, 2, 99, 99]]).T, 1.0)
    env.update_priorities(batch.keys, errors, batch.trained)
    batch = env.sample_sequences(200)
    assert batch.weights == pytest.approx(np.where(batch.observations[0, :, 0] == 0, 1 / (0.9 * 4 + 0.1 * 2), 1))


@st.composite
def sequence_shapes(draw):
    length = draw(st.integers(2, 6))
    overlap = draw(st.integers(0, length - 1))
    return Sequences(length, overlap, draw(st.integers(0, overlap)), state_size=2)


@given(
    sequence_shapes(),
    st.lists(st.integers(1, 14), min_size=1, max_size=12),
    st.integers(1, 3),
    st.sampled_from([14, 23, 400]),
)
def test_sequences_are_true_runs_of_one_episode_and_train_every_step(shape, lengths, lanes, room):
    replay, played = Replay(*SPACES, None, 0, room * lanes, lanes, sequences=shape, seed=0), set()
    for episode, length in enumerate(lengths):
        lane, is_cut = [episode % lanes], episode % 3 == 2 and episode + lanes < len(lengths)
        replay.begin([[episode, 0]], lane)
        for step in range(length):
            ends = step == length - 1 and not is_cut
            state = np.array([[episode, step]])
            replay.add(
                [step % 3],
                [step + 1],
                [[episode, step + 1]],
                [ends and episode % 2 == 0],
                [ends and episode % 2 == 1],
                lane,
                state,
            )
            played.add((episode, step))
    batch, trained = replay.sample_sequences(1500), set()
    for at in np.unique(batch.keys, return_index=True)[1]:
        (episode, first), length = batch.observations[0, at].astype(int), batch.lengths[at]
        steps = first + np.arange(length)
        assert batch.observations[:, at].tolist() == [
            [episode, first + min(t, length)] for t in range(shape.length + 1)
        ]
        assert first % shape.period == 0 and (length == shape.length or first + length == lengths[episode])
        assert (batch.actions[:length, at] == steps % 3).all()
        assert batch.rewards[:, at].tolist() == [*(steps + 1), *[0] * (shape.length - length)]
        assert batch.is_first[at] == (first == 0) and batch.previous_rewards[at] == first
        assert first == 0 or batch.previous_actions[at] == (first - 1) % 3
        assert batch.states[at].tolist() == ([episode, first] if first else [0, 0])
        assert not batch.terminated[at] or (episode % 2 == 0 and first + length == lengths[episode])
        trained |= {(episode, step) for step in first + np.flatnonzero(batch.trained[:, at])}
    assert trained == played if room == 400 else trained <= played


def test_demo_states_are_recomputed_along_each_episode():
    replay = Replay(*SPACES, counting_demos(2, 7), 1.0, 100, sequences=Sequences(3, 1, state_size=2), seed=0)

    def advance(states, observations, actions, rewards):
        assert (actions == np.where(observations[..., 1] == 0, -1, (observations[..., 1] - 1) % 3)).all()
        return states + np.stack([np.full(len(states), len(actions)), rewards.sum(axis=0)], axis=1)

    for _ in range(2):  # One episode at each turn.
        replay.recompute_demo_states(advance, 5)
    batch = replay.sample_sequences(100)
    assert {(seen[1], *state) for seen, state in zip(batch.observations[0], batch.states, strict=True)} == {
        (0, 0, 0),
        (2, 2, 1),
        (4, 4, 6),
    }


def test_one_hot_observations_take_a_bit_each_and_other_values_survive():
    replay = Replay(spaces.Box(0, 1, (64,)), spaces.Discrete(2), None, 0, 1000, seed=0)
    ones = np.eye(64, dtype=np.float32)
    replay.begin(ones[[3]])
    replay.add([0], [0], ones[[5]], [False], [False])
    assert replay._observations.rows.nbytes == 8 * 1000
    replay.add([1], [0], ones[[7]] / 3, [False], [False])
    batch = replay.sample(50)
    assert (batch.observations == ones[3 + 2 * batch.actions]).all()
    assert (batch.next_observations == np.where(batch.actions[:, None], ones[7] / 3, ones[5])).all()


def test_nested_observations():
    env = DemoMixingReplay(NestedEnv(), random_demos(NestedEnv(), 3), 0.5, seed=0)
    play(env, lambda _: 0, seed=0)
    seen = env.sample(8).observations
    assert (
        seen["mission"].tolist() == ["go"] * 8
        and seen["grid"].shape == (8, 3, 3, 2)
        and seen["pair"][1].shape == (8, 2)
    )
