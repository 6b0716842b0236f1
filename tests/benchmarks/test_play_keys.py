"""Which keys an env gets, what they do together, and whether it is played in real time."""

from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import DemoGridError
from gym_demogrid.benchmarks.cli.play.controls import DEVICE_KEYS
from gym_demogrid.benchmarks.cli.play.pace import pace_for
from gym_demogrid.benchmarks.cli.play.usual_keys import controls_for
from helpers import SampledEnv

NEEDS = {"Lunar": "Box2D", "CarRacing": "Box2D", "Bipedal": "Box2D", "ALE": "ale_py", "BabyAI": "minigrid"}


def make(name, **kwargs):
    for start, module in NEEDS.items():
        if name.startswith(start):
            pytest.importorskip(module)
    versions = [spec.id for spec in gym.registry.values() if spec.id.rpartition("-v")[0] == name]
    return gym.make(max(versions), **kwargs)


def own_env(action_space, observation_space=None, **metadata):
    env = SampledEnv(observation_space or spaces.Box(0, 1, (2,)), action_space)
    env.metadata = metadata
    return env


def actions(env, *presses, given=None, default_action=None):
    """What each of these sets of keys does in real time."""
    controls = controls_for(env, given or {}, default_action, real_time=True)
    found = [controls.action(dict.fromkeys(keys.split(), 1)) for keys in presses]
    assert all(action is None or action in env.action_space for action in found)
    return [np.round(action.astype(float), 3).tolist() if type(action) is np.ndarray else action for action in found]


@pytest.mark.parametrize(
    ("name", "kwargs", "fps", "expected"),
    [
        ("CartPole", {}, 50, {"left": 0, "right": 1, "left right": 1, "right left": 0}),
        ("MountainCar", {}, 30, {"": 1, "left": 0, "right": 2, "left right": 1, "down": 1}),
        ("Acrobot", {}, 15, {"": 1, "left": 0, "2": 2}),
        ("Pendulum", {}, 30, {"": [0], "left": [-2], "right": [2]}),
        ("MountainCarContinuous", {}, 30, {"": [0], "left": [-1], "stick-right": [1]}),
        ("LunarLander", {}, 50, {"": 0, "left": 1, "up": 2, "up right": 3}),
        ("LunarLanderContinuous", {}, 50, {"": [-1, 0], "up": [1, 0], "up left": [1, -1]}),
        ("CarRacing", {}, 50, {"": [0, 0, 0], "up left": [-1, 1, 0], "down": [0, 0, 0.8]}),
        ("CarRacing", {"continuous": False}, 50, {"": 0, "right": 1, "left": 2, "trigger-right": 3}),
        ("BipedalWalker", {}, 50, {"left up a w": [-1, 1, -1, 1]}),
        ("ALE/Pong", {}, 15, {"": 0, "up": 2, "down": 3, "d": 2, "space": 1, "down space": 5}),
        ("ALE/Boxing", {"frameskip": 1}, 60, {"up": 2, "up right": 6, "space s left": 17}),
        (
            "ALE/Boxing",
            {"continuous": True},
            15,
            {"": [0, 0, 0], "left": [1, 3.142, 0], "up right space": [1, 0.785, 1]},
        ),
        ("FrozenLake", {}, None, {"": None, "down": 1}),
        ("Taxi", {}, None, {"p": 4}),
        ("Blackjack", {}, None, {"h": 1}),
        ("BabyAI-GoToLocal", {}, None, {"": None, "up": 2, "space": 5}),
        ("DemoGrid-Baseball", {}, None, {"": None, "w": 0, "e": 4}),
    ],
)
def test_the_usual_keys_and_pace(name, kwargs, fps, expected):
    env = make(name, **kwargs)
    pace = pace_for(env, None, None, 3)
    assert (pace.fps if pace.real_time else None) == fps
    assert actions(env, *expected) == list(expected.values())


def test_cartpole_pushes_each_way_in_turn_while_no_key_is_held():
    controls = controls_for(make("CartPole"), {})
    assert [controls.action({}, step) for step in range(4)] == [0, 1, 0, 1]


def test_wrappers_that_skip_frames_or_rescale_actions():
    pendulum = make("Pendulum")
    assert actions(gym.wrappers.RescaleAction(pendulum, 0, 1), "", "left", "right") == [[0.5], [0], [1]]
    assert actions(gym.wrappers.ClipAction(pendulum), "", "right") == [[0], [2]]
    skipping = import_module("gymnasium.wrappers.atari_preprocessing").AtariPreprocessing
    pytest.importorskip("cv2")
    env = skipping(make("ALE/Pong", frameskip=1), frame_skip=3)
    assert pace_for(env, None, None, 3).fps == 20 and actions(env, "up") == [2]
    assert actions(gym.wrappers.RescaleAction(make("CarRacing"), -1, 1), "", "down") == [[0, -1, -1], [0, -1, 0.6]]


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Discrete(2), {"": 0, "space": 1}),
        (spaces.Discrete(3, start=-1), {"": 0, "left": -1, "right": 1}),
        (spaces.MultiBinary(5), {"": [0] * 5, "left up space": [1, 0, 0, 1, 1]}),
        (spaces.MultiDiscrete([3, 3, 2]), {"": [0, 0, 0], "right down space": [2, 1, 1]}),
        (spaces.Box(10, 30, (1,)), {"": [20], "left": [10]}),
        (spaces.Box(-np.inf, np.inf, (2, 1)), {"left up": [[-1], [1]]}),
    ],
)
def test_an_env_of_your_own_gets_spare_keys(space, expected):
    assert actions(own_env(space), *expected) == list(expected.values())


