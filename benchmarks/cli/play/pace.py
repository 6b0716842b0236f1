"""Whether an env is played in real time or by turns, and how fast."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from gym_demogrid.benchmarks.cli.play.known_keys import own_keys
from gym_demogrid.data.trees import leaves, map_space
from gym_demogrid.errors import number
from gym_demogrid.recipes.layers import Env, class_names, layers, name_of

SLOWEST, FASTEST = 0.5, 1000.0
_ATARI_FPS, _USUAL_FPS = 60, 30
_FASTEST_SLIDE_SHOW = 10  # Grids and card games state 10 frames a second or fewer.
_POLICY_TURNS_A_SECOND = 3
# The wrappers that take several of the env's steps for one, and the attribute that says how many.
_SKIPPERS = {
    "AtariPreprocessing": "frame_skip",
    "MaxAndSkipObservation": "_skip",
    "RepeatAction": "num_repeats",
    "stable_baselines3.common.atari_wrappers:MaxAndSkipEnv": "_skip",
}


class Pace(NamedTuple):
    real_time: bool
    fps: float  # Steps a second. By turns, only a policy's.
    countdown: float = 0.0


def _own_fps(env: Env) -> float:
    """The rate at which the env's world runs as fast as a real one."""
    fps = env.metadata.get("render_fps") or _USUAL_FPS
    if "AtariEnv" in class_names(env):  # It states 30, whatever it skips.
        fps = _ATARI_FPS / np.mean(vars(env.unwrapped)["_frameskip"])
    for layer in layers(env):
        fps /= vars(layer).get(_SKIPPERS.get(name_of(layer)), 1)
    return float(np.clip(fps, SLOWEST, FASTEST))


def _has_continuous_part(space: spaces.Space[object]) -> bool:
    """A picture counts, since it may show a continuous world."""

    def continuous(part: spaces.Space[object]) -> bool:
        return isinstance(part, spaces.Box) and (np.issubdtype(part.dtype, np.floating) or len(part.shape) > 2)

    return any(leaves(map_space(continuous, space)))


def _suits_real_time(env: Env) -> bool:
    inner = env.unwrapped
    if "AtariEnv" in class_names(env) or _has_continuous_part(inner.action_space):
        return True
    if (fps := env.metadata.get("render_fps")) is None:
        return bool(own_keys(env)) or not isinstance(inner.action_space, spaces.Discrete)
    return fps > _FASTEST_SLIDE_SHOW and (bool(own_keys(env)) or _has_continuous_part(inner.observation_space))


def pace_for(env: Env, real_time: bool | None, fps: float | None, countdown: float, has_policy: bool = False) -> Pace:
    """What is None comes from the env. A rate asks for real time, unless it may be meant for the policy."""
    if real_time is None:
        real_time = (fps is not None and not has_policy) or _suits_real_time(env)
    if fps is None:
        fps = _own_fps(env) if real_time else _POLICY_TURNS_A_SECOND
    return Pace(real_time, number("--fps", fps, SLOWEST, FASTEST), number("--countdown", countdown, 0, 60))
