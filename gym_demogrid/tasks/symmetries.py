"""The symmetries of a task: turning or mirroring a level, and renaming its colours, give another level."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np

from gym_demogrid.data.episode import Episode
from gym_demogrid.engine import cells as c
from gym_demogrid.engine.levels import TASK_COLOURS
from gym_demogrid.errors import whole_number
from gym_demogrid.observations import Observer
from gym_demogrid.tasks.recolouring import Recolourer


class Symmetries:
    """Each one turns an episode into an equally valid episode on an equally likely level. Number 0 is no change."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        size = observer.shape[0]
        middle = size // 2
        self._turns = []  # Where each cell of the new view comes from, and what each action becomes.
        for transpose, flip_rows, flip_cols in product((False, True), repeat=3):
            cells = np.arange(size * size).reshape(size, size)
            turned = (cells.T if transpose else cells)[:: -1 if flip_rows else 1, :: -1 if flip_cols else 1]
            before, after = (grid[middle + c.ROW_STEP, middle + c.COL_STEP].tolist() for grid in (cells, turned))
            actions = np.array([*map(after.index, before), c.INTERACT])
            self._turns.append((np.array([*turned.flat, size * size, size * size + 1]), actions))
        codes = np.arange(256)
        self._recolourings = [
            (codes - c.colour_of(codes) + np.array([0, *order, 5, 6, 7])[c.colour_of(codes)]).astype(np.uint8)
            for order in permutations(range(1, TASK_COLOURS + 1))
        ]

    def recolourer(self, count: int) -> Recolourer:
        return Recolourer(self.observer, count)

    def __len__(self) -> int:
        return len(self._turns) * len(self._recolourings)

    def apply(self, episode: Episode, number: int) -> Episode:
        recolouring, turn = divmod(whole_number("the symmetry's number", number, 0, len(self) - 1), len(self._turns))
        sources, actions = self._turns[turn]
        views = self.observer.decode_many(episode.observations)
        turned = self._recolourings[recolouring][views.take(sources, axis=1)]
        turned[:, -1] = actions[views[:, -1]]
        observations = self.observer.encode(turned, np.empty(0))
        return replace(episode, observations=observations, actions=actions[episode.actions], seed=None, origin=None)
