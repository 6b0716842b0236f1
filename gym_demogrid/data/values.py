"""Checking the values of episodes from elsewhere, and giving them the shapes and types of their spaces."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_leaves, map_space
from gym_demogrid.errors import DemoGridError

_REWARD = spaces.Box(-np.inf, np.inf, (), np.float64)


def _refuse_first(wrong: np.ndarray, values: np.ndarray, what: str, why: str) -> None:
    if wrong.any():
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        raise DemoGridError(f"step {place[0]}: the {what} has {values[place]:g}, {why}")


def _check(what: str, space: Any, values: Any) -> None:
    if not (isinstance(space, ARRAY_SPACES) and isinstance(values, np.ndarray)):
        return
    if values.dtype.kind == "f":
        _refuse_first(~np.isfinite(values), values, what, "which is not a finite number")
    if isinstance(space, spaces.Box):  # An env may well stray past its bounds, and clips actions that do.
        return
    low = 0 if isinstance(space, spaces.MultiBinary) else space.start
    count = (
        2 if isinstance(space, spaces.MultiBinary) else space.n if isinstance(space, spaces.Discrete) else space.nvec
    )
    _refuse_first(
        (values < low) | (values >= low + count) | (values % 1 != 0), values, what, f"which is not in {space}"
    )


def _can_be_wrong(space: Any) -> bool:
    return isinstance(space, ARRAY_SPACES) and not (isinstance(space, spaces.Box) and space.dtype.kind != "f")


def check_values(episode: Episode, source: Source) -> None:
    seen, taken = (map_space(lambda leaf: leaf, space) for space in (source.observation_space, source.action_space))
    map_leaves(lambda space, values: _check("action", space, values), taken, episode.actions)
    _check("reward", _REWARD, episode.rewards)
    if any(map(_can_be_wrong, leaves(seen))):  # Images need not be read.
        map_leaves(lambda space, values: _check("observation", space, values), seen, episode.observations)


def _in_form(what: str, space: Any, values: Any, narrow: bool) -> Any:
    if not isinstance(space, ARRAY_SPACES):
        return values
    try:
        array = np.asarray(values)
    except ValueError:
        return values
    if array.dtype.kind not in "biuf" or not array.ndim:
        return values
    shape: Any = space.shape
    squeezed = [[side for side in sides if side != 1] for sides in (array.shape[1:], shape)]
    if array.shape[1:] != shape and (squeezed[0] == squeezed[1] or squeezed[0] == [np.prod(shape)]):
        array = array.reshape(len(array), *shape)
    dtype = np.dtype(space.dtype)
    if array.shape[1:] != shape or array.dtype == dtype:
        return array
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return array.astype(dtype) if narrow or array.dtype.kind != "f" else array
    if not (narrow or (array.dtype.kind in "fb" and not isinstance(space, spaces.Box))):
        return array
    _check(what, space, array.astype(int) if array.dtype.kind == "b" else array)
    _refuse_first((whole := array.astype(dtype)) != array, array, what, f"which {space} cannot hold")
    return whole


def in_form(episode: Episode, source: Source, narrow: bool = False) -> Episode:
    """Whole numbers in floats, spare axes of size one and lists are put right. `narrow` takes the spaces' own types."""
    changes = {}
    for name, space in (("observations", source.observation_space), ("actions", source.action_space)):
        if name == "observations" and episode.deferred:
            continue
        given, tree = getattr(episode, name), map_space(lambda leaf: leaf, space)
        try:
            formed = map_leaves(lambda leaf, values, what=name[:-1]: _in_form(what, leaf, values, narrow), tree, given)
        except DemoGridError:
            raise
        except LookupError, TypeError, ValueError:
            continue  # `Episode.check` says what is wrong with its layout.
        if any(leaves(map_leaves(lambda new, old: new is not old, formed, given))):
            changes[name] = formed
    if (
        episode.rewards is not None
        and (rewards := _in_form("reward", _REWARD, episode.rewards, narrow)) is not episode.rewards
    ):
        changes["rewards"] = rewards
    return episode.changed(**changes) if changes else episode


def checked(episodes: Iterable[Episode], source: Source, narrow: bool = False) -> Iterator[Episode]:
    for number, episode in enumerate(episodes):
        try:
            formed = in_form(episode, source, narrow)
            formed.check(source.observation_space, source.action_space)
            check_values(formed, source)
        except DemoGridError as error:
            joint = "," if str(error).startswith("step") else ":"
            raise DemoGridError(f"episode {number}{joint} {error}") from None
        yield formed
