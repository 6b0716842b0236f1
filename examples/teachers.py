"""Scripted teachers for public envs, for `--teacher examples.teachers:NAME` and `demogrid record --policy`."""

import warnings
from collections import deque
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


def balance(observation: np.ndarray) -> int:
    """CartPole: push under the pole, and a little towards the middle."""
    return int(observation @ (0.05, 0.2, 1.5, 0.6) > 0)


def rock(observation: np.ndarray) -> int:
    """MountainCar: push the way that the car is moving."""
    return 2 if observation[1] > 0 else 0


def swing_up(observation: np.ndarray) -> np.ndarray:
    """Pendulum: pump in the energy that takes it to the top, and hold it there."""
    cosine, sine, speed = observation
    lacking = 15 * (1 - cosine) - speed**2 / 2
    torque = -12 * np.arctan2(sine, cosine) - 2.5 * speed if cosine > 0.85 else lacking * np.copysign(1, speed)
    return np.clip([torque], -2, 2).astype(np.float32)


def pick_and_place(observation: dict[str, Any]) -> np.ndarray:
    """FetchPickAndPlace: hover over the block, go down, grip it and carry it."""
    state = observation["observation"]
    to_block, opening = state[6:9], state[9:11].sum()
    if np.linalg.norm(to_block) < 0.015:
        towards, grip = observation["desired_goal"] - state[3:6] if opening < 0.055 else to_block, -1
    else:
        towards, grip = np.add(to_block, (0, 0, 0.06 if np.linalg.norm(to_block[:2]) > 0.015 else 0)), 1
    return np.clip([*10 * towards, grip], -1, 1).astype(np.float32)


class MetaWorld:
    """Meta-World's own scripted policy for the env."""

    def will_play(self, env: Any) -> None:
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS
        from metaworld.policies import ENV_POLICY_MAP

        name = next(name for name, kind in ALL_V3_ENVIRONMENTS.items() if type(env.unwrapped) is kind)
        self.policy = ENV_POLICY_MAP[name]()

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # It warns whenever its action must be clipped.
            return np.clip(self.policy.get_action(observation.copy()), -1, 1).astype(np.float32)


class BabyAI:
    """Minigrid's own bot."""

    def will_play(self, env: Any) -> None:
        from minigrid.utils.baby_ai_bot import BabyAIBot

        self.bot, self.last = BabyAIBot(env), None

    def __call__(self, observation: Any) -> int:
        action, self.last = self.bot.replan(self.last), None  # None tells it that it was obeyed.
        return int(action)

    def took(self, action: int) -> None:
        self.last = action


class Fetcher:
    """Minigrid's Fetch: the shortest way to what the mission names. It reads the whole grid."""

    def will_play(self, env: Any) -> None:
        self.world = env.unwrapped

    def __call__(self, observation: Any) -> int:
        world, actions = self.world, self.world.actions
        start = (*world.agent_pos, world.agent_dir)
        first_actions, waiting = {start: None}, deque([start])
        while waiting:
            x, y, facing = place = waiting.popleft()
            ahead = x + (1, 0, -1, 0)[facing], y + (0, 1, 0, -1)[facing]
            thing = world.grid.get(*ahead)
            if thing and (thing.type, thing.color) == (world.targetType, world.targetColor):
                return int(actions.pickup if place == start else first_actions[place])
            moves = {} if thing else {actions.forward: (*ahead, facing)}
            moves |= {actions.left: (x, y, (facing - 1) % 4), actions.right: (x, y, (facing + 1) % 4)}
            for action, reached in moves.items():
                if reached not in first_actions:
                    first_actions[reached] = action if place == start else first_actions[place]
                    waiting.append(reached)
        return int(actions.done)


class Rememberer:
    """Minigrid's Memory: walk back until the cue is in sight, and then to its match."""

    def will_play(self, env: Any) -> None:
        self.world, self.has_looked = env.unwrapped, False

    def __call__(self, observation: Any) -> int:
        world, east, south, west, north = self.world, 0, 1, 2, 3
        self.has_looked = self.has_looked or world.agent_sees(1, world.height // 2 - 1)
        (x, y), (goal_x, goal_y) = world.agent_pos, world.success_pos
        way = west if not self.has_looked else east if x < goal_x else south if y < goal_y else north
        turns = (way - world.agent_dir) % 4
        return int(world.actions.forward if turns == 0 else world.actions.right if turns == 1 else world.actions.left)
