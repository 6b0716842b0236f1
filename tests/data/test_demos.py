"""Demos in memory, and their round trip through a file."""

import dataclasses
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from gym_demogrid import DemoGridError, Demos, collect_demos
from gym_demogrid.data.codec import Unstored, decode, encode
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import leaves, pick, same
from gym_demogrid.wrappers import RecordDemonstrations
from helpers import SampledEnv, counting_demos, random_demos

shapes = array_shapes(min_dims=0, max_dims=3, max_side=3)
boxes = st.builds(
    lambda shape, dtype, high: spaces.Box(0, high, shape, dtype),
    shapes,
    st.sampled_from([np.float16, np.float32, np.float64, np.uint8, np.int16, np.int64]),
    st.integers(1, 100),
)
discretes = st.builds(lambda n, start: spaces.Discrete(n, start=start), st.integers(1, 9), st.integers(-3, 3))
leaf_spaces = st.one_of(
    boxes,
    discretes,
    st.just(spaces.Box(np.array([-np.inf, 0]), np.array([1, np.inf]), dtype=np.float64)),
    st.builds(
        spaces.MultiDiscrete,
        st.lists(st.integers(1, 5), min_size=1, max_size=3),
        dtype=st.sampled_from([np.int8, np.int64]),
    ),
    st.builds(spaces.MultiBinary, st.one_of(st.integers(1, 4), st.just([2, 3]))),
    st.builds(
        lambda letters: spaces.Text(6, min_length=0, charset="".join(sorted(letters))),
        st.sets(st.sampled_from("ab \0é😀\n"), min_size=1),
    ),
    st.builds(
        lambda nodes, edges: spaces.Graph(nodes, edges),
        st.just(spaces.Box(0, 1, (2,))),
        st.sampled_from([None, spaces.Discrete(3)]),
    ),
    st.builds(lambda box: spaces.Sequence(box, stack=True), boxes),
)


def containers(parts):
    lists = st.lists(parts, min_size=1, max_size=3)
    nested = [
        lists.map(spaces.Tuple),
        st.dictionaries(st.text(max_size=3), parts, min_size=1, max_size=3).map(spaces.Dict),
        parts.map(spaces.Sequence),
    ]
    return st.one_of(*nested, *([lists.map(spaces.OneOf)] if hasattr(spaces, "OneOf") else []))


any_space = st.recursive(leaf_spaces, containers, max_leaves=5)


