"""demo-ppo with 20 demonstrations against sb3-contrib's RecurrentPPO without any, on Minigrid's DoorKey-8x8.

Needs `pip install minigrid sb3-contrib`. Run it from this folder; docs/results.md has the commands.
"""

import copy
from collections import deque
from functools import partial

import gymnasium as gym
import numpy as np
from minigrid.wrappers import ImgObsWrapper, OneHotPartialObsWrapper
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import DummyVecEnv

from gym_demogrid import collect_demos

LEFT, RIGHT, FORWARD, PICK_UP, TOGGLE = 0, 1, 2, 3, 5
AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))


class ReportSuccess(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, {**info, "is_success": reward > 0}


def make_door_key(**kwargs):
    """Both agents see the same one-hot window."""
    bare = gym.make("MiniGrid-DoorKey-8x8-v0", **kwargs)
    return ReportSuccess(gym.wrappers.FlattenObservation(ImgObsWrapper(OneHotPartialObsWrapper(bare))))


if "OneHotDoorKey-v0" not in gym.registry:
    gym.register("OneHotDoorKey-v0", "minigrid_doorkey:make_door_key", disable_env_checker=True)


def teacher(world, observation):
    """Takes the shortest way to the key, the door and the goal. It reads the whole map; the learners do not."""
    door = next(thing for thing in world.grid.grid if thing and thing.type == "door")
    wanted, action = ("goal", FORWARD) if door.is_open else ("door", TOGGLE) if world.carrying else ("key", PICK_UP)
    start = (*world.agent_pos, world.agent_dir)
    first_action, queue = {start: None}, deque([start])
    while True:
        x, y, direction = here = queue.popleft()
        ahead = x + AHEAD[direction][0], y + AHEAD[direction][1]
        thing = world.grid.get(*ahead)
        if thing and thing.type == wanted:
            return action if here == start else first_action[here]
        moves = {LEFT: (x, y, (direction - 1) % 4), RIGHT: (x, y, (direction + 1) % 4)}
        if thing is None or thing.can_overlap():
            moves[FORWARD] = (*ahead, direction)
        for move, there in moves.items():
            if there not in first_action:
                first_action[there] = move if here == start else first_action[here]
                queue.append(there)


class OneLane(gym.Env):
    """One of the runner's metered envs, as SB3 wants it."""

    def __init__(self, env):
        self.lane, self.observation_space = env.lanes(1), env.observation_space
        self.action_space = copy.deepcopy(env.action_space)

    def reset(self, *, seed=None, options=None):
        return self.lane.reset()[0], {}

    def step(self, action):
        return *(column[0] for column in self.lane.step(np.array([action]))), {}


class RecurrentPpo:
    def __init__(self, setup):
        self.seed = setup.seed

    def learn(self, env, steps):
        network = {"lstm_hidden_size": 128, "shared_lstm": True, "enable_critic_lstm": False, "net_arch": [128]}
        envs = DummyVecEnv([partial(OneLane, env)] * 16)
        settings = {"n_steps": 128, "batch_size": 512, "n_epochs": 4, "learning_rate": 1e-3, "ent_coef": 0.01}
        self.model = RecurrentPPO("MlpLstmPolicy", envs, policy_kwargs=network, seed=self.seed, **settings)
        self.model.learn(steps)

    def batch_policy(self, count):
        state = None

        def policy(observations, rewards):
            nonlocal state
            actions, state = self.model.predict(observations, state, np.zeros(count, bool))
            return actions

        return policy

    def reset(self):
        self.policy = self.batch_policy(1)

    def act(self, observation):
        return self.policy(observation[np.newaxis], None)[0]


if __name__ == "__main__":
    env = gym.make("OneHotDoorKey-v0")
    demos = collect_demos(env, 20, seed=0, policy=partial(teacher, env.unwrapped))
    demos.save("doorkey.demos")
    print(demos)
