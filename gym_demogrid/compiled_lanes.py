"""Lanes on the engine. The runner and the Gymnasium and SB3 vector envs all stand on these."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.data.trees import leaves, map_space
from gym_demogrid.engine.batch import GridBatch, check_batch_size
from gym_demogrid.engine.kernels import copy_outcomes
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.lanes import Reset, Steps
from gym_demogrid.recipes.layers import Env, layers, limits_in, time_limit
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.scoring import Score
from gym_demogrid.recipes.success import LAST_STEP_KEY, Ending, Referee, SuccessRule
from gym_demogrid.rendering.renderer import Renderer


class Outcome(NamedTuple):
    """What the last step gave each env. The arrays are the caller's to keep."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    success: np.ndarray
    stage: np.ndarray


class CompiledLanes:
    """Implements `Lanes`, for an env that has a `compiled_form`. It takes that env over."""

    checkpointed = ("batch", "returns", "ended")

    def __init__(self, env: Env, count: int, rule: SuccessRule | None = None) -> None:
        template = compiled_form(env)
        assert template is not None
        self.template, self.observer, world = template, template.observer, template.world
        world.rules["max_steps"] = time_limit(env)
        # Gymnasium's TimeLimit, unlike the engine, also truncates an episode that terminates on its last step.
        self._wrappers_limit = min(limits_in(layers(env)), default=None)
        parts = leaves(map_space(lambda part: int(np.prod(part.shape)) * part.dtype.itemsize, self.observer.space))
        count = check_batch_size(count, world.shape[0] * world.shape[1] + sum(parts))
        self.batch = GridBatch(world, count, self.observer.view_length)
        self.renderer = Renderer(self.batch, template.render_mode, template.metadata["render_fps"])
        self._referee = Referee(rule or SuccessRule())
        self.returns, self.ended = np.zeros(count), np.zeros(count, bool)

    def reset(self, resets: Sequence[Reset]) -> Any:
        seeds, options = zip(*resets, strict=True)
        self.batch.reset(self.batch.lanes, seeds)
        if any(options):
            drawn = self.batch.agents["seed"].tolist()
            for lane, own in enumerate(options):
                self.batch.reset(self.batch.lanes[lane : lane + 1], drawn, own)
        self.returns, self.ended = np.zeros_like(self.returns), np.zeros_like(self.ended)
        return self.observe()

    def step(self, actions: Any) -> Steps:
        self.step_or_restart(actions)
        rewards, terminated, truncated, _, _ = self.outcome()
        self.returns, self.ended = (self.returns + rewards) * ~self.ended, terminated | truncated
        return self.observe(), rewards, terminated, truncated

    def score(self, lane: int) -> Score:
        *_, steps, stage, _, reward, terminated, truncated, success = self.batch.agents[lane].item()
        flagged = {LAST_STEP_KEY: success, "stage": stage > 0}.get(self._referee.rule.key)
        truncated = truncated or steps == self._wrappers_limit
        ending = Ending(terminated, truncated, reward, self.returns.item(lane), success, flagged)
        return Score.of(ending, steps, self._referee.judge(ending), stage)

    def close(self) -> None:
        self.renderer.close()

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
        if self._wrappers_limit is not None:
            outcome.truncated[self.batch.agents["steps"] >= self._wrappers_limit] = True
        return outcome