def test_its_own_keys_count_unless_a_wrapper_changes_the_actions():
    class Jumper(SampledEnv):
        def get_keys_to_action(self):
            return {(): 2, "j": 0, (ord("j"), 2**30 + 82): 1}

    env = Jumper(spaces.Discrete(2), spaces.Discrete(3))
    assert actions(gym.Wrapper(env), "", "j", "up j") == [2, 0, 1] and pace_for(env, None, None, 3).real_time
    narrowed = gym.Wrapper(env)
    narrowed.action_space = spaces.Discrete(2)
    assert actions(narrowed, "", "j", "space") == [0, 0, 1]


@pytest.mark.parametrize(
    ("env", "fps"),
    [
        (own_env(spaces.Discrete(4), render_fps=60), 60),
        (own_env(spaces.Discrete(4), render_fps=4), None),
        (own_env(spaces.Discrete(4)), None),
        (own_env(spaces.Discrete(4), spaces.Box(0, 9, (3, 3), int), render_fps=30), None),
        (own_env(spaces.MultiBinary(4)), 30),
        (own_env(spaces.Box(-1, 1), render_fps=5), 5),
    ],
)
def test_boards_and_slow_pictures_are_played_by_turns(env, fps):
    pace = pace_for(env, None, None, 3)
    assert (pace.fps if pace.real_time else None) == fps
    assert pace_for(env, None, 7, 3)[:2] == (True, 7) and not pace_for(env, False, 7, 3).real_time


def test_given_keys_combine_and_a_stick_goes_part_of_the_way():
    env = own_env(spaces.Box(-1, 0.7, (2,)))
    keys = {"A": [-1, 0.5], "k": "1:0.7", "a+space": [0.25, 0.25], "stick2-up": "0:-0.5"}
    found = actions(env, "", "a", "a k", "space", "space a", "right", given=keys, default_action=[0, 0.5])
    assert found == [[0, 0.5], [-1, 0.5], [-1, 0.7], [0, 0.5], [0.25, 0.25], [0, 0.5]]
    assert controls_for(env, keys).action({"stick2-up": 0.5}).tolist() == [-0.25, 0]
    discrete = controls_for(make("Acrobot"), {})
    assert [discrete.action({"mouse-right": tilt}) for tilt in (0.4, 0.6)] == [1, 2]
    assert actions(make("Acrobot"), "", default_action="wait") == [None]


def test_the_legend_shows_every_key():
    assert controls_for(make("CartPole"), {"a": 0, "l": 1}).legend() == ["left/a", "l: right", "0-1: by number"]
    legend = controls_for(own_env(spaces.Box(-1, 1, (17,))), {}).legend()
    assert legend[:2] == ["left: [0]=-1", "right: [0]=1"] and legend[-1] == "(no key sets 3 of the 17 places)"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Pendulum-v1 --keys a=3", "key a must be a number from -2 to 2"),
        ("Pendulum-v1 --keys a=[1,1]", "must have 1 number"),
        ("Pendulum-v1 --keys a=1:1", "the place for key a must be a whole number, from 0 to 0"),
        ("CartPole-v1 --keys a=left", "from 0 to 1; got 'left'"),
        ("CartPole-v1 --default-action 2", "--default-action must be a whole number"),
        ("CartPole-v1 --fps 0", "--fps must be a number from 0.5"),
        ("CartPole-v1 --countdown -1", "--countdown must be"),
        ("CartPole-v1 --policy demonstrator", "no scripted demonstrator"),
        ("Pendulum-v1 --policy feedback", "is for CartPole"),
    ],
)
def test_a_mistake_is_named(cli, line, message):
    assert message in cli(f"play {line} --out mine.demos", status=2)


def test_text_cannot_be_played():
    with pytest.raises(DemoGridError, match="and not Text"):
        controls_for(own_env(spaces.Text(3)), {})


SIZES, ENDS = st.integers(1, 14), st.floats(-1e3, 1e3, width=32)
PLAIN_SPACES = st.one_of(
    st.builds(spaces.Discrete, SIZES, start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, SIZES),
    st.builds(spaces.MultiDiscrete, st.lists(SIZES, min_size=1, max_size=4)),
    st.builds(lambda a, b, size: spaces.Box(min(a, b), max(a, b), (size,)), ENDS, ENDS, SIZES),
    st.builds(lambda high: spaces.Box(1, high, (2, 2), np.uint8), st.integers(1, 255)),
)
SPACES = PLAIN_SPACES | st.builds(lambda a, b: spaces.Dict(b=a, a=spaces.Tuple([b])), PLAIN_SPACES, PLAIN_SPACES)


@given(SPACES, st.dictionaries(st.sampled_from([*sorted(DEVICE_KEYS), *"adwsjl012.", "space"]), st.floats(0, 1)))
def test_whatever_is_held_gives_an_action_of_the_space(space, held):
    controls = controls_for(own_env(space), {}, real_time=True)
    action, places = controls.action(held), controls.places
    assert action in space
    assert controls.engaged(held) or np.allclose(places.row_of("it", action), controls.rest, atol=1e-4)
