"""The Gymnasium env that every world shares."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from gym_demogrid.engine import kernels
from gym_demogrid.engine.batch import GridBatch
from gym_demogrid.engine.jit import specialize
from gym_demogrid.engine.world import World
from gym_demogrid.errors import one_of
from gym_demogrid.observations import make_observer
from gym_demogrid.rendering.renderer import Renderer


class GridEnv(gym.Env[Any, Any], ABC):
    """One env of a `World`. A subclass chooses the world and supplies its demonstrator."""

    metadata = {
        # Gymnasium's checker opens every listed mode, and the window needs the `play` extra.
        "render_modes": ["ansi", "rgb_array", *(["human"] if find_spec("pygame") else [])],
        "render_fps": 8,
    }

    # What the runner records when it is given no demonstrations.
    usual_demo_count = 20
    usual_error_rate = 0.2

    # Stored with demonstrations in place of arguments that point outside the file.
    portable_kwargs: Mapping[str, Any] = {}
    # Where the runner evaluates, if not from the env's own starts.
    evaluation_starts: tuple[tuple[int, int], ...] = ()
    _runs_on_the_engine = True  # It does not hold for a subclass that overrides `step` or `reset`.

    def __init__(self, world: World, obs_mode: str, render_mode: str | None) -> None:
        self.world = world
        self.obs_mode = obs_mode
        self.render_mode = render_mode and one_of("render_mode", render_mode, ("ansi", "rgb_array", "human"))
        self.observer = make_observer(world, obs_mode)
        self.observation_space = self.observer.space
        self.action_space = gym.spaces.Discrete(world.action_count)
        self.batch = GridBatch(world, 1, self.observer.view_length)
        self.renderer = Renderer(self.batch, render_mode, self.metadata["render_fps"])
        self._legal_actions = 0  # None are legal until an episode runs, so `step` needs only one test.

    @abstractmethod
    def expert(self) -> Any:
        """A new error-free policy with `reset()`, `choose(observation)` and `took(action)`."""

    @property
    def max_steps(self) -> int:
        return self.world.max_steps

    @property
    def episode_seed(self) -> int:
        """The seed that reproduces the current episode, also when `reset` was given none."""
        return self.batch.agents["seed"].item()

    @cached_property
    def _advance(self) -> Callable[[int], tuple[float, bool, bool, bool, int]]:
        arrays = self.batch.agents, self.batch.grids, self.world.rules, self.batch.views
        return partial(specialize(kernels.step_first, *arrays, 0), *arrays)

    @cached_property
    def current_observation(self) -> Callable[[], Any]:
        """Call it for the present observation."""
        return self.observer.reader(self.batch.views, self.batch.agents)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_advance", "current_observation")}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.batch.reset(self.batch.lanes, None if seed is None else [seed], options)
        if seed is not None:
            super().reset(seed=int(seed))
        self._legal_actions = self.world.action_count
        return self._show(), {"is_success": False, "stage": 0}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        try:
            move = operator.index(action)
        except TypeError:
            raise self.batch.invalid_action(action) from None
        if not 0 <= move < self._legal_actions:
            if self._legal_actions:
                raise self.batch.invalid_action(action)
            raise ResetNeeded("no episode is running: call reset() before step()")
        reward, terminated, truncated, success, stage = self._advance(move)
        if success and self.world.has_rooms:
            self.batch.lead_on()
            *_, stage, _, reward, terminated, truncated, success = self.batch.agents[0].item()
        if terminated or truncated:
            self._legal_actions = 0
        if self.render_mode == "human":
            self.render()
        return self.current_observation(), reward, terminated, truncated, {"is_success": success, "stage": stage}

    def get_state(self) -> dict[str, np.ndarray]:
        """A snapshot as plain arrays, random state and step count included."""
        return {name: array[0] for name, array in self.batch.get_state().items()}

    def set_state(self, state: Mapping[str, Any]) -> Any:
        """Go back to a snapshot from `get_state`. Returns the observation there."""
        if isinstance(state, Mapping):
            state = {name: np.asarray(array)[np.newaxis] for name, array in state.items()}
        self.batch.set_state(state, self.batch.lanes)
        self._legal_actions = 0 if self.batch.over()[0] else self.world.action_count
        return self._show()

    def _show(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self.current_observation()

    def render(self) -> Any:
        return self.renderer.render(0)

    def close(self) -> None:
        self.renderer.close()
