"""Scripted teachers for public envs, for `demogrid record --policy examples.teachers:NAME`."""

from types import SimpleNamespace
from typing import Any

import numpy as np


def swing(observation: np.ndarray) -> np.ndarray:
    """MountainCarContinuous: push the way that the car is moving."""
    return np.array([1.0 if observation[1] >= 0 else -1.0], np.float32)


def land(observation: np.ndarray) -> int:
    """LunarLander: Gymnasium's own heuristic."""
    from gymnasium.envs.box2d.lunar_lander import heuristic

    return heuristic(SimpleNamespace(unwrapped=SimpleNamespace(continuous=False)), observation)


def reach(observation: dict[str, Any]) -> np.ndarray:
    """FetchReach: move the gripper straight to the goal."""
    towards = 10 * (observation["desired_goal"] - observation["achieved_goal"])
    return np.clip([*towards, 0], -1, 1).astype(np.float32)
