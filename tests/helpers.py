"""Small envs, agents and functions that the tests share."""

import csv
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from gym_demogrid import collect_demos
from gym_demogrid.compat import HAS_NATIVE_VECTOR

needs_native_vector = pytest.mark.skipif(not HAS_NATIVE_VECTOR, reason="needs Gymnasium 1.x")
DEMOGRID = [sys.executable, "-m", "gym_demogrid.benchmarks"]
TINY_R2D3 = {
    "actors": 16,
    "hidden_size": 32,
    "learning_starts": 200,
    "sequence_length": 6,
    "overlap": 2,
    "target_period": 25,
    "replay_ratio": 6,
}


def python(script, **env):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env={**os.environ, **env})
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return [{name: value for name, value in row.items() if "seconds" not in name} for row in csv.DictReader(file)]


def play(env, policy, seed=None, options=None):
    """One episode. Returns its rewards and its last info."""
    observation, _ = env.reset(seed=seed, options=options)
    if hasattr(policy, "reset"):
        policy.reset()
    rewards, ended = [], False
    while not ended:
        observation, reward, terminated, truncated, info = env.step(policy(observation))
        rewards.append(reward)
        ended = terminated or truncated
    return rewards, info


def balance(observation):
    return int(observation[2] + observation[3] > 0)


def cross_the_lake(observation):
    return {0: 1, 4: 1, 8: 2, 9: 2, 10: 1, 14: 2}.get(int(observation), 0)


def random_demos(env, episodes, seed=0, **kwargs):
    env = gym.make(env) if isinstance(env, str) else env
    env.action_space.seed(seed)
    return collect_demos(env, episodes, seed=seed, policy=lambda _: env.action_space.sample(), **kwargs)


class SampledEnv(gym.Env):
    """Draws its observations from any space."""

    def __init__(self, observation_space, action_space=None, length=3):
        self.observation_space, self.action_space = observation_space, action_space or spaces.Discrete(2)
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.age = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.age += 1
        return self.observation_space.sample(), float(self.age), self.age == self.length, False, {}


class CountingEnv(gym.Env):
    """Observes [episode, step] in one array that it reuses. Even episodes terminate and odd ones time out."""

    observation_space, action_space = spaces.Box(0, 1e6, (2,)), spaces.Discrete(3)

    def __init__(self, length=4, first_episode=0):
        self.length, self.counts = length, np.array([first_episode - 1, 0], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.counts[:] = self.counts[0] + 1, 0
        return self.counts, {}

    def step(self, action):
        self.counts[1] += 1
        ended, even = bool(self.counts[1] == self.length), bool(self.counts[0] % 2 == 0)
        return self.counts, float(self.counts[1]), ended and even, ended and not even, {"count": self.counts}


FIRST_DEMO = 1000


def counting_demos(episodes=4, length=4):
    return collect_demos(CountingEnv(length, FIRST_DEMO), episodes, policy=lambda seen: int(seen[1]) % 3)


class CueEnv(gym.Env):
    """Repeat the first observation's cue after a corridor. Only action 0 walks it, so actions cannot carry the cue."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.age = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.age += 1
        if self.age == 5 or action != 0:
            won = bool(self.age == 5 and action == self.cue)
            return 2, float(won), True, False, {"is_success": won}
        return 2 + (self.age == 4), 0.0, False, False, {"is_success": False}


class CueTeacher:
    def __call__(self, observation):
        if observation < 2:
            self.cue = observation
        return self.cue if observation == 3 else 0


class NestedEnv(gym.Env):
    """Name the number in a nested observation, which also has text and a small image."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict(
        mission=spaces.Text(5),
        grid=spaces.Box(0, 255, (3, 3, 2), np.uint8),
        pair=spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(-1, 1, (2,))]),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {
            "mission": "go",
            "grid": np.ones((3, 3, 2), np.uint8),
            "pair": (int(self.np_random.integers(1, 4)), np.zeros(2, np.float32)),
        }
        return self.seen, {}

    def step(self, action):
        won = bool(action == self.seen["pair"][0] - 1)
        return self.seen, float(won), True, False, {"is_success": won}


class Aim(gym.Env):
    """Repeat the observed number."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.target, {}

    def step(self, action):
        return self.target, -float(abs(action - self.target)[0]), True, False, {}


for _name, _limit in (("Aim", 1), ("CueEnv", 10), ("NestedEnv", 10), ("CountingEnv", None)):
    if f"{_name}-v0" not in gym.registry:
        gym.register(f"{_name}-v0", f"helpers:{_name}", max_episode_steps=_limit, disable_env_checker=True)


class DownThenRight:
    """An agent that subclasses nothing, and tries to take more steps than it is given."""

    def __init__(self, setup, last_row=5):
        self.last_row = last_row

    def learn(self, env, steps):
        env.reset()
        while True:
            try:
                if any(env.step(0)[2:4]):
                    env.reset()
            except Exception:
                raise AssertionError("the end of the budget must not be an Exception") from None

    def act(self, observation):
        return 1 if observation // 6 < self.last_row else 3

    def get_weights(self):
        return {"last_row": np.array(self.last_row)}

    def set_weights(self, weights):
        self.last_row = weights["last_row"]


class Raises(DownThenRight):
    def learn(self, env, steps):
        raise RuntimeError("<b>no</b> luck")


class Dies(DownThenRight):
    def learn(self, env, steps):
        os._exit(3)