def dtypes(value):
    if isinstance(value, dict):
        return {key: dtypes(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [dtypes(item) for item in value]
    return value.dtype if isinstance(value, np.ndarray | np.generic) else type(value)


@given(any_space, any_space)
def test_every_standard_space_survives_exactly(observation_space, action_space):
    Path("any.demos").unlink(missing_ok=True)
    action_space.seed(0)
    with RecordDemonstrations(SampledEnv(observation_space, action_space), "any.demos") as env:
        observations, actions = [env.reset(seed=0)[0]], [action_space.sample() for _ in range(3)]
        observations += [env.step(action)[0] for action in actions]
    demos = Demos.load("any.demos")
    assert (demos.observation_space, demos.action_space) == (observation_space, action_space)
    for stored, originals in ((demos[0].observations, observations), (demos[0].actions, actions)):
        loaded = [pick(stored, at) for at in range(len(originals))]
        assert same(loaded, originals) and dtypes(loaded) == dtypes(originals)
    demos.save("again.demos", overwrite=True)
    assert Demos.load("again.demos") == demos


array_spaces = st.recursive(
    st.builds(lambda shape: spaces.Box(0, 1, shape), array_shapes(min_dims=0, min_side=0, max_side=12)),
    lambda parts: st.one_of(
        st.lists(parts, max_size=3).map(spaces.Tuple),
        st.dictionaries(st.sampled_from("abc"), parts, max_size=3).map(spaces.Dict),
    ),
    max_leaves=4,
)


@given(array_spaces, array_spaces, st.data())
def test_arrays_survive_in_any_dtype_layout_and_key_order(observation_space, action_space, data):
    rng = np.random.default_rng(0)

    def values(space, rows):
        if isinstance(space, spaces.Dict):
            return {key: values(space[key], rows) for key in data.draw(st.permutations(list(space.spaces)))}
        if isinstance(space, spaces.Tuple):
            return tuple(values(part, rows) for part in space.spaces)
        dtype, order = data.draw(st.sampled_from(["?", "u1", ">i2", "f4", "g"])), data.draw(st.sampled_from("CF"))
        return rng.integers(100, size=(rows, *space.shape)).astype(dtype, order)

    episodes = [
        Episode(values(observation_space, steps + 1), values(action_space, steps), np.arange(2.0 * steps)[::2])
        for steps in data.draw(st.lists(st.sampled_from([1, 2, 7, 500]), min_size=3, max_size=3))
    ]
    demos = Demos(episodes, Source(observation_space, action_space))
    demos.save("arrays.demos", overwrite=True)
    loaded = Demos.load("arrays.demos")
    assert loaded == demos and [dtypes(vars(e)) for e in loaded] == [dtypes(vars(e)) for e in demos]
    for episode in loaded:
        stored = leaves((episode.observations, episode.actions, episode.rewards))
        assert all(array.flags.writeable and array.flags.aligned and array.flags.c_contiguous for array in stored)


@pytest.mark.parametrize("info_size", [0, 10**6])
@pytest.mark.parametrize("top", [1, 256])
def test_large_episodes_survive_whether_blank_or_noise(top, info_size):
    frames = np.random.default_rng(0).integers(top, size=(3, 1000, 1000), dtype=np.uint8)
    episode = Episode(frames, np.zeros(2, int), np.ones(2), infos=[{"depth": np.zeros(info_size)}] * 3)
    demos = Demos([episode] * 2, Source(spaces.Box(0, 255, (1000, 1000), np.uint8), spaces.Discrete(2)))
    demos.save("large.demos")
    loaded = Demos.load("large.demos")
    assert loaded == demos and len(loaded[0].observations.base) < 2 * frames.nbytes


plain_dtypes = scalar_dtypes().filter(lambda dtype: dtype.kind in "biuf")
plain_data = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.integers(2**64, 2**130),
        st.floats(),
        st.text(),
        st.binary(),
        arrays(plain_dtypes, array_shapes(min_dims=0, min_side=0, max_side=3)),
    ),
    lambda items: st.one_of(
        st.lists(items), st.lists(items).map(tuple), st.dictionaries(st.one_of(st.text(), st.integers()), items)
    ),
    max_leaves=8,
)


@given(plain_data)
def test_plain_data_survives_exactly(value):
    restored = decode(encode(value))
    assert same(restored, value) and dtypes(restored) == dtypes(value) and type(restored) is type(value)


def test_a_dtype_that_is_not_the_spaces_is_kept():
    env = SampledEnv(spaces.Discrete(2), spaces.Box(-1, 1, (1,), np.float32))
    collect_demos(env, 1, policy=lambda _: np.array([0.1])).save("wide.demos")
    assert Demos.load("wide.demos")[0].actions[0, 0] == 0.1


def test_a_custom_space_and_an_argument_that_is_not_data():
    class Mission(spaces.Space):
        def sample(self):
            return "fetch the ball"

    gym.register("Custom-v0", lambda hook: SampledEnv(spaces.Dict(mission=Mission())), disable_env_checker=True)
    random_demos(gym.make("Custom-v0", hook=len), 1).save("custom.demos")
    demos = Demos.load("custom.demos")
    assert demos[0].observations == {"mission": ["fetch the ball"] * 4}
    assert demos.env_kwargs == {"hook": Unstored("builtin_function_or_method")}
    with pytest.raises(DemoGridError, match="hook was not plain data"):
        demos.verify()
    assert demos.verify(gym.make("Custom-v0", hook=len)) == []


def test_arrays_of_a_custom_space_open_again():
    source = Source(spaces.Space((2,), float), spaces.Discrete(2))
    demos = Demos([Episode(np.eye(2), np.zeros(1, int), np.ones(1))], source)
    demos.save("custom.demos")
    assert Demos.load("custom.demos") == demos


@pytest.mark.parametrize("space", [spaces.Discrete(2), spaces.Text(3)])
def test_an_attribute_of_the_users_does_not_spoil_the_file(space):
    demos = random_demos(SampledEnv(space), 1)
    demos[0].note = "good"
    demos.save("noted.demos")
    assert same(Demos.load("noted.demos")[0].observations, demos[0].observations)


