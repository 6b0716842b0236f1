"""One form for all the episodes that differ only by a renaming of colours."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.jit import kernel
from gym_demogrid.engine.levels import TASK_COLOURS
from gym_demogrid.observations import Observer

_KINDS = 32


@kernel
def _rename(views: np.ndarray, lanes: np.ndarray, legends: np.ndarray, kinds_out: np.ndarray) -> None:
    """`legends[lane]` holds the first cell seen of each colour, in order, and then zeros."""
    for at in range(len(views)):
        legend = legends[lanes[at]]
        for place in range(views.shape[1] - 1):  # The last is the facing.
            code, name = views[at, place], 0
            if c.colour_of(code) != c.GREY:
                while name < TASK_COLOURS - 1 and legend[name] and c.colour_of(legend[name]) != c.colour_of(code):
                    name += 1
                if legend[name] == 0:
                    legend[name] = code
                views[at, place] = c.cell(c.kind_of(code), name + 1)
        for name in range(TASK_COLOURS):
            kinds_out[at, name] = c.kind_of(legend[name])


class Recolourer:
    """Numbers the colours in the order that each episode first shows them. It reads only observations.

    Each observation becomes a pair: itself with the new colours, and a legend that says what kind of thing
    first showed each colour.
    """

    checkpointed = ("legends",)

    def __init__(self, observer: Observer, count: int) -> None:
        self.observer, self.legends = observer, np.zeros((count, TASK_COLOURS), np.uint8)
        self.space = spaces.Tuple([observer.space, spaces.MultiDiscrete([_KINDS] * TASK_COLOURS)])

    def __call__(self, observations: Any) -> tuple[Any, np.ndarray]:
        """Takes the next observation of each of its episodes or, if it has just one, any number of them."""
        views = self.observer.decode_many(observations).copy()
        lanes = np.arange(len(views)) % len(self.legends)
        kinds = np.empty((len(views), TASK_COLOURS), np.int64)
        _rename(views, lanes, self.legends, kinds)
        return self.observer.encode(views, np.empty(0)), kinds

    def forget(self, restarted: np.ndarray) -> None:
        self.legends[restarted] = 0
