"""Gymnasium spaces as plain data, the same on every Gymnasium version."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.custom_space import CustomSpace
from gym_demogrid.data.trees import same


def _bound(array: np.ndarray) -> np.ndarray:
    """One value for a bound that is the same everywhere, as an image's is."""
    return array.flat[:1].reshape(()) if array.size and (array == array.flat[0]).all() else array


def space_to_data(space: Any) -> list[Any]:
    if isinstance(space, spaces.Box):
        return ["Box", _bound(space.low), _bound(space.high), list(space.shape)]
    if isinstance(space, spaces.Discrete):
        return ["Discrete", int(space.n), int(space.start), np.dtype(space.dtype).str]
    if isinstance(space, spaces.MultiDiscrete):
        return ["MultiDiscrete", space.nvec, space.start]
    if isinstance(space, spaces.MultiBinary):
        return ["MultiBinary", space.n if isinstance(space.n, int) else [int(side) for side in space.n]]
    if isinstance(space, spaces.Text):
        return ["Text", space.max_length, space.min_length, "".join(sorted(space.character_set))]
    if isinstance(space, spaces.Dict):
        return ["Dict", {key: space_to_data(part) for key, part in space.spaces.items()}]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [space_to_data(part) for part in space.spaces]]
    if isinstance(space, spaces.Sequence):
        return ["Sequence", space_to_data(space.feature_space), space.stack]
    if isinstance(space, spaces.Graph):
        edges = None if space.edge_space is None else space_to_data(space.edge_space)
        return ["Graph", space_to_data(space.node_space), edges]
    if hasattr(spaces, "OneOf") and isinstance(space, spaces.OneOf):
        return ["OneOf", [space_to_data(part) for part in space.spaces]]
    return ["Custom", space.name if isinstance(space, CustomSpace) else type(space).__name__]


MAX_SPACE_ELEMENTS = 2**25


def space_from_data(data: list[Any], budget: list[int] | None = None) -> spaces.Space[Any]:
    """`budget` counts down the elements that may still be allocated, so a file cannot claim an absurd size."""
    budget = budget or [MAX_SPACE_ELEMENTS]
    match data:
        case ["Box", low, high, shape]:
            budget[0] -= np.prod(np.abs(np.array(shape, float)))
            if not budget[0] >= 0:
                raise ValueError(f"it claims a space of over {MAX_SPACE_ELEMENTS:,} elements")
            return spaces.Box(
                np.broadcast_to(low, shape).copy(), np.broadcast_to(high, shape).copy(), dtype=low.dtype.type
            )
        case ["Discrete", count, start, dtype]:
            space = spaces.Discrete(count, start=start)
            space.dtype = np.dtype(dtype)  # Only newer Gymnasium takes this as an argument.
            return space
        case ["MultiDiscrete", counts, start]:
            return spaces.MultiDiscrete(counts, dtype=counts.dtype, start=start)
        case ["MultiBinary", size]:
            return spaces.MultiBinary(size)
        case ["Text", longest, shortest, characters]:
            return spaces.Text(longest, min_length=shortest, charset=characters)
        case ["Dict", parts]:
            return spaces.Dict([(key, space_from_data(part, budget)) for key, part in parts.items()])
        case ["Tuple", parts]:
            return spaces.Tuple([space_from_data(part, budget) for part in parts])
        case ["Sequence", feature, stack]:
            features = space_from_data(feature, budget)
            return spaces.Sequence(features, stack=stack)
        case ["Graph", nodes, edges]:
            graph: Any = spaces.Graph
            return graph(space_from_data(nodes, budget), edges and space_from_data(edges, budget))
        case ["OneOf", parts] if hasattr(spaces, "OneOf"):
            return spaces.OneOf([space_from_data(part, budget) for part in parts])
        case ["OneOf", _]:
            return CustomSpace("OneOf")
        case ["Custom", str(name)]:
            return CustomSpace(name)
    raise ValueError("it describes an unknown kind of space")


def _with_finite_bounds(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(_with_finite_bounds, data))
    if isinstance(data, dict):
        return {key: _with_finite_bounds(part) for key, part in data.items()}
    return np.nan_to_num(data) if isinstance(data, np.ndarray) else data


def same_space(first: spaces.Space[Any], second: spaces.Space[Any]) -> bool:
    """The largest float counts as no bound: CartPole has one on Gymnasium 0.29, and infinity on 1.x."""
    return same(*(_with_finite_bounds(space_to_data(space)) for space in (first, second)))


def fits(recorded: spaces.Space[Any], wanted: spaces.Space[Any]) -> bool:
    """As `same_space`, but stored text fits a space of the env's own making, as a mission does Minigrid's."""
    return _fits(*(_with_finite_bounds(space_to_data(space)) for space in (recorded, wanted)))


def _fits(recorded: list[Any], wanted: list[Any]) -> bool:
    match recorded, wanted:
        case ["Text", *_], ["Custom", _]:
            return True
        case ["Dict", ours], ["Dict", theirs]:
            return ours.keys() == theirs.keys() and all(_fits(ours[key], theirs[key]) for key in ours)
        case ["Tuple", ours], ["Tuple", theirs]:
            return len(ours) == len(theirs) and all(map(_fits, ours, theirs, strict=True))
    return same(recorded, wanted)
