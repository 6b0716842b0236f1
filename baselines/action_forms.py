"""An env's actions in the plain form that learners take: numbered from 0, or one flat vector.

As in `nets.inputs`, `to_env` takes one value or a stack of them, and the library to compute with.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_leaves, map_space
from gym_demogrid.errors import DemoGridError

MOST_COMBINATIONS = 4096
NO_BOUND = 1e30  # SB3 refuses infinite ones.


def _range(leaf: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value at each of its places."""
    if isinstance(leaf, spaces.Box):
        return leaf.low.ravel(), leaf.high.ravel()
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(math.prod(leaf.shape), int), np.ones(math.prod(leaf.shape), int)
    counts = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec).astype(np.int64)
    return np.ravel(leaf.start).astype(np.int64), np.ravel(leaf.start) + counts - 1


class Actions:
    """`space` is a Discrete or a flat MultiDiscrete that starts at 0, a flat MultiBinary, or a flat Box.

    Args:
        numbered: Make it a Discrete, with a number for each combination of choices.
        flags: Whether it may be a MultiBinary.
        unchanged: Leave them as they are, as policies of format 1 did.
    """

    def __init__(
        self, given: spaces.Space[Any], numbered: bool = False, unchanged: bool = False, flags: bool = True
    ) -> None:
        self.given, self.tree = given, map_space(lambda leaf: leaf, given)
        self.space: Any = given
        self.is_plain = True
        if unchanged:
            return
        parts = leaves(self.tree)
        boxes = [isinstance(part, spaces.Box) for part in parts]
        if not (parts and all(isinstance(part, ARRAY_SPACES) for part in parts)) or any(boxes) != all(boxes):
            raise DemoGridError(
                f"this agent needs actions that are all discrete or all continuous; the env has {given}"
            )
        if numbered and any(boxes):
            raise DemoGridError(f"this agent needs discrete actions; the env has {given}")
        self._low, self._high = (np.concatenate(side) for side in zip(*map(_range, parts), strict=True))
        self.space = self._box() if any(boxes) else self._discrete(numbered, flags)
        forms = [(type(each), each.shape, each.dtype) for each in (given, self.space)]
        self.is_plain = forms[0] == forms[1] and given == self.space

    def _box(self) -> spaces.Box:
        low, high = (np.clip(side.astype(float), -NO_BOUND, NO_BOUND) for side in (self._low, self._high))
        return spaces.Box(low.astype(np.float32), np.where(low == high, low + 1, high).astype(np.float32))

    def _discrete(self, numbered: bool, flags: bool) -> spaces.Space[Any]:
        self._counts = self._high - self._low + 1
        if not (numbered or isinstance(self.given, spaces.Discrete)):
            binary = flags and isinstance(self.given, spaces.MultiBinary)
            return spaces.MultiBinary(len(self._counts)) if binary else spaces.MultiDiscrete(self._counts)
        total = math.prod(self._counts.tolist())
        if total > MOST_COMBINATIONS and len(self._counts) > 1:
            raise DemoGridError(
                f"this agent numbers all combinations, up to {MOST_COMBINATIONS:,}, and {self.given} has more"
            )
        self._strides = total // np.cumprod(self._counts)
        return spaces.Discrete(total)

    @property
    def is_bounded(self) -> bool:
        return not isinstance(self.space, spaces.Box) or np.abs([self.space.low, self.space.high]).max() < NO_BOUND / 2

    def to_env(self, actions: Any, xp: Any = np) -> Any:
        if self.is_plain:
            return actions
        flat = xp.asarray(actions)
        if isinstance(self.space, spaces.Box):
            flat = xp.clip(xp.asarray(flat, dtype=xp.float64), *(xp.asarray(1.0 * s) for s in (self._low, self._high)))
        else:
            if isinstance(self.space, spaces.Discrete):
                flat = flat[..., None] // xp.asarray(self._strides) % xp.asarray(self._counts)
            flat = xp.asarray(flat, dtype=xp.int64) + xp.asarray(self._low)
        taken = 0

        def next_leaf(leaf: Any) -> Any:
            nonlocal taken
            first, taken = taken, taken + math.prod(leaf.shape)
            value = flat[..., first:taken].reshape((*flat.shape[:-1], *leaf.shape))
            whole = isinstance(leaf, spaces.Box) and leaf.dtype.kind != "f"
            value = xp.asarray(xp.round(value) if whole else value, dtype=getattr(xp, leaf.dtype.name))
            return value if value.ndim or isinstance(leaf, spaces.Box) else value[()]

        return map_leaves(next_leaf, self.tree)

    def from_env(self, actions: Any) -> np.ndarray:
        """Of a stack."""
        if self.is_plain:
            return actions
        columns = leaves(map_leaves(lambda _, value: np.reshape(value, (len(value), -1)), self.tree, actions))
        flat = np.concatenate(columns, axis=1)
        if isinstance(self.space, spaces.Box):
            return flat.astype(np.float32)
        flat = flat.astype(np.int64) - self._low
        return flat @ self._strides if isinstance(self.space, spaces.Discrete) else flat


def with_plain_actions(demos: Demos, actions: Actions) -> Demos:
    if actions.is_plain:
        return demos
    episodes = (episode.changed(actions=actions.from_env(episode.actions)) for episode in demos)
    return Demos.unchecked(episodes, replace(demos.source, action_space=actions.space))
