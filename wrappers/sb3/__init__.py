"""Adapters for stable-baselines3. They need the `baselines` extra."""

from gym_demogrid.errors import require

require("stable_baselines3", "baselines")

from gym_demogrid.wrappers.sb3.buffer import DemoReplayBuffer  # noqa: E402
from gym_demogrid.wrappers.sb3.prioritized_dqn import PrioritizedDQN  # noqa: E402
from gym_demogrid.wrappers.sb3.vec_env import make_sb3_vec_env  # noqa: E402

__all__ = ["DemoReplayBuffer", "PrioritizedDQN", "make_sb3_vec_env"]
