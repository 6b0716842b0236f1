"""Digests of whatever decides a run, functions and objects included. They are the same in every process."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.baselines.agent import Agent
from gym_demogrid.benchmarks.launch.own_code import code_of
from gym_demogrid.data.codec import encode, storable
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.spaces import space_to_data
from gym_demogrid.recipes.naming import path_of

DEEPEST = 12


def digest(value: Any) -> bytes:
    return hashlib.blake2b(encode(storable(value)), digest_size=16).digest()


def _of_episode(episode: Episode) -> bytes:
    """Observations on disk are known by their stored bytes, which are far fewer."""
    place = episode.deferred and episode.deferred.place
    return digest(vars(episode) | {"observations": place.stored() if place else episode.observations})


class Fingerprints:
    """One for each plan, since it remembers the files and demonstrations that it has read."""

    def __init__(self) -> None:
        self.of_module = cache(lambda name: digest(code_of(name)))
        self._of_demos: dict[int, bytes] = {}

    def __call__(self, value: Any, within: tuple[int, ...] = ()) -> Any:
        if isinstance(value, str | bytes | int | float | np.ndarray | np.generic | None):
            return value
        if id(value) in within or len(within) > DEEPEST:
            return None
        if isinstance(value, Demos):
            if id(value) not in self._of_demos:
                self._of_demos[id(value)] = digest(list(map(_of_episode, value)))
            return self._of_demos[id(value)]
        return [self(part, (*within, id(value))) for part in self._parts(value)]

    def _parts(self, value: Any) -> list[Any]:
        match value:
            case Mapping():
                return sorted(value.items(), key=lambda pair: str(pair[0]))
            case list() | tuple():
                return list(value)
            case set() | frozenset():
                return sorted(map(repr, value))
            case gym.Space():
                return space_to_data(value)
            case ModuleType():
                return [value.__name__]
            case type():
                return [path_of(value), *(self.of_module(base.__module__) for base in value.__mro__)]
            case partial():
                return [value.func, value.args, value.keywords]
            case MethodType():
                return [value.__func__, value.__self__]
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names]
            case FunctionType():
                if value.__module__.startswith("gym_demogrid."):
                    return [path_of(value)]
                closed_over = []
                for cell in value.__closure__ or ():
                    with suppress(ValueError):  # Not yet assigned.
                        closed_over.append(cell.cell_contents)
                return [self.of_module(value.__module__), value.__code__, value.__defaults__, closed_over]
            case Agent():
                return [type(value), value.setup.source, value.get_weights()]
        attributes = getattr(value, "__dict__", None)
        return [type(value), attributes or (None if " at 0x" in repr(value) else repr(value))]
