"""How fast the learners train."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.planning.options import Options, Use
from gym_demogrid.benchmarks.planning.plan import make_plan
from gym_demogrid.benchmarks.speed.timing import Work, median_rates, peer, rates, scaled, timed, versus
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.errors import require


def _through_the_runner(env_id: str, agent: str, steps: int) -> Callable[[], Run]:
    """With one episode for each evaluation, since the peers have none."""
    (trial,) = make_plan(Options.of(Use.BENCH, envs=env_id, agents=agent, seeds=1, steps=steps, eval_episodes=1)).trials
    traits = replace(trial.problem.training, usual_validation=1)
    trial = replace(trial, problem=replace(trial.problem, training=traits, evaluation=traits))
    return lambda: trial.run(reraise=True)


def _numpy_q_learning(steps: int) -> int:
    """The reference world and learner as one would first write them, with no Gymnasium in the way."""
    rng, q, epsilon = np.random.default_rng(0), np.zeros((6, 6, 4)), 1.0
    moves = ((-1, 0), (1, 0), (0, -1), (0, 1))
    row = col = age = 0
    for _ in range(steps):
        action = rng.integers(4) if rng.random() < epsilon else np.argmax(q[row, col])
        to_row, to_col = min(max(row + moves[action][0], 0), 5), min(max(col + moves[action][1], 0), 5)
        won = to_row == to_col == 5
        target = 1.0 if won else -0.01 + 0.95 * np.max(q[to_row, to_col])
        q[row, col, action] += 0.1 * (target - q[row, col, action])
        row, col, age = to_row, to_col, age + 1
        if won or age == 100:
            row, col, age, epsilon = 0, 0, 0, max(0.05, epsilon * 0.995)
    return steps


def tabular(scale: float) -> Iterator[str]:
    ours, theirs = "q, a whole run", "a plain NumPy loop"
    run = _through_the_runner("DemoGrid-v0", "q", scaled(20_000_000, scale))
    contenders = {ours: lambda: run().env_steps, theirs: lambda: _numpy_q_learning(scaled(100_000, scale))}
    yield versus(rates(contenders), ours, theirs, target=100)


def dqn(scale: float) -> Iterator[str]:
    sb3, steps = require("stable_baselines3", "baselines"), scaled(4000, scale)
    from gym_demogrid.wrappers.sb3 import DemoReplayBuffer

    def training(env_id: str, **kwargs: Any) -> Work:
        def work() -> int:
            model = sb3.DQN(
                "MlpPolicy", env_id, buffer_size=100_000, learning_starts=100, seed=0, device="cpu", **kwargs
            )
            model.set_logger(sb3.common.logger.Logger(None, []))
            return model.learn(steps).num_timesteps

        return work

    for env_id in ("DemoGrid-v0", "DemoGrid-Baseball-v0"):
        ours = f"DQN with DemoReplayBuffer on {env_id}"
        mixing = {
            "replay_buffer_class": DemoReplayBuffer,
            "replay_buffer_kwargs": {"demos": collect_demos(env_id, 20, 0.1, seed=0)},
        }
        yield versus(
            rates({ours: training(env_id, **mixing), "stock DQN": training(env_id)}), ours, "stock DQN", target=0.9
        )


def ppo(scale: float) -> Iterator[str]:
    """Both have an LSTM of 128, layers of 128 around it, one epoch, and rollouts of 256 envs by 16 steps."""
    sb3 = require("stable_baselines3", "baselines")
    ours, theirs = "demo-ppo on Baseball", "RecurrentPPO on Minigrid"
    run = _through_the_runner("DemoGrid-Baseball-v0", "demo-ppo", scaled(500_000, scale))
    whole_runs: list[float] = []

    def training() -> float:
        start, done = time.perf_counter(), run()
        whole_runs.append(done.env_steps / (time.perf_counter() - start))
        return done.env_steps / done.train_seconds

    contenders = {ours: training}
    if (contrib := peer("sb3_contrib")) and (minigrid := peer("minigrid")):

        def flat_door_key() -> gym.Env[Any, Any]:
            return gym.wrappers.FlattenObservation(minigrid.wrappers.ImgObsWrapper(gym.make("MiniGrid-DoorKey-8x8-v0")))

        network = {"lstm_hidden_size": 128, "shared_lstm": True, "enable_critic_lstm": False, "net_arch": [128]}
        envs = sb3.common.vec_env.DummyVecEnv([flat_door_key] * 256)
        model = contrib.RecurrentPPO(
            "MlpLstmPolicy", envs, n_steps=16, batch_size=1024, n_epochs=1, policy_kwargs=network, device="cpu"
        )
        model.set_logger(sb3.common.logger.Logger(None, []))
        contenders[theirs] = lambda: timed(lambda: model.learn(scaled(10 * 4096, scale)).num_timesteps)
    measured = median_rates(contenders, 3)
    yield "training: " + versus(measured, ours, theirs, target=4)
    measured[ours] = statistics.median(whole_runs[1:])
    yield "with our recording of demonstrations and evaluations counted too: " + versus(measured, ours, theirs)
