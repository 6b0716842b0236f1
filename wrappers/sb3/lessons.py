"""Demonstrated steps to clone, and how long to clone them for."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import join, leaves, map_leaves, map_space, pick
from gym_demogrid.errors import DemoGridError
from gym_demogrid.wrappers.replay.frames import FrameColumn, holds_frames

HELD_OUT_SHARE, FEWEST_TO_HOLD_WHOLE = 0.1, 5
PATIENCE, LEAST_GAIN, MOST_UPDATES = 4, 0.005, 20_000
LAST_RATES = (1, 0.3, 0.1)  # As shares of the learning rate.


def _acted_on(demos: Demos) -> Any:
    """The images of demonstrations that were too large to hold are kept as a replay keeps them."""
    total, is_large = demos.total_steps, any(episode.deferred for episode in demos)

    def empty(space: Any) -> Any:
        compressed = is_large and holds_frames(space)
        return FrameColumn(space, total) if compressed else np.empty((total, *space.shape), space.dtype)

    columns, first = map_space(empty, demos.observation_space), 0
    for episode in demos:
        rows, seen = np.arange(first, first := first + len(episode)), pick(episode.observations, slice(len(episode)))
        map_leaves(lambda column, values, rows=rows: column.__setitem__(rows, values), columns, seen)
    return columns


class Lessons:
    """Cut into pieces of `span` steps at most. A pool is an array of pieces' numbers."""

    def __init__(self, demos: Demos, seed: int | None, span: int = 1, batch_size: int | None = None) -> None:
        if not demos:
            raise DemoGridError("there are no demonstrations")
        demos = demos.taught()
        self.rng, self.actions = np.random.default_rng(seed), join([episode.actions for episode in demos])
        self.observations = _acted_on(demos)
        lengths = np.array([len(episode) for episode in demos])
        self.span = min(span, int(lengths.max()))
        ends, episodes = np.cumsum(lengths), np.repeat(np.arange(len(demos)), lengths)
        self._starts = np.flatnonzero((np.arange(ends[-1]) - (ends - lengths)[episodes]) % self.span == 0)
        self._episodes = episodes[self._starts]
        self._ends, self.all = ends[self._episodes], np.arange(len(self._starts))
        has_images = any(leaf.ndim > 3 for leaf in leaves(self.observations))
        self.learning_rate = 3e-4 if has_images else 3e-3
        self.batch_size = batch_size or -(-min(64 if has_images else 256, 2 * len(self.actions)) // self.span)
        self.sample = self.rows(self.some(self.all, 16))[0]  # The steps to take statistics from.

    def rows(self, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their steps, piece after piece, and which of those are not padding."""
        rows, ends = self._starts[pieces, None] + np.arange(self.span), self._ends[pieces, None]
        return np.minimum(rows, ends - 1).ravel(), (rows < ends).ravel()

    def draw(self, pool: np.ndarray) -> np.ndarray:
        """With replacement, so that even one short episode fills a batch."""
        return pool[self.rng.integers(len(pool), size=self.batch_size)]

    def some(self, pool: np.ndarray, batches: int) -> np.ndarray:
        return self.rng.permutation(pool)[: batches * self.batch_size]

    def teach(self, train: Callable[[np.ndarray, int, float], None], loss: Callable[[np.ndarray], float]) -> int:
        """Until the held-out loss stops improving, and then a little on everything. Returns the number of updates.

        `train` takes a pool, a number of updates and a share of the learning rate.
        """
        groups = self._episodes if self._episodes[-1] + 1 >= FEWEST_TO_HOLD_WHOLE else self.all
        is_held = self.rng.permutation(groups[-1] + 1)[groups] < math.ceil(HELD_OUT_SHARE * groups[-1])
        held_out, updates = self.some(self.all[is_held], 8), 0
        each = int(np.clip(len(self.actions) // 2, 20, 250))
        best, stale = math.inf, 0
        while len(held_out) and stale < PATIENCE and updates < MOST_UPDATES:
            train(self.all[~is_held], each, 1)
            updates, latest = updates + each, loss(held_out)
            best, stale = (latest, 0) if latest < best - LEAST_GAIN else (best, stale + 1)
        for share in LAST_RATES:
            train(self.all, each, share)
        return updates + each * len(LAST_RATES)
