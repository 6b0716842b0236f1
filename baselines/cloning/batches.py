"""Batches of demonstrations for a recurrent network to clone."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from gym_demogrid.baselines.nets.network import Network
from gym_demogrid.baselines.nets.recurrent import NO_ACTION
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import map_leaves, pick


class DemoBatches:
    """Whole episodes of like length, so that little is padding, each under a random one of `symmetries`.

    Failed episodes are left out, unless all failed. One longer than `longest` is cut into pieces.
    """

    checkpointed = ("rng",)

    def __init__(self, demos: Demos, symmetries: Any, recolouring: Any, longest: int, seed: int) -> None:
        self.symmetries, self.recolouring, self.rng = symmetries, recolouring, np.random.default_rng([seed, 4])
        episodes = demos.filter(lambda episode: episode.success is not False) or demos
        pieces = (_piece(episode, start, longest) for episode in episodes for start in range(0, len(episode), longest))
        self.pieces = sorted(pieces, key=len)

    def loss(self, network: Network, count: int) -> Tensor:
        """The mean cross-entropy of the network's first outputs, as logits, on `count` episodes."""
        episodes = self._draw(count)
        steps = max(map(len, episodes))

        def padded(*columns: Any, fill: int = 0) -> Any:
            if isinstance(columns[0], list):
                return columns[0]  # Text and the like, which no network reads.
            batch = np.full((steps, count, *columns[0].shape[1:]), fill, columns[0].dtype)
            for at, column in enumerate(columns):
                batch[: len(column), at] = column[:steps]
            return batch

        actions = padded(*(episode.actions.astype(np.int64) for episode in episodes), fill=NO_ACTION)
        rewards = padded(*(episode.rewards for episode in episodes))
        percepts = network.percepts(
            map_leaves(padded, *(episode.observations for episode in episodes)),
            np.vstack([np.full(count, NO_ACTION), actions[:-1]]),
            np.vstack([np.zeros(count), rewards[:-1]]),
        )
        logits = network(percepts, network.zero_state(count))[0][..., : network.action_count]
        return functional.cross_entropy(logits.flatten(0, 1), network.tensor(actions).flatten(), ignore_index=NO_ACTION)

    def _draw(self, count: int) -> list[Episode]:
        # Reflecting at the ends keeps every piece equally likely.
        total = len(self.pieces)
        spread = max(total // 8, 1)
        places = self.rng.integers(total) + self.rng.integers(-spread, spread + 1, size=count)
        places = np.minimum(places % (2 * total), (-1 - places) % (2 * total))
        episodes = [self.pieces[place] for place in places]
        if self.symmetries is not None:
            numbers = self.rng.integers(len(self.symmetries), size=count).tolist()
            episodes = list(map(self.symmetries.apply, episodes, numbers))
        if self.recolouring is None:
            return episodes
        return [replace(e, observations=self.recolouring.recolourer(1)(e.observations)) for e in episodes]


def _piece(episode: Episode, start: int, length: int) -> Episode:
    steps = slice(start, start + length)
    return replace(
        episode,
        observations=pick(episode.observations, slice(start, start + length + 1)),
        actions=episode.actions[steps],
        rewards=episode.rewards[steps],
        infos=[],
    )
