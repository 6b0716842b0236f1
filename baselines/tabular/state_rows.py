"""Which row of a table an observation has."""

from hashlib import blake2b
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_leaves, map_space


class StateRows:
    """A numbered state is its own row. Any other observation gets the next free one, while there are any.

    The last row, `unknown`, stands for every observation without a row, and must stay at zero.
    """

    checkpointed = ("by_digest",)

    def __init__(self, space: spaces.Space[Any], max_states: int) -> None:
        self.numbered = isinstance(space, spaces.Discrete) and space.start == 0 and space.n <= max_states
        self.unknown = int(space.n) if self.numbered else max_states  # type: ignore[attr-defined]
        self.dtypes = map_space(lambda leaf: leaf.dtype if isinstance(leaf, ARRAY_SPACES) else None, space)
        self.by_digest: dict[bytes, int] = {}

    def find(self, observation: Any, add: bool = False) -> int:
        if self.numbered:
            return int(observation) if 0 <= observation < self.unknown else self.unknown
        digest = blake2b(b"|".join(leaves(map_leaves(_as_bytes, self.dtypes, observation))), digest_size=12).digest()
        if add and len(self.by_digest) < self.unknown:
            return self.by_digest.setdefault(digest, len(self.by_digest))
        return self.by_digest.get(digest, self.unknown)

    def __len__(self) -> int:
        return self.unknown if self.numbered else len(self.by_digest)


def _as_bytes(dtype: Any, value: Any) -> bytes:
    return repr(value).encode() if dtype is None else np.asarray(value, dtype).tobytes()
