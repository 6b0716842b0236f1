"""The base of wrappers that only watch."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec


class Bystander(gym.Wrapper[Any, Any, Any, Any]):
    """Left out of the spec, so that an env remade from it, for evaluation say, does not record as well."""

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec
