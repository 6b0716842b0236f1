"""Observations in a form that networks take: named arrays, with images channels first and text as a bag of words.

Each conversion takes one value or a stack of them, and the library to compute with, so that an export can trace it.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from torch import nn

from gym_demogrid.baselines.nets.words import BAG_SIZE, bags_of
from gym_demogrid.data.custom_space import CustomSpace
from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_leaves, map_space
from gym_demogrid.errors import DemoGridError

SMALLEST_IMAGE = 36  # The least that SB3's convolutions take. Anything smaller is a grid of codes.


class Part(NamedTuple):
    given: Any  # The leaf of the env's space.
    space: Any
    convert: Callable[[Any, Any], Any]

    @property
    def is_text(self) -> bool:
        return not isinstance(self.given, ARRAY_SPACES)


def is_image(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def _reshaped(value: Any, space: Any, *shape: int) -> Any:
    return value.reshape(*value.shape[: value.ndim - len(space.shape)], *shape)


def _image_part(space: Any, first_format: bool) -> Part | None:
    """A grey frame, a frame with channels first or last, or a stack of those. Floats must run from 0 to 1 or 255."""
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3, 4) or (first_format and not is_image(space)):
        return None
    top = next((high for high in (1, 255) if (space.low == 0).all() and (space.high == high).all()), None)
    is_float = np.issubdtype(space.dtype, np.floating)
    channels_last = len(space.shape) > 2 and np.argmin(space.shape[-3:]) != 0
    sides = space.shape[-3:-1] if channels_last else space.shape[-2:]
    if min(sides) < SMALLEST_IMAGE or not (space.dtype == np.uint8 or (is_float and top)):
        return None
    shape = int(np.prod(space.shape) // np.prod(sides)), *sides

    def convert(value: Any, xp: Any) -> Any:
        value = xp.asarray(xp.round(value * (255 // (top or 1))), dtype=xp.uint8) if is_float else value
        return _reshaped(xp.moveaxis(value, -1, -3) if channels_last else value, space, *shape)

    return Part(space, spaces.Box(0, 255, shape, np.uint8), convert)


def _holds_text(space: spaces.Space[Any]) -> bool:
    """Minigrid's missions have a space of their own. One read from a file keeps no rules to ask."""
    if isinstance(space, spaces.Text | CustomSpace):
        return True
    try:
        return isinstance(copy.deepcopy(space).sample(), str)
    except NotImplementedError:
        return False


def _part(space: Any, first_format: bool) -> Part:
    if isinstance(space, spaces.Discrete):
        return Part(space, spaces.Discrete(space.n), lambda value, xp: value - int(space.start))
    if isinstance(space, spaces.MultiDiscrete):
        flat_codes = spaces.MultiDiscrete(space.nvec.ravel())
        return Part(space, flat_codes, lambda v, xp: _reshaped(v - xp.asarray(space.start), space, space.nvec.size))
    if not isinstance(space, ARRAY_SPACES):
        if not _holds_text(space):
            raise DemoGridError(f"a network cannot read {space}, which is neither text nor an array of fixed size")
        return Part(space, spaces.Box(0, np.inf, (BAG_SIZE,), np.float32), lambda bag, xp: bag)
    if image := _image_part(space, first_format):
        return image
    flat: Any = spaces.flatten_space(space)
    with np.errstate(over="ignore"):
        box = spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))
    return Part(space, box, lambda value, xp: xp.asarray(_reshaped(value, space, *box.shape), dtype=xp.float32))


def _own_names(tree: Any) -> list[str] | None:
    """A flat Dict keeps its keys, if torch can name modules by them."""
    if not isinstance(tree, dict) or any(isinstance(part, dict | tuple) for part in tree.values()):
        return None
    reserved = dir(nn.ModuleDict())
    return list(tree) if all(isinstance(k, str) and k and "." not in k and k not in reserved for k in tree) else None


def _as_vector(space: Any, value: Any, xp: Any) -> Any:
    if isinstance(space, spaces.Box):
        return xp.asarray(_reshaped(value, space, int(np.prod(space.shape))), dtype=xp.float32) / (
            255 if is_image(space) else 1
        )
    counts = np.atleast_1d(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    places, codes = np.repeat(np.arange(len(counts)), counts), np.concatenate(list(map(np.arange, counts)))
    return xp.asarray(
        _reshaped(value, space, len(counts))[..., xp.asarray(places)] == xp.asarray(codes), dtype=xp.float32
    )


def _one_hot(part: Part) -> Part:
    if not isinstance(part.space, spaces.MultiDiscrete):
        return part
    box = spaces.Box(0, 1, (int(part.space.nvec.sum()),), np.float32)
    return Part(part.given, box, lambda value, xp: _as_vector(part.space, part.convert(value, xp), xp))


def _channels_last(part: Part) -> Part:
    if not is_image(part.space):
        return part
    return part._replace(convert=lambda value, xp: xp.moveaxis(part.convert(value, xp), -3, -1))


class Inputs:
    """`space` is a Discrete, a MultiDiscrete, a flat Box, an image, or a flat Dict of these.

    Args:
        first_format: Read as policies of format 1 did: without text, and with only 3-D bytes as images.
        joined: Make one vector of several parts, for a network that takes no Dict.
        one_hot: Make a vector of each MultiDiscrete.
        channels_last: Give images so, whatever `space` says. Most come that way, and convolutions run fastest on it.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        first_format: bool = False,
        joined: bool = False,
        one_hot: bool = False,
        channels_last: bool = False,
    ) -> None:
        self.tree, self.first_format = map_space(lambda leaf: leaf, observation_space), first_format
        given = leaves(self.tree)
        names = (not first_format and _own_names(self.tree)) or [f"input{at:03}" for at in range(len(given))]
        self._places = {n: at for at, n in enumerate(names) if not first_format or isinstance(given[at], ARRAY_SPACES)}
        self.parts = {name: _part(given[at], first_format) for name, at in self._places.items()}
        self.parts = {name: _one_hot(part) if one_hot else part for name, part in self.parts.items()}
        self.parts = {name: _channels_last(part) if channels_last else part for name, part in self.parts.items()}
        if not self.parts:
            raise DemoGridError(f"a network cannot read {observation_space}, which is empty")
        each = {name: part.space for name, part in self.parts.items()}
        self.space: Any = spaces.Dict(each) if len(each) > 1 else next(iter(each.values()))
        self.joined = joined and len(each) > 1
        if self.joined:
            self.space = spaces.Box(-np.inf, np.inf, (spaces.flatdim(self.space),), np.float32)

    def arrays(self, observations: Any) -> dict[str, np.ndarray]:
        """The leaves as they are, but for text."""
        found: list[Any] = []
        map_leaves(lambda _, value: found.append(value), self.tree, observations)
        return {n: (bags_of if self.parts[n].is_text else np.asarray)(found[at]) for n, at in self._places.items()}

    def converted(self, arrays: dict[str, Any], xp: Any = np) -> dict[str, Any]:
        return {name: part.convert(arrays[name], xp) for name, part in self.parts.items()}

    def named(self, observations: Any) -> dict[str, np.ndarray]:
        return self.converted(self.arrays(observations))

    def as_vector(self, named: dict[str, Any], xp: Any = np) -> Any:
        return xp.concatenate([_as_vector(self.parts[n].space, value, xp) for n, value in named.items()], -1)

    def in_space(self, named: dict[str, Any], xp: Any = np) -> Any:
        if self.joined:
            return self.as_vector(named, xp)
        return named if len(named) > 1 else next(iter(named.values()))

    def __call__(self, observations: Any) -> Any:
        return self.in_space(self.named(observations))
