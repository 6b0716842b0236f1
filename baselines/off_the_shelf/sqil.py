"""imitation's SQIL as an agent."""

from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from imitation.algorithms.sqil import SQIL
from imitation.util.util import split_in_half
from stable_baselines3 import SAC
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.agent import Pace, Setup
from gym_demogrid.baselines.off_the_shelf.for_imitation import quiet_logger, transitions_of
from gym_demogrid.baselines.off_the_shelf.sb3 import Dqn, Sb3Agent
from gym_demogrid.wrappers.sb3.fitting import with_scaled_actions


def _half_and_half(buffer: Any, batch_size: int, env: Any = None) -> ReplayBufferSamples:
    """The buffer's own `sample` trips over the empty field that samples have had since SB3 2.7."""
    own, demonstrated = split_in_half(batch_size)
    halves: Any = ReplayBuffer.sample(buffer, own, env), buffer.expert_buffer.sample(demonstrated, env)
    return ReplayBufferSamples(*(torch.cat(pair) for pair in zip(*halves, strict=True) if pair[0] is not None))


class _OnAnyAlgorithm(Sb3Agent):
    takes_dicts = False
    needs_demos = only_clones = True
    usual_steps = 20_000

    def build(self, given: dict[str, Any]) -> Any:
        if not self.setup.demos:
            return super().build(given)
        # Its buffer would take Box actions as they are, beside the agent's scaled ones.
        demonstrated = transitions_of(with_scaled_actions(self.forms.of_demos(self.setup.demos)))
        own = {"venv": given.pop("env"), "policy": given.pop("policy"), "rl_kwargs": given}
        model: Any = SQIL(
            demonstrations=demonstrated, rl_algo_class=self.algorithm, custom_logger=quiet_logger(), **own
        ).rl_algo
        model.replay_buffer.expert_buffer.device = model.device
        model.replay_buffer.sample = partial(_half_and_half, model.replay_buffer)
        return model


class _Discrete(_OnAnyAlgorithm, Dqn):
    pass


class _Continuous(_OnAnyAlgorithm):
    algorithm = SAC


class Sqil(_OnAnyAlgorithm):
    """Replays demonstrations with a reward of 1 and its own steps with 0: in `dqn`, or for Box actions in SAC."""

    pace = Pace(0.1, 2e-3)

    def __new__(cls, setup: Setup, **settings: Any) -> Any:
        return cls._kind(setup)(setup, **settings)

    @staticmethod
    def _kind(setup: Setup) -> type[Sb3Agent]:
        return _Continuous if isinstance(Actions(setup.action_space).space, spaces.Box) else _Discrete

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """They depend on the env, so `check_fits` checks them."""
        return settings

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        cls._kind(setup).check_fits(setup, settings)
