"""Values of nested spaces. Many values are stacked leaf by leaf: as an array, or a list if sizes can vary."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.custom_space import CustomSpace
from gym_demogrid.errors import DemoGridError

ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_IMMUTABLE = frozenset({int, float, bool, str, type(None), np.int64, np.int32, np.float32, np.float64, np.bool_})


def snapshot(value: Any) -> Any:
    """A copy that an env or a policy cannot change by reusing its arrays."""
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if kind is np.ndarray:
        return value.copy()
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    return copy.deepcopy(value)


def own_copy(value: Any) -> Any:
    """Of an argument, so that whoever gets it cannot change the next one's. Other objects may not be copyable."""
    return copy.deepcopy(value) if isinstance(value, dict | list | set | np.ndarray) else value


def map_leaves(function: Callable[..., Any], *trees: Any) -> Any:
    """Apply `function` to the matching leaves of stacked values."""
    first = trees[0]
    if isinstance(first, dict):
        return {key: map_leaves(function, *(tree[key] for tree in trees)) for key in first}
    if isinstance(first, tuple):
        return tuple(map_leaves(function, *parts) for parts in zip(*trees, strict=True))
    return function(*trees)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def map_space(function: Callable[[Any], Any], space: spaces.Space[Any]) -> Any:
    """A tree shaped like the space's values, with `function` of each leaf space."""
    if isinstance(space, spaces.Dict):
        return {key: map_space(function, part) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map_space(function, part) for part in space.spaces)
    return function(space)


def pick(stacked: Any, index: Any) -> Any:
    return map_leaves(lambda leaf: leaf[index], stacked)


def pick_rows(stacked: Any, rows: np.ndarray) -> Any:
    return map_leaves(lambda leaf: [leaf[row] for row in rows] if isinstance(leaf, list) else leaf[rows], stacked)


def join(parts: Sequence[Any]) -> Any:
    """Stacked values, end to end."""

    def join_leaves(*columns: Any) -> Any:
        return [v for column in columns for v in column] if isinstance(columns[0], list) else np.concatenate(columns)

    return map_leaves(join_leaves, *parts)


def stack(space: spaces.Space[Any], values: Sequence[Any]) -> Any:
    """Values keep their own dtype, even where it is not the space's: casting could lose some of them."""
    try:
        if isinstance(space, ARRAY_SPACES):
            stacked = np.array(values)
            return stacked if stacked.shape[1:] == space.shape else stacked.reshape(len(values), *space.shape)  # type: ignore[misc]
        if isinstance(space, spaces.Dict):
            return {key: stack(part, [value[key] for value in values]) for key, part in space.spaces.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(stack(part, [value[at] for value in values]) for at, part in enumerate(space.spaces))
    except DemoGridError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise DemoGridError(f"a value does not have the form of its space, {space}: {error}") from None
    return list(values)


def check_stacked(name: str, space: spaces.Space[Any], stacked: Any, count: int) -> None:
    if isinstance(stacked, np.ndarray):
        shape = stacked.shape[1:] if type(space) is CustomSpace else space.shape
        fits = shape is not None and stacked.shape == (count, *shape) and stacked.dtype.kind in "biuf"
    elif isinstance(space, spaces.Dict):
        if fits := isinstance(stacked, dict) and stacked.keys() == space.spaces.keys():
            for key, part in space.spaces.items():
                check_stacked(name, part, stacked[key], count)
    elif isinstance(space, spaces.Tuple):
        if fits := isinstance(stacked, tuple) and len(stacked) == len(space.spaces):
            for part, values in zip(space.spaces, stacked, strict=True):
                check_stacked(name, part, values, count)
    else:
        fits = isinstance(stacked, list) and len(stacked) == count and not isinstance(space, ARRAY_SPACES)
    if not fits:
        found = f"{stacked.dtype}{list(stacked.shape)}" if isinstance(stacked, np.ndarray) else type(stacked).__name__
        raise DemoGridError(f"expected {count} {name} from {space}; got {found}")


def same(first: Any, second: Any) -> bool:
    """Equal values in equal shapes, whatever the container types. NaN equals NaN."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second, strict=True))
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        first, second = np.asarray(first), np.asarray(second)
        return bool(np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f"))
    return bool(first == second or (first != first and second != second))
