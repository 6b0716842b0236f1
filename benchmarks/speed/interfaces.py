"""Every public function and command, at a usual size and at ten times that, with peak memory."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np

from gym_demogrid.baselines import Setup, find_agent, load_policy, save_policy
from gym_demogrid.benchmarks.speed.envs import stepping
from gym_demogrid.benchmarks.speed.timing import DEMOGRID, scaled
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.data.demos import Demos
from gym_demogrid.errors import MissingExtraError, require
from gym_demogrid.wrappers import DemoMixingReplay, Priorities, RecordDemonstrations, ResetToDemoState, Sequences

TASK = "DemoGrid-ThrowAcross-v0"
_numbers = count()


def _new(pattern: str) -> str:
    return pattern.format(next(_numbers))


@cache
def _demos(episodes: int) -> Demos:
    return collect_demos(TASK, episodes, 0.1, seed=7)


def _file(episodes: int) -> str:
    if not Path(name := f"{episodes}.demos").exists():
        _demos(episodes).save(name)
    return name


def _dataset(episodes: int) -> str:
    _demos(episodes).to_minari(name := _new("read{}-v0"))
    return name


def _maze(cells: int) -> str:
    """One corridor that winds through the whole map."""
    side = int(cells**0.5) | 3
    walls = ("#" * (side - 1) + ".", "." + "#" * (side - 1))
    rows = [walls[row // 2 % 2] if row % 2 else "." * side for row in range(side)]
    return "S" + "\n".join(rows)[1:-side] + "G" + "." * (side - 1)


def _policy(episodes: int) -> Any:
    return find_agent("frozen")(Setup(_demos(episodes).source, _demos(episodes)))


def _policy_file(episodes: int) -> str:
    save_policy(name := _new("{}.policy"), _policy(episodes), "frozen")
    return name


def _mixing(**kwargs: Any) -> Callable[[int], tuple[Any, int]]:
    return lambda size: (DemoMixingReplay(gym.make(TASK), _demos(100), seed=0, **kwargs), size)


def _repeat(times: int, action: Callable[[], Any]) -> None:
    deque((action() for _ in range(times)), maxlen=0)


def _started(size: int) -> tuple[Any, int]:
    env = gym.make(TASK, render_mode="rgb_array").unwrapped
    env.reset(seed=0)
    return env, size


def _sb3_steps(envs: int) -> None:
    vector = require("gym_demogrid.wrappers.sb3", "baselines").make_sb3_vec_env(TASK, envs, seed=0)
    vector.reset()
    _repeat(250, lambda: vector.step(np.ones(envs, int)))


def _record(steps: int) -> None:
    with RecordDemonstrations(gym.make(TASK), _new("new{}.demos")) as env:
        stepping(env, steps)()


# A name, the usual size, what makes the input from a size, and the work on that input.
FUNCTIONS: list[tuple[str, int, Callable[[int], Any], Callable[[Any], Any]]] = [
    ("gym.make, a map of {} cells", 1500, _maze, lambda text: gym.make("DemoGrid-v0", map=text)),
    (
        "that with slip, and optimal_return, {} cells",
        1500,
        _maze,
        lambda text: gym.make("DemoGrid-v0", map=text, slip=0.1).get_wrapper_attr("optimal_return")(),
    ),
    (
        "get_state and set_state, {} times",
        1000,
        _started,
        lambda a: _repeat(a[1], lambda: a[0].set_state(a[0].get_state())),
    ),
    ("render, {} frames", 1000, _started, lambda given: _repeat(given[1], given[0].render)),
    ("make_sb3_vec_env, 250 steps of {} envs", 64, int, _sb3_steps),
    ("collect_demos, {} episodes", 100, int, lambda episodes: collect_demos(TASK, episodes, 0.1, seed=7)),
    ("RecordDemonstrations, {} steps", 10_000, int, _record),
    ("Demos.save, {} episodes", 100, _demos, lambda demos: demos.save(_new("new{}.demos"))),
    ("Demos.load, {} episodes", 100, _file, Demos.load),
    ("filter, split and merge, {} episodes", 100, _demos, lambda demos: demos.merge(*demos.filter(len).split(0.5))),
    ("transitions, {} episodes", 100, _demos, Demos.transitions),
    ("verify, {} episodes", 100, _demos, Demos.verify),
    ("to_minari, {} episodes", 100, _demos, lambda demos: demos.to_minari(_new("new{}-v0"))),
    ("from_minari, {} episodes", 100, _dataset, Demos.from_minari),
    (
        "to_ and from_imitation, {} episodes",
        100,
        _demos,
        lambda demos: Demos.from_imitation(demos.to_imitation(), TASK),
    ),
    ("DemoMixingReplay, built on {} episodes", 100, _demos, lambda demos: DemoMixingReplay(gym.make(TASK), demos)),
    ("its step, {} times", 10_000, _mixing(), lambda given: stepping(*given)()),
    (
        "its sample, 1,000 batches of {}",
        32,
        _mixing(priorities=Priorities()),
        lambda given: _repeat(1000, lambda: given[0].sample(given[1], n_steps=3)),
    ),
    (
        "its sample_sequences, 100 batches of {}",
        32,
        _mixing(sequences=Sequences(80, 40)),
        lambda given: _repeat(100, lambda: given[0].sample_sequences(given[1])),
    ),
    (
        "ResetToDemoState, {} resets",
        1000,
        lambda size: (ResetToDemoState(gym.make(TASK), _demos(100), 1.0, seed=0), size),
        lambda given: _repeat(given[1], given[0].reset),
    ),
    ("frozen, built on {} episodes", 100, lambda episodes: len(_demos(episodes)), _policy),
    ("save_policy, from {} episodes", 100, _policy, lambda agent: save_policy(_new("{}.policy"), agent, "frozen")),
    ("load_policy, from {} episodes", 100, _policy_file, load_policy),
]

# In a command, {size} is the size, {file} holds that many episodes, and {new} is an unused name.
COMMANDS = [
    ("--help", 0),
    ("list", 0),
    (f"record {TASK} --episodes {{size}} --out {{new}}", 100),
    ("inspect {file}", 100),
    ("inspect {file} --verify", 100),
    ("inspect {file} --gif {new}", 100),
    ("convert {file} {new} --only-successes", 100),
    (f"gates --env {TASK} --count {{size}}00", 2),
    ("compare --seeds {size} --out {new}", 100),
    ("bench --agent frozen q q-demo-init --seeds {size} --out {new}", 50),
    ("study guidance --seeds {size} --out {new}", 20),
]


def _both(measure: Callable[[int], tuple[float, float]], usual: int) -> str:
    measured = map(measure, (usual, 10 * usual) if usual else (0,))
    return "; at ten times that, ".join(
        f"{seconds * 1e3:,.1f} ms, {peak / 2**20:,.1f} MiB" for seconds, peak in measured
    )


def functions(scale: float) -> Iterator[str]:
    """The memory is what Python and NumPy allocate, traced in a run of its own."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, MINARI_DATASETS_PATH=folder):
        for name, usual, prepare, work in FUNCTIONS:

            def measure(size: int, prepare: Any = prepare, work: Any = work) -> tuple[float, float]:
                given = prepare(size)
                work(prepare(2))  # Compiles and imports.
                start = time.perf_counter()
                work(given)
                seconds = time.perf_counter() - start
                tracemalloc.start()
                work(given)
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                return seconds, peak

            size = scaled(usual, scale)
            try:
                yield f"{name.format(f'{size:,}')}: {_both(measure, size)}"
            except MissingExtraError as error:
                yield f"{name.format(f'{size:,}')}: not measured: {error}"


# A child's peak starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def commands(scale: float) -> Iterator[str]:
    """From starting Python to its exit. The memory is that of the largest process."""
    if sys.platform == "win32":
        yield "not measured: Windows has no resource module"
        return
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for line, usual in COMMANDS:

            def measure(size: int, line: str = line) -> tuple[float, float]:
                words = line.format(size=size, file="{file}" in line and _file(size), new=_new("new{}")).split()
                seconds, peak = subprocess.check_output([sys.executable, "-c", _MEASURE, *DEMOGRID, *words]).split()
                return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024)

            size = usual and scaled(usual, scale)
            measure(size)  # Compiles.
            yield f"{line.format(size=size, file=f'{size}.demos', new='NEW')}: {_both(measure, size)}"
