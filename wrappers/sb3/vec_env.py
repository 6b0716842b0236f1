"""The batch engine as an SB3 vector env."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from gym_demogrid.compiled_lanes import CompiledLanes
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.lanes import Reset
from gym_demogrid.playing import Step
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.recipe import EnvName, Recipe, Wrappers
from gym_demogrid.recipes.scoring import Scorekeeper


class GridVecEnv(VecEnv):
    """Gives what `DummyVecEnv` would give over single envs."""

    def __init__(self, lanes: CompiledLanes) -> None:
        self.lanes, self.batch = lanes, lanes.batch
        super().__init__(len(self.batch.lanes), lanes.template.observation_space, lanes.template.action_space)
        self.reset_infos = [{"is_success": False, "stage": 0} for _ in range(self.num_envs)]

    def reset(self) -> Any:
        observations = self.lanes.reset(list(map(Reset, self._seeds, self._options, strict=True)))
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        self.batch.step(self._actions)
        reward, terminated, truncated, success, stage = self.lanes.outcome()
        infos = [
            {"is_success": won, "stage": reached, "TimeLimit.truncated": timed_out}
            for won, reached, timed_out in zip(
                success.tolist(), stage.tolist(), (truncated > terminated).tolist(), strict=True
            )
        ]
        done = terminated | truncated
        if self.batch.over_count:
            ended = done.nonzero()[0]
            for lane, observation in zip(ended.tolist(), self.lanes.observe_each(ended), strict=True):
                infos[lane]["terminal_observation"] = observation
            self.batch.reset(ended)
        return self.lanes.observe(), reward.astype(np.float32), done, infos

    def get_images(self) -> Sequence[np.ndarray | None]:
        return [self.lanes.renderer.render(lane) for lane in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        return super().render(mode) if self.render_mode == "rgb_array" else self.lanes.renderer.render(0)

    def close(self) -> None:
        self.lanes.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """The settings that all the envs share."""
        if attr_name == "episode_seed":
            return self.batch.agents["seed"][list(self._get_indices(indices))].tolist()
        return [getattr(self.lanes.template, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise DemoGridError("these envs are rows of one batch and have no attributes of their own to set")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        lanes = list(self._get_indices(indices))
        if method_name == "get_state":
            state = self.batch.get_state()
            return [{name: array[lane] for name, array in state.items()} for lane in lanes]
        if method_name == "set_state":
            rows = {name: np.stack([array] * len(lanes)) for name, array in args[0].items()}
            self.batch.set_state(rows, self.batch.lanes[lanes])
            return self.lanes.observe_each(self.batch.lanes[lanes])
        raise DemoGridError(f"these envs are rows of one batch: they offer get_state and set_state, not {method_name}")

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class _ReportsSuccess(Scorekeeper):
    """At an episode's end, under the key that SB3 logs."""

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = super().step(action)
        if terminated or truncated:
            info = {**info, "is_success": self.score().success == 1}
        return observation, reward, terminated, truncated, info


def make_sb3_vec_env(
    env_id: EnvName,
    n_envs: int = 1,
    seed: int | None = None,
    *,
    monitor: bool = True,
    wrappers: Wrappers | None = None,
    success: Any = None,
    **env_kwargs: Any,
) -> VecEnv:
    """Bare DemoGrid envs as one compiled batch, and any others in a `DummyVecEnv`.

    `monitor` adds the episode statistics that SB3 logs.
    """
    recipe = Recipe.of(env_id, env_kwargs, wrappers, success)
    first = recipe.make()
    envs: VecEnv
    if compiled_form(first) and success is None:
        envs = GridVecEnv(CompiledLanes(first, n_envs))
    else:
        made = [first, *(recipe.make() for _ in range(whole_number("n_envs", n_envs, 1) - 1))]
        made = made if success is None else [_ReportsSuccess(env, recipe.success) for env in made]
        envs = DummyVecEnv([partial(made.__getitem__, at) for at in range(n_envs)])
    if seed is not None:
        envs.seed(seed)
    return VecMonitor(envs) if monitor else envs
