"""How fast episodes are recorded and loaded."""

import os
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.speed.envs import stepping
from gym_demogrid.benchmarks.speed.timing import Work, peer, rates, scaled, versus
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import leaves
from gym_demogrid.wrappers import RecordDemonstrations

OURS, MINARI = "ours", "Minari"


def _record(path: Path, env_id: str, steps: int, **kwargs: Any) -> int:
    with RecordDemonstrations(gym.make(env_id, **kwargs), path) as env:
        stepping(env, steps)()
    return steps


def _read_all(episodes: Any) -> int:
    """Their observations too, which a large file leaves on disk."""
    return sum(len(leaves(episode.observations)[0]) - 1 for episode in episodes)


def _load(path: Path) -> int:
    demos = Demos.load(path)
    return _read_all(demos) if demos[0].deferred else demos.total_steps


def _compare(
    folder: Path, name: str, env_id: str, steps: int, targets: tuple[Any, Any], **kwargs: Any
) -> Iterator[str]:
    minari = peer("jax") and peer("minari")  # Its collector needs JAX.
    path, ours, versions = folder / f"{name}-0.demos", count(), count()
    recorders: dict[str, Work] = {OURS: lambda: _record(folder / f"{name}-{next(ours)}.demos", env_id, steps, **kwargs)}
    loaders: dict[str, Work] = {OURS: lambda: _load(path)}
    if minari:

        def record_with_minari() -> int:
            with (
                minari.DataCollector(gym.make(env_id, **kwargs), jpeg_encoding=False) as env,
                warnings.catch_warnings(),
            ):
                warnings.simplefilter("ignore")
                stepping(env, steps)()
                env.create_dataset(f"{name}-v{next(versions)}")
            return steps

        recorders[MINARI] = record_with_minari
        loaders[MINARI] = lambda: sum(map(len, minari.load_dataset(f"{name}-v0").iterate_episodes()))
    yield f"recording {name}: " + versus(rates(recorders, 3), OURS, MINARI, targets[0])
    yield f"loading {name}: " + versus(rates(loaders), OURS, MINARI, targets[1])
    if minari and kwargs:
        demos, dataset = Demos.load(path), minari.load_dataset(f"{name}-v0")
        order = np.random.default_rng(0).permutation(min(len(demos), len(dataset))).tolist()
        readers = {
            OURS: lambda: _read_all(demos[at] for at in order),
            MINARI: lambda: _read_all(dataset[at] for at in order),
        }
        yield f"random episodes, {name}: " + versus(rates(readers), OURS, MINARI, 10)
    if minari:
        theirs = sum(file.stat().st_size for file in (folder / f"{name}-v0").rglob("*"))
        yield f"bytes a step, {name}: ours {path.stat().st_size / steps:,.0f}; Minari {theirs / steps:,.0f}"


def recording(scale: float) -> Iterator[str]:
    """Random actions, from making the env to a closed file. Both store images without loss."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MINARI_DATASETS_PATH=folder):
        yield from _compare(Path(folder), "CartPole", "CartPole-v1", scaled(10_000, scale), (15, 50))
        yield from _compare(
            Path(folder), "pixels", "DemoGrid-Baseball-v0", scaled(4000, scale), (None, None), obs_mode="pixels"
        )


def scaling(scale: float) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path, steps = Path(folder, "long.demos"), scaled(100_000, scale)
        with RecordDemonstrations(gym.make("CartPole-v1"), path) as env:
            tenth, peaks = stepping(env, steps), []
            tracemalloc.start()
            for _ in range(10):
                tenth()
                peaks.append(tracemalloc.get_traced_memory()[1] / 1024)
            tracemalloc.stop()
        for peak, after in ((peaks[0], steps), (peaks[-1], 10 * steps)):
            yield f"peak memory while recording {after:,} steps: {peak:.0f} KiB"
        demos = Demos.load(path)
        demos = demos.merge(demos, demos)
        for episodes in (scaled(10_000, scale), scaled(100_000, scale)):
            demos[:episodes].save(path, overwrite=True)
            start = time.perf_counter()
            loaded = Demos.load(path)
            seconds = time.perf_counter() - start
            yield f"loading {len(loaded):,} episodes: {seconds:.3f} s, {seconds / len(loaded) * 1e6:.1f} us each"
            del loaded
