"""What demo-td3 replays: all its steps and, apart from those, the demonstrations with its episodes that are as good."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.baselines.td3.settings import TD3Settings
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source
from gym_demogrid.wrappers.replay import Batch, Replay

GOOD_STEPS = 20_000
LEAST_DEMO_SHARE = 0.1  # Of the good steps that are drawn.


class Experience:
    checkpointed = ("own", "good")

    def __init__(
        self, sizes: tuple[int, int], demos: list[Episode], source: Source, steps: int, settings: TD3Settings, seed: int
    ) -> None:
        """The episodes hold states and actions as the networks take them."""
        states, actions = spaces.Box(-np.inf, np.inf, (sum(sizes),)), spaces.Box(-1, 1, sizes[1:])
        shown = Demos.unchecked(demos, replace(source, observation_space=states, action_space=actions))
        self.own = Replay(states, actions, None, 0, min(2 * steps + 2 * settings.n_steps, settings.capacity), seed=seed)
        self.good = Replay(states, actions, shown, capacity=GOOD_STEPS, seed=seed + 1) if demos else None
        returns = [episode.total_reward for episode in demos]
        self.settings, self.good_return = settings, float(np.median(returns)) if demos else np.inf

    def begin(self, state: np.ndarray) -> None:
        self.own.begin(state)
        self._first, self._steps, self._return = state, list[Any](), 0.0

    def add(self, action: np.ndarray, reward: float, state: np.ndarray, terminated: bool, truncated: bool) -> None:
        self._steps.append(step := (action, [reward], state, [terminated], [truncated]))
        self._return += reward
        self.own.add(*step)
        if (terminated or truncated) and self.good is not None and self._return >= self.good_return:
            self.good.begin(self._first)
            for step in self._steps:
                self.good.add(*step)

    def sample(self, gamma: float) -> list[Batch]:
        s, good, batches = self.settings, self.good, []
        count = 0 if good is None else int(np.ceil(s.demo_ratio * s.batch_size))
        if good is not None:
            share = max(good.demo_count / (good.demo_count + len(good)), LEAST_DEMO_SHARE)
            batches.append(good.sample(count, s.n_steps, gamma, demo_ratio=share))
        if count < s.batch_size:
            batches.append(self.own.sample(s.batch_size - count, s.n_steps, gamma))
        return batches
