"""Describing a set of demonstrations, in one pass over its observations."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.cli.flaws import Trace, flaws_of
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import leaves

STILL = 1e-4  # As a share of how far a number ranges in its episode.


def _spread(values: Iterable[float]) -> str:
    array = np.array(list(values))
    return f"mean {array.mean():.4g}, median {np.median(array):.4g}, from {array.min():.4g} to {array.max():.4g}"


def _hashes(stacked: Any) -> np.ndarray:
    columns = (map(repr, leaf) if isinstance(leaf, list) else _row_values(leaf) for leaf in leaves(stacked))
    return np.fromiter(map(hash, zip(*columns, strict=True)), np.int64)


def _row_values(leaf: np.ndarray) -> Iterable[Any]:
    return map(str, leaf.tolist()) if leaf.ndim == 1 else map(np.ndarray.tobytes, leaf)


def _trace(episode: Episode) -> Trace:
    observations = episode.observations
    seen = _hashes(observations)
    still = seen[1:] == seen[:-1]
    if all(isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" and leaf.ndim < 3 for leaf in leaves(observations)):
        numbers = np.hstack([leaf.reshape(len(leaf), -1) for leaf in leaves(observations)])
        with np.errstate(invalid="ignore"):
            still = (np.abs(np.diff(numbers, axis=0)) <= STILL * np.ptp(numbers, axis=0)).all(axis=1)
    rewards, moving = episode.rewards, np.flatnonzero(~still).max(initial=-1) + 1
    if rewards is not None and 0 < moving < len(rewards) and rewards[moving:].mean() > rewards[:moving].mean():
        still[moving:] = False  # It rests where that pays, as a balanced pendulum does.
    return Trace(seen, _hashes(episode.actions), still)


def _coverage(space: gym.Space[Any], traces: list[Trace]) -> str:
    seen = len(np.unique(np.concatenate([trace.seen for trace in traces])))
    pairs = len(np.unique(np.concatenate([t.seen[: len(t.taken)] * 31 + t.taken for t in traces])))
    states = f"{seen:,} distinct observations"
    if isinstance(space, gym.spaces.Discrete):
        states = f"{seen:,} of {space.n:,} states ({seen / space.n:.0%})"
    return f"{states}, {pairs:,} distinct observation-action pairs"


def _who_acted(demos: Demos) -> str:
    theirs = [episode.taught for episode in demos]
    steps = sum(int(flags.sum()) for flags in theirs)
    stretches = sum(int(flags[0] + (flags[1:] > flags[:-1]).sum()) for flags in theirs)
    return (
        f"the person at {steps:,} steps ({steps / demos.total_steps:.1%}), in {stretches:,} "
        f"stretch{'es' * (stretches != 1)}; a policy at {demos.total_steps - steps:,}"
    )


def describe(demos: Demos) -> tuple[dict[str, str], list[str]]:
    """Facts by their names, and what is poor about them."""
    env = str(demos.source) if demos.source.is_known else "not known"
    facts = {"Env": env, "Observations": str(demos.observation_space), "Actions": str(demos.action_space)}
    terminated, cut = sum(e.terminated for e in demos), sum(e.cut for e in demos)
    facts["Episodes"] = (
        f"{len(demos):,} ({terminated:,} terminated, {len(demos) - terminated - cut:,} timed out, {cut:,} cut)"
    )
    facts["Steps"] = f"{demos.total_steps:,}"
    if not demos:
        return facts, []
    if any(episode.actors is not None for episode in demos):
        facts["Who acted"] = _who_acted(demos)
    reported, traces = any(episode.success is not None for episode in demos), list(map(_trace, demos))
    judged = [bool(episode.success) for episode in demos if reported]
    facts["Success rate"] = (
        f"{np.mean(judged):.1%} ({sum(judged):,} of {len(judged):,})" if judged else "not reported by this env"
    )
    facts["Return"] = (
        _spread(episode.total_reward for episode in demos) if demos.has_rewards else "no rewards were stored"
    )
    facts["Length"] = _spread(map(len, demos))
    facts["Coverage"] = _coverage(demos.observation_space, traces)
    if isinstance(demos.action_space, gym.spaces.Discrete):
        counts = Counter(action for episode in demos for action in episode.actions.tolist())
        facts["Action shares"] = ", ".join(
            f"{action}: {count / demos.total_steps:.0%}" for action, count in sorted(counts.most_common(20))
        )
    return facts, list(flaws_of(demos, traces))
