"""demo-td3's updates beside those of SB3's and SBX's TD3, at the same sizes. Drawing the batch counts for all."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.speed.timing import median_rates, peer, scaled, versus
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.errors import require

OBSERVED, ACTED, STORED = 39, 4, 2000  # The first two are Meta-World's.


class _Noise(gym.Env[np.ndarray, np.ndarray]):
    observation_space, action_space = gym.spaces.Box(-1, 1, (OBSERVED,)), gym.spaces.Box(-1, 1, (ACTED,))
    age = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        self.age = 0
        return self.observation_space.sample(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.age += 1
        return self.observation_space.sample(), float(action[0]), False, self.age == 100, {}


def _ours(hidden: int, batch: int, bfloat16: bool) -> Callable[[], None]:
    from gym_demogrid.baselines import Setup
    from gym_demogrid.baselines.td3.agent import DemoTD3

    env: Any = _Noise()
    demos = collect_demos(env, 5, policy=lambda _: env.action_space.sample(), seed=0)
    settings = {"hidden_size": hidden, "batch_size": batch, "bfloat16": bfloat16, "actor_delay": 0, "clone_updates": 1}
    agent = DemoTD3(Setup(demos.source, demos), **settings)
    learner, experience = agent.prepare(env, STORED)
    states = np.random.default_rng(0).uniform(-1, 1, (STORED, 1, OBSERVED + ACTED)).astype(np.float32)
    experience.begin(states[0])
    for state in states:
        experience.add(state[:, :ACTED], 0.0, state, False, False)
    return lambda: learner.update(experience.sample(learner.gamma), 1.0)


def _theirs(library: Any, hidden: int, batch: int) -> Callable[[int], None]:
    sizes = {"batch_size": batch, "policy_kwargs": {"net_arch": [hidden, hidden]}}
    model = library.TD3("MlpPolicy", _Noise(), buffer_size=STORED, learning_starts=STORED, device="cpu", **sizes)
    model.set_logger(require("stable_baselines3", "baselines").common.logger.Logger(None, []))
    return partial(model.learn(STORED).train, batch_size=batch)


def _rate(call: Callable[[], None], calls: int, updates_a_call: int = 1) -> float:
    """By processor time, since JAX uses threads of its own."""
    start = time.process_time()
    for _ in range(calls):
        call()
    return calls * updates_a_call / (time.process_time() - start)


def updates(scale: float) -> Iterator[str]:
    sb3, sbx, count = require("stable_baselines3", "baselines"), peer("sbx"), scaled(200, scale)
    for hidden, batch in ((128, 128), (256, 256)):
        contenders = {
            "demo-td3": partial(_rate, _ours(hidden, batch, True), count),
            "demo-td3 in float32": partial(_rate, _ours(hidden, batch, False), count),
            "SB3's TD3": partial(_rate, partial(_theirs(sb3, hidden, batch), 1), count),
        }
        if sbx:
            train = _theirs(sbx, hidden, batch)
            contenders["SBX's TD3"] = partial(_rate, partial(train, 1), count)
            contenders["SBX's TD3, 50 a call"] = partial(_rate, partial(train, 50), -(-count // 50), 50)
        measured = median_rates(contenders, 3)
        for ours in ("demo-td3", "demo-td3 in float32"):
            for theirs, target in {"SB3's TD3": 2, "SBX's TD3": 1, "SBX's TD3, 50 a call": 1}.items():
                line = versus(measured, ours, theirs, target, "{:,.0f} updates/s".format)
                yield f"layers of {hidden}, batches of {batch}: {line}"
