"""Demo mixing for any training loop."""

from typing import Any

import gymnasium as gym

from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.data.trees import snapshot, stack
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.fitting import fit_to_env
from gym_demogrid.recipes.layers import OutsideSpec
from gym_demogrid.wrappers.replay import Batch, DemoRatio, Priorities, Replay, SequenceBatch, Sequences


class DemoMixingReplay(OutsideSpec):
    """Remembers what the agent does, and samples batches that mix it with demonstrations.

    See `Replay`, which is `self.replay`, for the arguments. Demonstrations from another env need `transfer`.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        demos: Demos | FilePath | None,
        demo_ratio: DemoRatio = 0.25,
        seed: int | None = None,
        *,
        capacity: int = 100_000,
        priorities: Priorities | None = None,
        sequences: Sequences | None = None,
        transfer: bool = False,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise DemoGridError(
                f"expected one Gymnasium env, not {type(env).__name__}; for many, use Replay(lanes=...)"
            )
        super().__init__(env)
        demos = None if demos is None else fit_to_env(as_demos(demos), env, transfer)
        self.replay = Replay(
            env.observation_space, env.action_space, demos, demo_ratio, capacity, 1, priorities, sequences, seed
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.replay.begin(stack(self.observation_space, [observation]))
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        actions = stack(self.action_space, [snapshot(action)])
        observation, reward, terminated, truncated, _ = result = self.env.step(action)
        observations = stack(self.observation_space, [observation])
        self.replay.add(actions, [reward], observations, [terminated], [truncated])
        return result

    def sample(self, batch_size: int, n_steps: int = 1, gamma: float = 0.99) -> Batch:
        return self.replay.sample(batch_size, n_steps, gamma)

    def sample_sequences(self, batch_size: int) -> SequenceBatch:
        return self.replay.sample_sequences(batch_size)

    def update_priorities(self, keys: Any, errors: Any, mask: Any = None) -> None:
        self.replay.update_priorities(keys, errors, mask)
