"""The native vector env behind `gym.make_vec`, on Gymnasium 1.x."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gym_demogrid.compiled_lanes import CompiledLanes, Outcome
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.recipes.offers import compiled_form


class GridVectorEnv(VectorEnv[Any, Any, Any]):
    """Gives exactly what `SyncVectorEnv` would give over single envs, in each autoreset mode."""

    def __init__(self, lanes: CompiledLanes, autoreset_mode: AutoresetMode = AutoresetMode.NEXT_STEP) -> None:
        self.lanes, self.autoreset_mode = lanes, autoreset_mode
        self.batch, template = self.lanes.batch, self.lanes.template
        self.num_envs = len(self.batch.lanes)
        self.metadata = {**template.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = template.render_mode
        self.single_observation_space = template.observation_space
        self.single_action_space = template.action_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)

    @property
    def episode_seeds(self) -> np.ndarray:
        """For each env, the seed that reproduces its current episode."""
        return self.batch.agents["seed"].copy()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", self._everyone))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise DemoGridError(f"reset_mask must be {self.num_envs} booleans; got {mask.dtype}{list(mask.shape)}")
        self.batch.reset(mask.nonzero()[0], self.lanes.spread_seed(seed), options)
        return self._show(), _masked_info(self.lanes.outcome(), mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self.batch.over_count and self.autoreset_mode is not AutoresetMode.NEXT_STEP:
            raise ResetNeeded(
                f"env {self.batch.over().argmax()} has ended: reset it with options={{'reset_mask': ...}}"
            )
        self.lanes.step_or_restart(actions)
        outcome = self.lanes.outcome()
        if self.batch.over_count and self.autoreset_mode is AutoresetMode.SAME_STEP:
            info = self._restart(outcome)
        else:
            info = _info(outcome.success, outcome.stage, self._everyone)
        return self._show(), outcome.reward, outcome.terminated, outcome.truncated, info

    def info(self) -> dict[str, Any]:
        return _masked_info(self.lanes.outcome(), self._everyone)

    def _restart(self, outcome: Outcome) -> dict[str, Any]:
        over = self.batch.over()
        lanes, final = over.nonzero()[0], np.full(self.num_envs, None)
        for lane, observation in zip(lanes.tolist(), self.lanes.observe_each(lanes), strict=True):
            final[lane] = observation
        self.batch.reset(lanes)
        return {
            "final_obs": final,
            "_final_obs": over,
            "final_info": _masked_info(outcome, over),
            "_final_info": over.copy(),
            **_info(outcome.success & ~over, outcome.stage * ~over, self._everyone),
        }

    def _show(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self.lanes.observe()

    def get_state(self) -> dict[str, np.ndarray]:
        """A snapshot of every env: the single env's arrays, with one row for each."""
        return self.batch.get_state()

    def set_state(self, state: Mapping[str, Any]) -> Any:
        self.batch.set_state(state, self.batch.lanes)
        return self._show()

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode in (None, "human"):
            return self.lanes.renderer.render(0)
        return tuple(map(self.lanes.renderer.render, range(self.num_envs)))

    def close_extras(self, **kwargs: Any) -> None:
        self.lanes.close()


def _info(success: np.ndarray, stage: np.ndarray, mask: np.ndarray) -> dict[str, Any]:
    return {"is_success": success, "_is_success": mask.copy(), "stage": stage, "_stage": mask.copy()}


def _masked_info(outcome: Outcome, mask: np.ndarray) -> dict[str, Any]:
    return _info(outcome.success & mask, outcome.stage * mask, mask)


def _make_vector(
    env_id: str, num_envs: int = 1, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP, **kwargs: Any
) -> VectorEnv[Any, Any, Any]:
    name = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
    mode = AutoresetMode(one_of("autoreset_mode", name, [known.value for known in AutoresetMode]))
    if compiled_form(env := gym.make(env_id, **kwargs)):
        return GridVectorEnv(CompiledLanes(env, num_envs), mode)
    env.close()
    return gym.vector.SyncVectorEnv([partial(gym.make, env_id, **kwargs)] * num_envs, autoreset_mode=mode)


def __getattr__(env_id: str) -> Callable[..., VectorEnv[Any, Any, Any]]:
    """Resolve "gym_demogrid.vector:<id>". An entry point must be text for a spec to be saved as JSON."""
    if env_id not in gym.registry:
        raise AttributeError(env_id)
    return partial(_make_vector, env_id)
