"""Everything that a run needs to continue exactly where it was, as one NumPy archive without pickle.

An object lists the attributes that change in its `checkpointed` tuple, or has `state_dict` and
`load_state_dict` as torch's modules do. Restoring needs the same objects, built as for a fresh run.
"""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from gym_demogrid.data.codec import decode, encode
from gym_demogrid.data.trees import leaves, map_leaves


@runtime_checkable
class HasParts(Protocol):
    checkpointed: tuple[str, ...]


@runtime_checkable
class HasState(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any) -> Any: ...


def _is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict | tuple) and any(isinstance(leaf, HasParts | HasState) for leaf in leaves(value))


def arrays_of(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, HasParts):
        for attribute in value.checkpointed:
            yield from arrays_of(f"{name}.{attribute}", getattr(value, attribute))
    elif _holds_objects(value):
        for at, leaf in enumerate(leaves(value)):
            yield from arrays_of(f"{name}.{at}", leaf)
    elif _is_tensor(value):
        yield name, value.cpu().numpy()
    elif isinstance(value, np.ndarray):
        yield name, value
    else:
        yield name, np.frombuffer(encode(_plain(value)), np.uint8)


def _plain(value: Any) -> Any:
    if isinstance(value, HasState):
        return map_leaves(lambda leaf: leaf.cpu().numpy() if _is_tensor(leaf) else leaf, value.state_dict())
    return value.bit_generator.state if isinstance(value, np.random.Generator) else value


def restored(name: str, value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Objects are changed in place. For anything else, this returns what replaces it."""
    if isinstance(value, HasParts):
        for attribute in value.checkpointed:
            setattr(value, attribute, restored(f"{name}.{attribute}", getattr(value, attribute), arrays))
    elif _holds_objects(value):
        for at, leaf in enumerate(leaves(value)):
            restored(f"{name}.{at}", leaf, arrays)
    elif _is_tensor(value):
        return value.new_tensor(arrays[name])
    elif isinstance(value, np.ndarray):
        return arrays[name]
    elif isinstance(value, HasState):
        value.load_state_dict(map_leaves(_as_tensor, decode(arrays[name].data)))
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = decode(arrays[name].data)
    else:
        return decode(arrays[name].data)
    return value


def _as_tensor(leaf: Any) -> Any:
    return sys.modules["torch"].as_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf
