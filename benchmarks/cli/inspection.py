"""Describing a set of demonstrations in numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import leaves


def _spread(values: Iterable[float]) -> str:
    array = np.array(list(values))
    return f"mean {array.mean():.4g}, median {np.median(array):.4g}, from {array.min():.4g} to {array.max():.4g}"


def _fingerprints(stacked: Any) -> Iterator[int]:
    columns = (map(repr, leaf) if isinstance(leaf, list) else _row_values(leaf) for leaf in leaves(stacked))
    return map(hash, zip(*columns, strict=True))


def _row_values(leaf: np.ndarray) -> Iterable[Any]:
    return map(str, leaf.tolist()) if leaf.ndim == 1 else map(np.ndarray.tobytes, leaf)


def _coverage(demos: Demos) -> str:
    seen: set[int] = set()
    pairs: set[tuple[int, int]] = set()
    for episode in demos:
        observations = list(_fingerprints(episode.observations))
        seen.update(observations)
        pairs.update(zip(observations, _fingerprints(episode.actions), strict=False))
    space = demos.observation_space
    states = f"{len(seen):,} distinct observations"
    if isinstance(space, gym.spaces.Discrete):
        states = f"{len(seen):,} of {space.n:,} states ({len(seen) / space.n:.0%})"
    return f"{states}, {len(pairs):,} distinct observation-action pairs"


def describe(demos: Demos) -> dict[str, str]:
    facts = {"Env": str(demos.source), "Observations": str(demos.observation_space), "Actions": str(demos.action_space)}
    terminated, cut = sum(e.terminated for e in demos), sum(e.cut for e in demos)
    facts["Episodes"] = (
        f"{len(demos):,} ({terminated:,} terminated, {len(demos) - terminated - cut:,} timed out, {cut:,} cut)"
    )
    facts["Steps"] = f"{demos.total_steps:,}"
    if not demos:
        return facts
    reported = any(episode.success is not None for episode in demos)
    judged = [bool(episode.success) for episode in demos if reported]
    facts["Success rate"] = (
        f"{np.mean(judged):.1%} ({sum(judged):,} of {len(judged):,})" if judged else "not reported by this env"
    )
    facts["Return"] = _spread(episode.total_reward for episode in demos)
    facts["Length"] = _spread(map(len, demos))
    facts["Coverage"] = _coverage(demos)
    if isinstance(demos.action_space, gym.spaces.Discrete):
        counts = Counter(action for episode in demos for action in episode.actions.tolist())
        facts["Action shares"] = ", ".join(
            f"{action}: {count / demos.total_steps:.0%}" for action, count in sorted(counts.most_common(20))
        )
    return facts
