"""Many envs of one id, stepped together on the engine. It works on both Gymnasium stacks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gym_demogrid.engine.batch import GridBatch, check_batch_size
from gym_demogrid.engine.kernels import copy_outcomes
from gym_demogrid.env import GridEnv
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.rendering.renderer import Renderer


class Outcome(NamedTuple):
    """What the last step gave each env. The arrays are the caller's to keep."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    success: np.ndarray
    stage: np.ndarray


class Lanes:
    """What the Gymnasium and SB3 vector envs share: a batch, its observations and its seeding."""

    checkpointed = ("batch",)

    def __init__(self, env_id: str, count: int, **kwargs: Any) -> None:
        limit = kwargs.pop("max_episode_steps", None)
        template = gym.make(env_id, **kwargs).unwrapped
        if not isinstance(template, GridEnv):
            raise DemoGridError(f"{env_id} is not a DemoGrid env, so it has no native vector form")
        if limit is not None and limit < template.max_steps:  # As with one env, this can only shorten.
            template.world.rules["max_steps"] = whole_number("max_episode_steps", limit, 1)
        self.template, self.observer, world = template, template.observer, template.world
        parts = getattr(self.observer.space, "spaces", {"": self.observer.space}).values()
        observation_bytes = sum(int(np.prod(part.shape)) * part.dtype.itemsize for part in parts)
        count = check_batch_size(count, world.shape[0] * world.shape[1] + observation_bytes)
        self.batch = GridBatch(world, count, self.observer.view_length)
        self.renderer = Renderer(self.batch, template.render_mode, template.metadata["render_fps"])

    def spread_seed(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None] | None:
        """One seed becomes seed, seed + 1, and so on, as in Gymnasium."""
        count = len(self.batch.lanes)
        if seed is None:
            return None
        if not isinstance(seed, Sequence | np.ndarray):
            return range(whole_number("seed", seed, 0), int(seed) + count)
        if len(seed) != count:
            raise DemoGridError(f"expected {count} seeds, one for each env; got {len(seed)}")
        return seed

    def reset_each(self, seeds: Sequence[int | None], options: Sequence[dict[str, Any] | None]) -> Any:
        """Reset every env with its own seed and options. Returns the observations."""
        self.batch.reset(self.batch.lanes, seeds)
        if any(options):
            drawn = self.batch.agents["seed"].tolist()
            for lane, own in enumerate(options):
                self.batch.reset(self.batch.lanes[lane : lane + 1], drawn, own)
        return self.observe()

    def step_or_restart(self, actions: Any) -> None:
        """Next-step autoreset: an env whose episode has ended ignores its action and begins another."""
        waiting = self.batch.over().nonzero()[0] if self.batch.over_count else None
        self.batch.step(actions)
        if waiting is not None:
            self.batch.reset(waiting)

    def observe(self) -> Any:
        return self.observer.encode(self.batch.views, self.batch.agents)

    def observe_each(self, lanes: np.ndarray) -> list[Any]:
        """Separate observations for `lanes`, as single envs would give them."""
        encoded = self.observer.encode(self.batch.views[lanes], self.batch.agents[lanes])
        if isinstance(encoded, dict):
            return [dict(zip(encoded, parts, strict=True)) for parts in zip(*encoded.values(), strict=True)]
        return encoded.tolist() if encoded.ndim == 1 else list(encoded)

    def outcome(self) -> Outcome:
        count = len(self.batch.lanes)
        outcome = Outcome(
            np.empty(count),
            np.empty(count, bool),
            np.empty(count, bool),
            np.empty(count, bool),
            np.empty(count, np.int64),
        )
        copy_outcomes(self.batch.agents, *outcome)
        return outcome
