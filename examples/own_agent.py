"""Record on a third-party env with Dict observations, and set an agent of your own against bc and dqn-demos.

Needs `pip install minigrid`.
"""

import gymnasium as gym
import minigrid  # noqa: F401  Registers its envs.
import numpy as np

from gym_demogrid.benchmarks import bench
from gym_demogrid.wrappers import RecordDemonstrations

RIGHT, FORWARD, WALL = 1, 2, 2


def follow_the_wall(observation):
    ahead = observation["image"][3, 5, 0]
    return RIGHT if ahead == WALL else FORWARD


class NearestNeighbour:
    """Does what was demonstrated in the most similar view."""

    def __init__(self, setup):
        self.steps = setup.demos.transitions()

    def learn(self, env, steps):
        """It needs no steps of its own."""

    def act(self, observation):
        differences = (self.steps.observations["image"] != observation["image"]).sum(axis=(1, 2, 3))
        return self.steps.actions[np.argmin(differences)]


with RecordDemonstrations(gym.make("MiniGrid-Empty-Random-5x5-v0"), "walls.demos") as env:
    for seed in range(10):
        observation, _ = env.reset(seed=seed)
        ended = False
        while not ended:
            observation, _, terminated, truncated, _ = env.step(follow_the_wall(observation))
            ended = terminated or truncated

bench(demos="walls.demos", agents=[NearestNeighbour, "bc", "dqn-demos"], seeds=1, steps=2000, eval_episodes=20).show()