def test_the_largest_float_and_infinity_are_the_same_bound():
    def within(bound):
        return random_demos(SampledEnv(spaces.Dict(x=spaces.Box(np.float32([0, 0]), np.float32([1, bound])))), 1)

    assert len(within(np.inf) + within(np.finfo(np.float32).max)) == 2
    with pytest.raises(DemoGridError, match="observation space"):
        within(np.inf) + within(1e38)


def test_demos_are_a_sequence():
    demos = collect_demos("DemoGrid-v0", 6, 0.5, seed=10)
    assert len(demos) == 6 and [episode.seed for episode in demos] == list(range(10, 16))
    assert demos[-1].seed == 15 and isinstance(demos[1:3], Demos) and list(demos[1:3]) == [demos[1], demos[2]]
    assert demos == collect_demos("DemoGrid-v0", 6, 0.5, seed=10) != collect_demos("DemoGrid-v0", 6, 0.5, seed=11)


@given(st.floats(0, 1), st.integers(0, 100))
def test_split_and_merge_lose_nothing(fraction, seed):
    demos = collect_demos("DemoGrid-v0", 10, seed=0)
    first, rest = demos.split(fraction, seed)
    assert len(first) == round(fraction * 10)
    assert sorted(first + rest, key=lambda episode: episode.seed) == list(demos)


def test_filter_and_refused_merges():
    demos = collect_demos("DemoGrid-DeepSea-v0", 30, 0.2, seed=0)
    assert 0 < len(demos.filter(lambda episode: episode.success)) < 30
    assert all(e.success for e in collect_demos("DemoGrid-DeepSea-v0", 5, 0.2, seed=0, only_successes=True))
    with pytest.raises(DemoGridError, match="mapping_seed=1"):
        demos.merge(collect_demos("DemoGrid-DeepSea-v0", 1, mapping_seed=1))
    with pytest.raises(DemoGridError, match="gave up"):
        collect_demos("DemoGrid-v0", 1, min_return=2)


def test_transitions_stay_inside_episodes_and_keep_time_outs_apart():
    steps = counting_demos(episodes=2, length=2).transitions()
    assert (steps.next_observations - steps.observations).tolist() == [[0, 1]] * 4
    assert steps.terminated.tolist() == [False, True, False, False]


def test_the_numbers_of_observations_and_actions_must_agree():
    demos = counting_demos()
    with pytest.raises(DemoGridError, match="episode 0: expected 5 observations"):
        Demos([dataclasses.replace(demos[0], observations=demos[0].observations[:-2])], demos.source)
    demos[1].actions = demos[1].actions[:-1]
    with pytest.raises(DemoGridError, match="expected 4 actions"):
        demos.save("short.demos")
    assert list(Path().iterdir()) == []


def test_save_does_not_overwrite_unasked():
    Path("mine.demos").write_text("precious")
    with pytest.raises(FileExistsError):
        counting_demos().save("mine.demos")
    assert Path("mine.demos").read_text() == "precious"


def test_verify_names_the_first_step_that_differs():
    demos = collect_demos("DemoGrid-v0", 4, seed=0)
    demos[1].actions[3], demos[2].rewards[6], demos[3].terminated = 3, 5, False
    assert [(found.episode, found.step, found.problem.split()[1]) for found in demos.verify()] == [
        (1, 4, "observation"),
        (2, 7, "reward"),
        (3, 10, "ending"),
    ]


def test_an_action_outside_the_space_and_a_negative_seed_are_named():
    demos = random_demos("CartPole-v1", 1)
    demos[0].actions[2] = 210
    assert str(demos.verify()[0]) == "episode 0, step 3: the action 210 is not in Discrete(2)"
    with pytest.raises(DemoGridError, match="seed cannot be negative"):
        Demos([dataclasses.replace(demos[0], seed=-1)], demos.source)


def test_an_id_in_a_file_imports_nothing():
    Path("trap.py").write_text("raise SystemExit('imported')")
    demos = counting_demos()
    demos.source.env_id = "trap:CartPole-v1"
    with pytest.raises(DemoGridError, match="not registered"):
        demos.verify()
