"""Observations in a form that networks take: named arrays, with images channels first and text left out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_leaves, map_space
from gym_demogrid.errors import DemoGridError

SMALLEST_IMAGE = 36  # The least that SB3's convolutions take. Anything smaller is a grid of codes.


def is_image(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def _adapt(space: Any) -> tuple[spaces.Space[Any], Callable[[np.ndarray], np.ndarray]]:
    """A leaf's new space, and the function that converts one value or a stack of them."""
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(space.n), lambda value: value - space.start
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec.ravel()), lambda value: _flat(value - space.start, space)
    if is_image(space) and sorted(space.shape)[1] >= SMALLEST_IMAGE:
        if np.argmin(space.shape) == 0:
            return spaces.Box(0, 255, space.shape, np.uint8), np.asarray
        height, width, channels = space.shape
        return spaces.Box(0, 255, (channels, height, width), np.uint8), lambda value: np.moveaxis(value, -1, -3)
    flat: Any = spaces.flatten_space(space)
    with np.errstate(over="ignore"):
        box = spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))
    return box, lambda value: _flat(value, space).astype(np.float32, copy=False)


def _flat(value: np.ndarray, space: Any) -> np.ndarray:
    return value.reshape(*value.shape[: value.ndim - len(space.shape)], -1)


class Inputs:
    """`space` is a Discrete, a MultiDiscrete, a flat Box, an image, or a flat Dict of these."""

    def __init__(self, observation_space: spaces.Space[Any]) -> None:
        self._tree = map_space(lambda leaf: leaf, observation_space)
        parts = {
            f"input{at:03}": _adapt(leaf)
            for at, leaf in enumerate(leaves(self._tree))
            if isinstance(leaf, ARRAY_SPACES)
        }
        if not parts:
            raise DemoGridError(f"a network cannot read {observation_space}: no part of it is an array of fixed size")
        self._converters = {name: convert for name, (_, convert) in parts.items()}
        self.parts = {name: space for name, (space, _) in parts.items()}
        self.space = spaces.Dict(self.parts) if len(parts) > 1 else next(iter(self.parts.values()))

    def named(self, observations: Any) -> dict[str, np.ndarray]:
        found: list[Any] = []
        map_leaves(
            lambda leaf, value: found.append(value) if isinstance(leaf, ARRAY_SPACES) else None,
            self._tree,
            observations,
        )
        return {
            name: convert(np.asarray(v)) for (name, convert), v in zip(self._converters.items(), found, strict=True)
        }

    def __call__(self, observations: Any) -> Any:
        named = self.named(observations)
        return named if len(named) > 1 else named.popitem()[1]

    def of_demos(self, demos: Demos) -> Demos:
        episodes = (replace(episode, observations=self(episode.observations)) for episode in demos)
        return Demos(episodes, replace(demos.source, observation_space=self.space))


class InputsWrapper(gym.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Any, inputs: Inputs) -> None:
        super().__init__(env)
        self.inputs, self.observation_space = inputs, inputs.space

    def observation(self, observation: Any) -> Any:
        return self.inputs(observation)
