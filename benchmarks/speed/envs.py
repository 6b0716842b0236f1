"""How fast the envs step, with random actions and resets included."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.speed.timing import Work, peer, per_second, rates, scaled, versus
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.registration import HARD_EIGHT

LIKE_MINIGRID: dict[str, Any] = {"view_size": 7, "obs_mode": "symbolic"}
DOOR_KEY = "MiniGrid-DoorKey-8x8-v0"
MODES: dict[str, dict[str, Any]] = {"default": {}, "pixels": {"obs_mode": "pixels"}}


def stepping(env: Any, steps: int) -> Work:
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)

    def work() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return work


def _batch_stepping(envs: Any, count: int, action_count: int, calls: int) -> Work:
    actions = np.random.default_rng(0).integers(action_count, size=(calls, count), dtype=np.int32)
    envs.reset()

    def work() -> int:
        for row in actions:
            envs.step(row)
        return actions.size

    return work


def _native(env_id: str, count: int, calls: int, **kwargs: Any) -> Work:
    return _batch_stepping(gym.make_vec(env_id, count, **kwargs), count, 5, calls)


def _xland(count: int, calls: int) -> Work:
    """The whole rollout is one compiled scan, which is XLand's fastest form."""
    import jax
    import xminigrid
    from xminigrid.wrappers import GymAutoResetWrapper

    bare, params = xminigrid.make("MiniGrid-DoorKey-8x8")
    env = GymAutoResetWrapper(bare)
    actions = jax.random.randint(jax.random.key(0), (calls, count), 0, env.num_actions(params))
    first = jax.vmap(env.reset, in_axes=(None, 0))(params, jax.random.split(jax.random.key(1), count))
    step = jax.vmap(env.step, in_axes=(None, 0, 0))
    rollout = jax.jit(lambda start: jax.lax.scan(lambda now, row: (step(params, now, row), None), start, actions)[0])

    def work() -> int:
        jax.block_until_ready(rollout(first))
        return calls * count

    return work


def _slowest(measured: dict[str, float]) -> str:
    return min(HARD_EIGHT, key=measured.__getitem__)


def grid(scale: float) -> Iterator[str]:
    ours, theirs = "DemoGrid-v0", "FrozenLake-v1"
    measured = rates({env_id: stepping(gym.make(env_id), scaled(200_000, scale)) for env_id in (ours, theirs)})
    yield versus(measured, ours, theirs, target=5)


def tasks(scale: float) -> Iterator[str]:
    contenders = {env_id: stepping(gym.make(env_id, **LIKE_MINIGRID), scaled(100_000, scale)) for env_id in HARD_EIGHT}
    if peer("minigrid"):
        contenders[DOOR_KEY] = stepping(gym.make(DOOR_KEY), scaled(10_000, scale))
    measured = rates(contenders)
    yield "slowest of the eight, view 7, symbolic: " + versus(measured, _slowest(measured), DOOR_KEY, target=20)
    for mode, kwargs in MODES.items():
        measured = rates(
            {env_id: stepping(gym.make(env_id, **kwargs), scaled(10_000, scale)) for env_id in HARD_EIGHT}, 3
        )
        yield f"slowest, {mode}: {_slowest(measured)}: {per_second(measured[_slowest(measured)])}"


def batches(scale: float) -> Iterator[str]:
    if not HAS_NATIVE_VECTOR:
        yield "not measured: gym.make_vec has a native form only on Gymnasium 1.x"
        return
    calls = scaled(700, scale)  # Past every time limit, the peers' too, so that each round has resets.
    contenders = {env_id: _native(env_id, 1024, calls, **LIKE_MINIGRID) for env_id in HARD_EIGHT}
    if envpool := peer("envpool"):
        contenders["EnvPool"] = _batch_stepping(envpool.make_gymnasium(DOOR_KEY, num_envs=1024), 1024, 7, calls)
    if peer("xminigrid"):
        contenders["XLand-MiniGrid"] = _xland(1024, calls)
    measured = rates(contenders, 3)
    slowest = _slowest(measured)
    for name in ("EnvPool", "XLand-MiniGrid"):
        yield "1,024 envs, slowest of the eight, view 7, symbolic: " + versus(measured, slowest, name, target=25)
    sizes = {f"view {size}": LIKE_MINIGRID | {"view_size": size} for size in (11, 7)}
    measured = rates({name: _native(slowest, 1024, calls, **kwargs) for name, kwargs in sizes.items()}, 3)
    yield "1,024 envs, a wide window: " + versus(measured, "view 11", "view 7", target=0.5)
    work = _native("DemoGrid-Gauntlet-v0", 1024, calls, **LIKE_MINIGRID)
    yield f"1,024 Gauntlets, view 7, symbolic: {per_second(rates({'': work}, 2)[''])}"
    for count, mode, steps in [
        (1, "", 20_000),
        (16, "", 20_000),
        (65_536, "", 210),
        (1024, "default", 700),
        (1024, "pixels", 210),
    ]:
        work = _native(slowest, count, scaled(steps, scale), **MODES.get(mode, LIKE_MINIGRID))
        yield f"batch of {count:,}, {mode or 'view 7, symbolic'}: {per_second(rates({'': work}, 2)[''])}"


def startup(scale: float) -> Iterator[str]:
    """From starting Python to the end of the first step."""
    for env_id in ("DemoGrid-v0", "DemoGrid-Baseball-v0"):
        script = f"import gymnasium as g, os; e = g.make('gym_demogrid:{env_id}'); e.reset(); e.step(0); os._exit(0)"
        with tempfile.TemporaryDirectory() as empty_cache:
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, "-c", script], check=True, env={**os.environ, "NUMBA_CACHE_DIR": empty_cache}
                )
                seconds.append(time.perf_counter() - start)
        yield f"{env_id}: {seconds[0]:.1f} s the first time ever (limit 20), then {seconds[1]:.2f} s (limit 1.5)"
    sizes = []
    for env_id in HARD_EIGHT:
        env: Any = gym.make(env_id).unwrapped
        env.reset()
        sizes.append(sum(array.nbytes for array in env.get_state().values()))
    yield f"largest state of the eight: {max(sizes)} bytes (limit 4,096)"
