"""A task of one step, in every form of observation and action: see one of two cues, and give its answer."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from minigrid.core.mission import MissionSpace

from gym_demogrid import collect_demos
from gym_demogrid.data.trees import leaves, map_leaves, map_space, same, snapshot


def lit(shape, dtype=np.uint8, top=255):
    """A picture whose first half is bright, and one whose second is."""
    first = (top * (np.arange(np.prod(shape)) < np.prod(shape) // 2)).astype(dtype).reshape(shape)
    return spaces.Box(0, top, shape, dtype), first, top - first


def array(*values, dtype=np.float32):
    return np.array(values, dtype)


ORDERS = ["go to the red ball", "go to the blue ball"]
GRID, CELLS, _ = lit((3, 3, 3), top=1)
# Each is a space, and its value under each cue.
OBSERVATIONS = {
    "discrete": (spaces.Discrete(3, start=-1), -1, 1),
    "matrix": (spaces.Box(-2, 2, (2, 2), np.float64), np.eye(2), -np.eye(2)),
    "multidiscrete": (
        spaces.MultiDiscrete([[2], [3]], start=[[0], [25]]),
        np.array([[0], [25]]),
        np.array([[0], [27]]),
    ),
    "multibinary": (spaces.MultiBinary(2), array(0, 1, dtype=np.int8), array(1, 0, dtype=np.int8)),
    "nested": (
        spaces.Tuple([spaces.Discrete(2), spaces.Dict({"a.b": spaces.Box(-1, 1, (1,))})]),
        (0, {"a.b": array(-1)}),
        (1, {"a.b": array(1)}),
    ),
    "text": (spaces.Text(30, charset="".join(set("".join(ORDERS)))), *ORDERS),
    "mission": (
        spaces.Dict(image=GRID, mission=MissionSpace(lambda colour: f"go to the {colour} ball", [["red", "blue"]])),
        *({"image": CELLS, "mission": order} for order in ORDERS),
    ),
    "rgb": lit((36, 36, 3)),
    "grey": lit((36, 36)),
    "stack": lit((3, 36, 36, 3)),
    "float-image": lit((2, 36, 36), np.float32, 1),
    "sequence": (spaces.Sequence(spaces.Discrete(2)), (0,), (1, 1)),
}
IMAGES = {"rgb", "grey", "stack", "float-image"}
ACTIONS = {
    "discrete": (spaces.Discrete(2), 1, 0),
    "offset": (spaces.Discrete(3, start=1), 3, 1),
    "multidiscrete": (spaces.MultiDiscrete([2, 3], start=[0, 25]), np.array([0, 27]), np.array([1, 25])),
    "discrete-matrix": (spaces.MultiDiscrete([[2], [2]]), np.array([[0], [1]]), np.array([[1], [0]])),
    "multibinary": (spaces.MultiBinary(3), array(1, 0, 1, dtype=np.int8), array(0, 1, 1, dtype=np.int8)),
    "discrete-dict": (
        spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2, start=4)),
        {"a": 0, "b": 5},
        {"a": 1, "b": 4},
    ),
    "box": (spaces.Box(-1, 3, (1,)), array(-0.6), array(2.6)),
    "box-matrix": (spaces.Box(-1, 1, (2, 1), np.float64), np.array([[0.7], [-0.7]]), np.array([[-0.7], [0.7]])),
    "box-tuple": (spaces.Tuple([spaces.Box(-1, 1, (1,))] * 2), (array(0.7), array(0.7)), (array(-0.7), array(-0.7))),
    "unbounded": (spaces.Box(-np.inf, np.inf, (1,)), array(-1), array(1)),
    "mixed": (spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1, (1,))]), (0, array(1)), (1, array(-1))),
    "text": (spaces.Text(1), "a", "b"),
}
CONTINUOUS = {"box", "box-matrix", "box-tuple"}
DISCRETE = {"discrete", "offset", "multidiscrete", "discrete-matrix", "multibinary", "discrete-dict"}


class Cues(gym.Env):
    def __init__(self, seen="discrete", taken="discrete"):
        self.observation_space, *self.cues = OBSERVATIONS[seen]
        self.action_space, *self.answers = ACTIONS[taken]
        self.continuous = taken not in DISCRETE

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return snapshot(self.cues[self.cue]), {}

    def flat(self, action):
        tree = map_space(lambda leaf: None, self.action_space)
        return np.concatenate(leaves(map_leaves(lambda _, value: np.ravel(value), tree, action)))

    def step(self, action):
        assert self.action_space.contains(action), action
        taken, right, wrong = map(self.flat, (action, self.answers[self.cue], self.answers[1 - self.cue]))
        if taken.dtype.kind == "U" or not self.continuous:
            reward, success = (taken == right).mean(), (taken == right).all()
        else:
            missed = np.abs(taken - right).mean() / np.abs(wrong - right).mean()
            reward, success = 1 - 2 * missed, missed < 0.4
        return snapshot(self.cues[self.cue]), float(reward), True, False, {"is_success": bool(success)}


def cue_demos(seen, taken):
    env = Cues(seen, taken)
    return collect_demos(env, 8, policy=lambda _: env.answers[env.cue], seed=0)


def teach(seen, taken, observation):
    return ACTIONS[taken][1 if same(observation, OBSERVATIONS[seen][1]) else 2]
