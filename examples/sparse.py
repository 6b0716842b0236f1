"""A wrapper that makes an env's reward sparse, for `--wrapper examples.sparse:PayAtSuccess`."""

from typing import Any

import gymnasium as gym
import numpy as np


class PayAtSuccess(gym.Wrapper):
    """The first success pays 1 and ends the episode. Nothing else pays."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        succeeded = bool(info.get("is_success", info.get("success")))
        return observation, float(succeeded), terminated or succeeded, truncated, info

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        """For hindsight. Gymnasium-Robotics' sparse envs pay 0 at the goal, and -1 elsewhere."""
        return self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info) + 1
