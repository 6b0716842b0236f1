"""The learner's own successes, for it to clone beside the demonstrations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gym_demogrid.baselines.cloning.batches import pieces_of
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import join, leaves, pick, pick_rows

MOST_BYTES = 2**28  # Of observations, in running episodes and again in kept ones.
SLACK = 200  # Steps that a success may take beyond the longest demonstration.
REMEMBERED = 50  # Episodes at least, in the rate of success.
FEWEST_ROLLOUTS = 64  # That the kept ones come from.


def prize_of(demos: Sequence[Episode]) -> float | None:
    """The least that a success pays, if most demonstrations terminate on their largest reward."""
    won = [each for each in demos if each.terminated and each.rewards[-1] > each.rewards[:-1].max(initial=0)]
    return min(float(each.rewards[-1]) for each in won) if 2 * len(won) > len(demos) else None


class OwnSuccesses:
    """It knows one as the demonstrations show it: the episode terminates with a large reward."""

    checkpointed = ("steps", "ages", "kept", "rate")

    def __init__(self, demos: Sequence[Episode], prize: float, lanes: int, piece_length: int, most: int) -> None:
        self.least_reward, self.longest, self.piece_length = prize / 2, max(map(len, demos)) + SLACK, piece_length
        fitting = MOST_BYTES // sum(np.asarray(leaf).nbytes for leaf in leaves(pick(demos[0].observations, 0)))
        self.watched = np.arange(min(lanes, max(fitting // self.longest, 1)))
        self.most = min(most, max(fitting // min(piece_length, self.longest), 1))
        self.kept: list[Any] = []  # The observations, actions and rewards of each piece, oldest first.
        self.rate = 0.0  # The share of recent episodes that succeeded.
        self.restart()

    def restart(self) -> None:
        self.steps: list[Any] = []
        self.ages = np.zeros(len(self.watched), np.int64)
        self._ended: list[tuple[int, int, int]] = []

    def note(
        self, seen: Any, actions: np.ndarray, rewards: np.ndarray, terminated: np.ndarray, resets: np.ndarray
    ) -> None:
        self.steps.append(pick_rows((seen, actions, rewards), self.watched))
        self.ages = (self.ages + 1) * ~resets[self.watched]
        won = terminated & (rewards >= self.least_reward)
        self.rate += (np.count_nonzero(won) - self.rate * np.count_nonzero(resets)) / max(REMEMBERED, len(won))
        won = won[self.watched] & (self.ages <= self.longest)
        self._ended += [(int(self.ages[lane]), len(self.steps), lane) for lane in np.flatnonzero(won).tolist()]

    def pieces(self) -> list[Episode]:
        """Call it after each rollout. The latest take the places of the oldest: the shortest would be lucky guesses."""
        for length, stop, lane in self._ended[-max(self.most // FEWEST_ROLLOUTS, 1) :]:
            episode = Episode(*join([pick(step, slice(lane, lane + 1)) for step in self.steps[stop - length : stop]]))
            self.kept += [(p.observations, p.actions, p.rewards) for p in pieces_of(episode, self.piece_length)]
        self.steps, self.kept, self._ended = self.steps[-self.longest :], self.kept[-self.most :], []
        return sorted((Episode(*piece) for piece in self.kept), key=len)
