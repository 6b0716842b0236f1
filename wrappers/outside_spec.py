"""The base of this package's wrappers."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec


class OutsideSpec(gym.Wrapper[Any, Any, Any, Any]):
    """Left out of the spec: an env remade from that, for evaluation say, must not record or start halfway."""

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec
