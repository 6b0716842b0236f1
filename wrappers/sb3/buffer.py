"""Demo mixing as an SB3 replay buffer."""

import warnings
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import map_leaves, map_space, pick
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import FilePath
from gym_demogrid.wrappers.replay import Batch, DemoRatio, Priorities, Replay
from gym_demogrid.wrappers.sb3.fitting import for_model, model_being_built, step_count_of, with_scaled_actions

USUAL_DEMO_RATIO = 0.25
_HAS_DISCOUNTS = "discounts" in ReplayBufferSamples._fields


def _check_image_order(space: Any, observations: Any) -> None:
    if len(space.shape) == 3 and np.shape(observations)[-3:] != space.shape:
        raise DemoGridError(
            "SB3 cannot replay images that it transposes outside VecNormalize. "
            "Wrap the envs in this order: VecNormalize(VecTransposeImage(envs))"
        )


def _as_bytes(observations: Any) -> Any:
    return map_leaves(lambda leaf: np.asarray(leaf).tobytes(), observations)


class DemoReplayBuffer(ReplayBuffer):
    """Pass it as `replay_buffer_class`, with the arguments below in `replay_buffer_kwargs`.

    Args:
        demos: A `Demos`, the path of a demonstration file, or "minari:DATASET_ID".
        demo_ratio: The probability that a batch element is a demonstration, or a function from the number
            of steps taken to that probability.
        n_steps: For n-step returns, on SB3 2.7 and later.
        gamma: Their discount, in a buffer that no model has made. Otherwise it is the model's.
        priorities: Used by `PrioritizedDQN`, which keeps them up to date.
        seed: By default it follows the model's seed.
        transfer: Take demonstrations from another env.
    """

    _step_count = [0]  # For a buffer that was pickled without one.

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        device: torch.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        *,
        demos: Demos | FilePath | None = None,
        demo_ratio: DemoRatio = USUAL_DEMO_RATIO,
        n_steps: int = 1,
        gamma: float | None = None,
        priorities: Priorities | None = None,
        seed: int | None = None,
        transfer: bool = False,
    ) -> None:
        if optimize_memory_usage:
            raise DemoGridError(
                "leave optimize_memory_usage off: DemoReplayBuffer already stores each observation once"
            )
        if n_steps > 1 and not _HAS_DISCOUNTS:
            raise DemoGridError("this version of SB3 cannot discount n-step returns; use PrioritizedDQN(n_steps=...)")
        # SB3 checks for this class, but its arrays would store every observation twice, so they are skipped.
        super(ReplayBuffer, self).__init__(buffer_size, observation_space, action_space, device, n_envs)
        self.optimize_memory_usage, self.handle_timeout_termination = False, handle_timeout_termination
        model = model_being_built()
        self.gamma = model.gamma if model else 0.99 if gamma is None else gamma
        if n_steps > 1 and gamma not in (None, self.gamma):
            warnings.warn(f"n-step returns take the model's gamma, {self.gamma}, and not {gamma}", stacklevel=2)
        self.demo_ratio, self.n_steps, self.priorities = demo_ratio, n_steps, priorities
        self._step_count = step_count_of(model)
        self._seed = int(np.random.randint(2**31)) if seed is None else seed
        self._missing: FileNotFoundError | None = None
        try:
            self.demos = (
                None
                if demos is None
                else with_scaled_actions(for_model(demos, observation_space, action_space, model, transfer))
            )
        except FileNotFoundError as error:  # A saved model must still load, to predict. Training will say so.
            self._missing = error
        else:
            self.reset()

    @property
    def replay(self) -> Replay:
        if self._missing is not None:
            raise FileNotFoundError(f"cannot train without the demonstrations: {self._missing}")
        return self._replay

    def reset(self) -> None:
        """Forget the agent's steps. The demonstrations stay."""
        capacity = max(self.buffer_size, self.n_envs) + self.n_envs  # Each env's newest observation has no step yet.
        self._replay = Replay(
            self.observation_space if self.demos is None else self.demos.observation_space,
            self.action_space,
            self.demos,
            self.demo_ratio,
            capacity,
            self.n_envs,
            self.priorities,
            seed=self._seed,
        )
        self._replay.steps = self._step_count[0]
        self._expected: Any = None

    def size(self) -> int:
        return len(self.replay) // self.n_envs

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict[str, Any]]) -> None:
        replay, done = self.replay, np.asarray(done, bool).ravel()
        # SB3 does not announce a reset, so a step continues an episode only if it starts where the last ended.
        if _as_bytes(obs) != self._expected:
            self._begin_episodes(obs)
        terminated, self._expected = done, _as_bytes(next_obs)
        if np.count_nonzero(done):
            timed_out = [self.handle_timeout_termination and info.get("TimeLimit.truncated", False) for info in infos]
            terminated, self._expected = done > timed_out, None
        replay.add(action, np.asarray(reward).ravel(), next_obs, terminated, done)
        self._step_count[0] = replay.steps

    def _begin_episodes(self, obs: Any) -> None:
        map_leaves(_check_image_order, map_space(lambda leaf: leaf, self.observation_space), obs)
        starting = ~self.replay.running

        def note_changes(latest: np.ndarray, given: Any) -> None:
            differs = latest.reshape(self.n_envs, -1) != np.asarray(given, latest.dtype).reshape(self.n_envs, -1)
            starting[differs.any(axis=1)] = True

        map_leaves(note_changes, self.replay.latest_observations(), obs)
        self.replay.begin(pick(map_leaves(np.atleast_1d, obs), starting), starting)

    def sample_batch(
        self, batch_size: int, env: VecNormalize | None, n_steps: int, gamma: float, demo_ratio: float | None = None
    ) -> Batch:
        """A `Batch` whose observations are tensors in SB3's shapes, scaled as `env` scales them."""
        scale = env.normalize_reward if env is not None else None
        batch = self.replay.sample(batch_size, n_steps, gamma, demo_ratio=demo_ratio, scale_rewards=scale)

        def tensors(observations: Any) -> Any:
            return map_leaves(self._column, self._normalize_obs(observations, env))

        return batch._replace(
            observations=tensors(batch.observations), next_observations=tensors(batch.next_observations)
        )

    def _column(self, array: np.ndarray) -> torch.Tensor:
        array = array.astype(np.float32) if array.dtype == np.float64 else array  # Apple's GPUs have no float64.
        return torch.from_numpy(array[:, np.newaxis] if array.ndim == 1 else array).to(self.device)

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        batch = self.sample_batch(batch_size, env, self.n_steps, self.gamma)
        actions = batch.actions.reshape(batch_size, -1)
        samples: Any = DictReplayBufferSamples if isinstance(batch.observations, dict) else ReplayBufferSamples
        fields = [
            batch.observations,
            self._column(actions),
            batch.next_observations,
            self._column(batch.terminated.astype(np.float32)),
            self._column(batch.rewards),
        ]
        if self.n_steps > 1:
            fields.append(self._column(batch.discounts))
        return samples(*fields)
