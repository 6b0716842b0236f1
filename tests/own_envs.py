"""Envs and wrappers of the kinds that users write."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import WrapperSpec

from gym_demogrid import register_env
from gym_demogrid.baselines import Agent
from gym_demogrid.worlds.grid import DemoGridEnv

Stack = getattr(gym.wrappers, "FrameStackObservation", None) or gym.wrappers.FrameStack


class Bonus(gym.RewardWrapper):
    def __init__(self, env, amount=10):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount


class RecordBonus(Bonus):
    """Its name begins like that of a wrapper that only watches."""


class BonusGrid(DemoGridEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 10, *rest


class PlainSubclass(DemoGridEnv):
    """It changes nothing."""


def bonus_grid(**kwargs):
    return Bonus(gym.make("DemoGrid-v0", **kwargs))


def patched_grid(**kwargs):
    env = gym.make("DemoGrid-v0", **kwargs)
    step = env.unwrapped.step
    env.unwrapped.step = lambda action: (lambda seen, reward, *rest: (seen, reward + 10, *rest))(*step(action))
    return env


def times_ten(env):
    return gym.wrappers.TransformReward(env, lambda reward: 10 * reward)


def times_two(env):
    return gym.wrappers.TransformReward(env, lambda reward: 2 * reward)


class Standardize(gym.ObservationWrapper):
    """For CartPole. It keeps the space."""

    def observation(self, observation):
        return (observation * np.float32([-1, -1, -20, 1]) + np.float32([0, 0, 0, 1])).astype(np.float32)


class Mirror(gym.ObservationWrapper):
    """It keeps the space."""

    def observation(self, observation):
        space = self.observation_space
        return int(space.n - 1 - observation) if isinstance(space, spaces.Discrete) else observation[::-1].copy()


class Rotate(gym.ActionWrapper):
    def action(self, action):
        return (int(action) + 1) % self.action_space.n


class Twice(gym.Wrapper):
    def step(self, action):
        first = self.env.step(action)
        if any(first[2:4]):
            return first
        observation, reward, *rest = self.env.step(action)
        return observation, first[1] + reward, *rest


class StopAfter(gym.Wrapper):
    def __init__(self, env, steps=4):
        super().__init__(env)
        self.steps = steps

    def reset(self, *, seed=None, options=None):
        self.left = self.steps
        return self.env.reset(seed=seed)  # It drops the options.

    def step(self, action):
        observation, reward, terminated, *rest = self.env.step(action)
        self.left -= 1
        return observation, reward, terminated or self.left == 0, *rest


class SeesState(gym.ObservationWrapper):
    """For CartPole. It reads the env, and not the observation."""

    def observation(self, observation):
        return -np.float32(self.unwrapped.state)


class Walk(gym.Env):
    """Pays for action 1, and ends itself after `length` steps. `flag_at` raises info["success"] for one step."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)
    max_steps = 4  # Nothing to do with its episodes.

    def __init__(self, length=None, pay=1, flag_at=None):
        self.length, self.pay, self.flag_at = length, pay, flag_at

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return 0, {}

    def step(self, action):
        self.age += 1
        info = {} if self.flag_at is None else {"success": float(self.age == self.flag_at and action == 1)}
        return 0, float(self.pay * action), self.age == self.length, False, info


class OwnGoals(Walk):
    """As Meta-World does, it ignores the reset seed, and goes through goals of its own."""

    observation_space, goal = spaces.Discrete(1000), 0

    def reset(self, *, seed=None, options=None):
        self.age, self.goal = 0, self.goal + 1
        return self.goal % 1000, {}

    def step(self, action):
        return self.goal % 1000, float(self.goal), True, False, {}


class Always(Agent):
    action = 1

    def act(self, observation):
        return self.action


class AlwaysTogether(Always):
    def batch_policy(self, count):
        return lambda observations, rewards: np.full(count, self.action)


def swing(observation):
    """Reaches MountainCar's flag, in more steps than its threshold allows."""
    return 2 if observation[1] >= 0 else 0


def ends_on_the_right(episode):
    return episode.observations[-1][0] > 0


if "Walk-v0" not in gym.registry:
    gym.register("Walk-v0", "own_envs:Walk")
    gym.register("Walk200-v0", "own_envs:Walk", max_episode_steps=200, reward_threshold=150)
    gym.register("OwnGoals-v0", "own_envs:OwnGoals")
    gym.register("BonusByFactory-v0", "own_envs:bonus_grid")
    gym.register(
        "BonusByWrapper-v0",
        "gym_demogrid.worlds.grid:DemoGridEnv",
        additional_wrappers=(WrapperSpec("Bonus", "own_envs:Bonus", {}),),
    )
    register_env("BonusBySubclass-v0", "own_envs:BonusGrid")
    register_env("PlainSubclass-v0", "own_envs:PlainSubclass")


class Reach(gym.Env):
    """A goal env: move a point to within 0.1 of its goal, which random moves seldom do."""

    observation_space = spaces.Dict(
        {key: spaces.Box(-1, 1, (2,), np.float64) for key in ("observation", "achieved_goal", "desired_goal")}
    )
    action_space = spaces.Box(-2, 2, (2,))

    def compute_reward(self, achieved, desired, info):
        return -(np.linalg.norm(achieved - desired, axis=-1) > 0.1).astype(float)

    def seen(self):
        return {"observation": self.place.copy(), "achieved_goal": self.place.copy(), "desired_goal": self.goal.copy()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        self.age = 0
        return self.seen(), {}

    def step(self, action):
        self.place, self.age = np.clip(self.place + 0.15 * action, -1, 1), self.age + 1
        reward = float(self.compute_reward(self.place, self.goal, {}))
        return self.seen(), reward, False, self.age == 10, {"is_success": reward == 0}


def reach(observation):
    return np.clip((observation["desired_goal"] - observation["observation"]) / 0.15, -2, 2).astype(np.float32)


class Masked(gym.Env):
    """Its observation does not say which one of its actions is allowed."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.allowed = self.np_random.integers(4)
        return 0, {}

    def action_masks(self):
        return np.arange(4) == self.allowed

    def step(self, action):
        return 0, float(action == self.allowed), True, False, {}
