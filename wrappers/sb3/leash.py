"""Keeping a policy near the clone that it started as."""

import copy
from typing import Any

import numpy as np
import torch

from gym_demogrid.data.trees import join, leaves, map_leaves, pick
from gym_demogrid.wrappers.sb3.pupil import Fit, Pupil, has_memory

RATE, MOST_PULLS = 3e-4, 200
BATCHES_KEPT = 4  # Of demonstrated states, and as many of visited ones.


def _copy_of(policy: Any) -> Any:
    """Its distributions hold their last outputs, which cannot be copied and are not needed."""
    distributions = (vars(module).get("action_dist") for module in policy.modules())
    return copy.deepcopy(policy, {id(each): copy.copy(each) for each in distributions if each is not None})


class Leash:
    """It measures against the clone's own actions, in demonstrated states and in those visited lately.

    Demonstrated states alone would let it forget how to get back to them. A policy with memory is measured
    against the demonstrations, since its action in one state means nothing.
    """

    def __init__(self, pupil: Pupil, learning_rate: float) -> None:
        self._pupil, self._lessons = pupil, pupil.lessons
        self._optimizer = torch.optim.Adam(pupil.parameters, max(RATE, learning_rate), fused=True)
        self._visited: list[Any] = []
        self._clone: Any = None
        self._half = BATCHES_KEPT * self._lessons.batch_size
        if not has_memory(pupil.policy):
            self._clone = _copy_of(pupil.policy)
            self._states = pick(self._lessons.observations, self._lessons.rng.choice(self._lessons.all, 2 * self._half))
            self._actions = self._clones_actions(self._states)
        self._watched = self._lessons.some(self._lessons.all, 1)
        with torch.no_grad():
            self._least = float(self._fit(watching=True).distance)

    def _clones_actions(self, states: Any) -> torch.Tensor:
        seen = map_leaves(lambda leaf: leaf.cpu().numpy(), self._pupil.as_inputs(states))
        return self._pupil.as_outputs(self._clone.predict(seen, deterministic=True)[0])

    def visit(self, observations: Any) -> None:
        if self._clone is not None:
            self._visited.append(map_leaves(np.array, observations))
            del self._visited[: -self._half]

    def _note_visits(self) -> None:
        visited, self._visited = pick(join(self._visited), slice(-self._half, None)), []
        rows = self._lessons.rng.permutation(self._half)[: len(leaves(visited)[0])]
        map_leaves(lambda kept, new: kept.__setitem__(rows, new.reshape(kept[rows].shape)), self._states, visited)
        self._actions[rows] = self._clones_actions(pick(self._states, rows))

    def _fit(self, watching: bool = False) -> Fit:
        pupil, lessons = self._pupil, self._lessons
        if self._clone is None:
            return pupil.fit(self._watched if watching else lessons.draw(lessons.all))
        rows = lessons.rng.integers(2 * self._half, size=lessons.batch_size)
        return pupil.fit_to(pupil.as_inputs(pick(self._states, rows)), self._actions[rows])

    def pull(self, slack: float, steps: int) -> None:
        """Until it is within `slack` of the clone, with at most one update for each of `steps`."""
        if self._visited:
            self._note_visits()
        for _ in range(min(steps, MOST_PULLS)):
            fit = self._fit()
            if (self._fit(watching=True) if self._clone is None else fit).distance <= self._least + slack:
                break
            self._optimizer.zero_grad()
            fit.loss.backward()
            self._optimizer.step()
