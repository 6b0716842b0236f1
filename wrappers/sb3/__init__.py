"""Adapters for stable-baselines3. They need the `baselines` extra."""

from gym_demogrid.errors import require

require("stable_baselines3", "baselines")

from gym_demogrid.wrappers.sb3.buffer import DemoReplayBuffer  # noqa: E402
from gym_demogrid.wrappers.sb3.hindsight import DemoHerReplayBuffer  # noqa: E402
from gym_demogrid.wrappers.sb3.prioritized_dqn import PrioritizedDQN  # noqa: E402
from gym_demogrid.wrappers.sb3.start_from_clone import StartFromClone  # noqa: E402
from gym_demogrid.wrappers.sb3.vec_env import make_sb3_vec_env  # noqa: E402

__all__ = ["DemoHerReplayBuffer", "DemoReplayBuffer", "PrioritizedDQN", "StartFromClone", "make_sb3_vec_env"]
