"""What the runner itself costs."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym

from gym_demogrid.benchmarks.api import bench, study
from gym_demogrid.benchmarks.speed.timing import DEMOGRID, median_rates, rates, scaled, timed, versus
from gym_demogrid.errors import require


def overhead(scale: float) -> Iterator[str]:
    """Training alone: neither side counts building the model, or evaluation."""
    sb3, steps = require("stable_baselines3", "baselines"), scaled(5000, scale)
    from gym_demogrid.baselines.off_the_shelf.sb3 import Dqn

    for env_id, gamma in (("DemoGrid-v0", 0.95), ("CartPole-v1", 0.99)):

        def by_hand(env_id: str = env_id, gamma: float = gamma) -> float:
            model = sb3.DQN("MlpPolicy", gym.make(env_id), seed=0, device="cpu", **Dqn.defaults | {"gamma": gamma})
            model.set_logger(sb3.common.logger.Logger(None, []))
            return timed(lambda: model.learn(steps).num_timesteps)

        def in_the_runner(env_id: str = env_id) -> float:
            (run,) = bench(env_id, "dqn", 1, steps=steps, eval_episodes=1, debug=True, progress=False).runs
            return run.env_steps / run.train_seconds

        ours, theirs = f"DQN on {env_id} in the runner", "by hand"
        yield versus(median_rates({ours: in_the_runner, theirs: by_hand}, 3), ours, theirs, target=0.91)


def jobs(scale: float) -> Iterator[str]:
    require("stable_baselines3", "baselines")
    steps = scaled(10_000, scale)

    def with_jobs(count: int) -> int:
        return sum(run.env_steps for run in bench(agents="dqn", seeds=10, steps=steps, jobs=count, progress=False).runs)

    measured = rates({"two jobs": lambda: with_jobs(2), "one": lambda: with_jobs(1)}, 1, warm_up=False)
    yield "ten DQN runs, starting the workers included, " + versus(measured, "two jobs", "one", target=1.7)


def reports(scale: float) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        study("ceiling", seeds=1, debug=True, progress=False)  # Compiles.
        seeds, start = scaled(200, scale), time.perf_counter()
        command = [*DEMOGRID, "study", "ceiling", "--seeds", str(seeds), "--out", f"{folder}/ceiling"]
        subprocess.run(command, check=True, capture_output=True)
        yield f"demogrid study ceiling, {seeds} seeds: {time.perf_counter() - start:.1f} s (limit 15)"
        results = bench(agents=["frozen", "q", "q-demo-init", "q-guided"], seeds=scaled(2500, scale), progress=False)
        start = time.perf_counter()
        results.save(f"{folder}/large")
        seconds, size = time.perf_counter() - start, Path(folder, "large/report.html").stat().st_size
        yield f"every file for {len(results.runs):,} runs: {seconds:.1f} s (limit 30)"
        yield f"its report: {size / 1e6:.2f} MB (limit 10)"
