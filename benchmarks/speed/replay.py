"""How fast a mixed, prioritized batch is drawn and its priorities updated."""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.speed.timing import Work, peer, rates, scaled, versus
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.wrappers.replay import Priorities, Replay

LANES = 1000


def _ours(stored: int) -> Any:
    env, rng = gym.make("CartPole-v1"), np.random.default_rng(0)
    demos = collect_demos(env, 100, seed=0, policy=lambda _: int(rng.integers(2)))
    replay = Replay(env.observation_space, env.action_space, demos, 0.25, stored + LANES, LANES, Priorities(), seed=0)
    replay.begin(rng.random((LANES, 4)))
    never = np.zeros(LANES, bool)
    while len(replay) < stored:
        replay.add(
            rng.integers(2, size=LANES),
            rng.random(LANES),
            rng.random((LANES, 4)),
            never,
            never,
            errors=rng.random(LANES),
        )
    return lambda size, errors: replay.update_priorities(replay.sample(size).keys, errors)


def _cpprb(cpprb: Any, stored: int) -> Any:
    """One buffer with no mixing, which is less work than ours does."""
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {
        "obs": {"shape": 4},
        "act": {"dtype": np.int64},
        "rew": {},
        "next_obs": {"shape": 4},
        "done": {},
    }
    buffer = cpprb.PrioritizedReplayBuffer(stored, columns, alpha=0.6)
    buffer.add(
        **{name: rng.random((stored, about.get("shape", 1))) for name, about in columns.items()},
        priorities=rng.random(stored),
    )
    return lambda size, errors: buffer.update_priorities(buffer.sample(size, beta=0.4)["indexes"], errors)


def _repeated(round_trip: Any, size: int, calls: int) -> Work:
    all_errors = list(np.random.default_rng(1).random((64, size)))

    def work() -> int:
        for errors in islice(cycle(all_errors), calls):
            round_trip(size, errors)
        return calls

    return work


def prioritized(scale: float) -> Iterator[str]:
    cpprb = peer("cpprb")
    for stored in (200_000, 2_000_000):
        round_trips = {"ours": _ours(stored)} | ({"cpprb": _cpprb(cpprb, stored)} if cpprb else {})
        for size in (256, 32):
            measured = rates({name: _repeated(trip, size, scaled(2000, scale)) for name, trip in round_trips.items()})
            target = 2 if (size, stored) == (256, 200_000) else None
            yield f"batch {size} of {stored:,}: " + versus(
                measured, "ours", "cpprb", target, lambda rate: f"{1e6 / rate:.1f} us"
            )
