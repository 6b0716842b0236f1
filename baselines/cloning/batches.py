"""Batches of demonstrations for a recurrent network to clone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from gym_demogrid.baselines.nets.network import Network, Percepts
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import map_leaves
from gym_demogrid.seeding import Stream


def worth_cloning(demos: Demos) -> Demos:
    """Failed episodes are left out, unless all failed. One that a policy also drove may be the policy's failure."""
    kept = demos.filter(lambda episode: episode.success is not False or not episode.taught.all())
    return kept if any(episode.taught.any() for episode in kept) else demos


class DemoBatches:
    """Whole episodes of like length, so that little is padding, each under a random one of `symmetries`.

    One longer than `longest` is cut into pieces. Steps that a policy took are read, and not cloned.
    """

    checkpointed = ("rng",)

    def __init__(self, demos: Demos, symmetries: Any, recolouring: Any, longest: int, seed: int) -> None:
        self.symmetries, self.recolouring, self.rng = symmetries, recolouring, Stream.CLONING.of(seed)
        pieces = (piece for episode in worth_cloning(demos) for piece in pieces_of(episode, longest))
        self.pieces = sorted((piece for piece in pieces if piece.taught.any()), key=len)
        if not self.pieces:
            demos.taught()  # It names the cause.

    def loss(self, network: Network, count: int, pieces: Sequence[Episode] = ()) -> Tensor:
        return cloning_loss(network, *self.draw(network, count, pieces))

    def draw(self, network: Network, count: int, pieces: Sequence[Episode] = ()) -> tuple[Percepts, Tensor]:
        """What the network reads along `count` episodes, and the actions that were taken.

        Any `pieces`, sorted by length, stand in for the demonstrations.
        """
        episodes = self._choose(count, pieces or self.pieces)
        steps = max(map(len, episodes))

        def padded(batch: np.ndarray, columns: Sequence[np.ndarray]) -> np.ndarray:
            for at, column in enumerate(columns):
                batch[: len(column), at] = column[:steps]
            return batch

        def with_zeros(*columns: Any) -> Any:
            if isinstance(columns[0], list):
                return padded(np.full((steps, count), "", object), columns)
            return padded(np.zeros((steps, count, *columns[0].shape[1:]), columns[0].dtype), columns)

        actions = padded(network.actions.none(steps, count), [episode.actions for episode in episodes])
        rewards = with_zeros(*(episode.rewards for episode in episodes))
        percepts = network.percepts(
            map_leaves(with_zeros, *(episode.observations for episode in episodes)),
            np.concatenate([network.actions.none(1, count), actions[:-1]]),
            np.vstack([np.zeros(count), rewards[:-1]]),
        )
        for at, episode in enumerate(episodes):
            actions[: len(episode), at][~episode.taught] = network.actions.none()
        return percepts, network.tensor(actions)

    def _choose(self, count: int, pieces: Sequence[Episode]) -> list[Episode]:
        # Reflecting at the ends keeps every piece equally likely.
        total = len(pieces)
        spread = max(total // 8, 1)
        places = self.rng.integers(total) + self.rng.integers(-spread, spread + 1, size=count)
        places = np.minimum(places % (2 * total), (-1 - places) % (2 * total))
        episodes = [pieces[place] for place in places]
        if self.symmetries is not None:
            numbers = self.rng.integers(len(self.symmetries), size=count).tolist()
            episodes = list(map(self.symmetries.apply, episodes, numbers, strict=True))
        if self.recolouring is None:
            return episodes
        return [replace(e, observations=self.recolouring.recolourer(1)(e.observations)) for e in episodes]


def cloning_loss(network: Network, percepts: Percepts, actions: Tensor) -> Tensor:
    """The network's first outputs are the policy's."""
    outputs = network(percepts, network.zero_state(actions.shape[1]))[0]
    return network.actions.cloning_loss(outputs[..., : network.actions.size], actions)


def pieces_of(episode: Episode, length: int) -> list[Episode]:
    rewards = np.zeros(len(episode)) if episode.rewards is None else episode.rewards
    held = episode.changed(observations=episode.observations, rewards=rewards)
    return [held.part(start, start + length) for start in range(0, len(episode), length)]
