"""Demonstrations that do not fit in memory: random Pong, with four stacked frames."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from gym_demogrid.benchmarks.speed.envs import stepping
from gym_demogrid.benchmarks.speed.timing import peer, scaled
from gym_demogrid.data.demos import Demos
from gym_demogrid.wrappers import RecordDemonstrations

_ENV = f"{__name__}:pong"
_PEAK = "; print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
_TRAINING = """
from gym_demogrid.benchmarks import bench
(run,) = bench({env!r}, {agent!r}, 1, demos={path!r}, steps={steps}, eval_episodes=1, curve_episodes=0, debug=True).runs
first, last = run.curve[0], run.curve[-1]
print(first.cpu_seconds, last.env_steps / (last.cpu_seconds - first.cpu_seconds))"""


def pong() -> Any:
    import ale_py  # noqa: F401

    frames = gym.wrappers.AtariPreprocessing(gym.make("ALE/Pong-v5", frameskip=1))
    return gym.wrappers.FrameStackObservation(frames, 4)


def _in_a_process(script: str, figures: int = 0) -> list[float]:
    """The last figures that it prints, and then its peak memory in MB."""
    done = subprocess.run([sys.executable, "-c", script + _PEAK], capture_output=True, text=True, check=True)
    *printed, peak = map(float, done.stdout.split()[-figures - 1 :])
    return [*printed, peak * 1.024e-3]


def _trained(agent: str, path: Path, steps: int) -> list[float]:
    return _in_a_process(_TRAINING.format(env=_ENV, agent=agent, path=str(path), steps=steps), 2)


def _measured(path: Path, steps: int, stock_rate: float) -> Iterator[str]:
    start = time.perf_counter()
    size = f"{Demos.load(path).total_steps:,} steps, {path.stat().st_size / 1e6:,.0f} MB"
    yield f"{size}: loading takes {time.perf_counter() - start:.2f} s"
    start = time.perf_counter()
    (peak,) = _in_a_process(f"from gym_demogrid.benchmarks.cli import main; main(['inspect', {str(path)!r}])")
    yield f"{size}: inspect takes {time.perf_counter() - start:.0f} s and {peak:,.0f} MB"
    filling, rate, peak = _trained("dqn-demos", path, steps)
    yield (
        f"{size}: dqn-demos starts in {filling:.0f} s, and takes {peak:,.0f} MB and {rate:.0f} steps/s, "
        f"{rate / stock_rate:.2f}x stock DQN"
    )


def large(scale: float) -> Iterator[str]:
    """The larger file holds the smaller one's episodes ten times."""
    if not (peer("ale_py") and peer("cv2") and "FrameStackObservation" in vars(gym.wrappers)):
        yield "not measured: it needs ale-py, opencv-python-headless and Gymnasium 1.x"
        return
    with tempfile.TemporaryDirectory() as folder:
        tenth, whole, steps = Path(folder, "tenth.demos"), Path(folder, "whole.demos"), 20 + scaled(4000, scale)
        with RecordDemonstrations(pong(), tenth) as env:
            stepping(env, scaled(100_000, scale))()
        demos = Demos.load(tenth)
        demos.merge(*[demos] * 9).save(whole)
        starting, rate, peak = _trained("dqn", tenth, steps)
        yield f"stock DQN starts in {starting:.0f} s, and takes {peak:,.0f} MB and {rate:.0f} steps/s"
        for path in (tenth, whole):
            yield from _measured(path, steps, rate)
