"""imitation's GAIL as an agent."""

from functools import partial
from typing import Any

import torch
from imitation.algorithms.adversarial.gail import GAIL
from imitation.rewards.reward_nets import BasicRewardNet, RewardNet
from imitation.util.networks import RunningNorm, build_mlp, training
from stable_baselines3 import PPO
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import NatureCNN
from torch import Tensor

from gym_demogrid.baselines.agent import Pace, TrainingEnv
from gym_demogrid.baselines.nets.inputs import is_image
from gym_demogrid.baselines.off_the_shelf.for_imitation import quiet_logger, transitions_of
from gym_demogrid.baselines.off_the_shelf.sb3 import Sb3Agent
from gym_demogrid.errors import whole_number


class _OnImages(RewardNet):
    """imitation's own convolutional one takes only Discrete actions."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        super().__init__(observation_space, action_space)
        self.reader = NatureCNN(observation_space, 64)
        self.judge = build_mlp(
            64 + get_flattened_obs_dim(action_space), (32, 32), squeeze_output=True, normalize_input_layer=RunningNorm
        )

    def forward(self, state: Tensor, action: Tensor, next_state: Tensor, done: Tensor) -> Tensor:
        return self.judge(torch.cat([self.reader(state), action.flatten(1)], dim=1))


class Gail(Sb3Agent):
    """PPO on the rewards of a discriminator. It never reads the env's."""

    algorithm, takes_dicts = PPO, False
    extras = {"demo_batch_size": 1024, "n_disc_updates_per_round": 4}
    needs_demos = only_clones = True
    usual_steps, pace = 100_000, Pace(0.5, 7e-4)

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        checked = super().check_settings(settings)
        return checked | {name: whole_number(name, checked[name], 1) for name in cls.extras}

    def learn(self, env: TrainingEnv, steps: int) -> None:
        assert self.setup.demos is not None
        self.prepare(env, steps)
        model, demonstrated = self.model, transitions_of(self.forms.of_demos(self.setup.demos))
        judge = (
            _OnImages
            if is_image(model.observation_space)
            else partial(BasicRewardNet, normalize_input_layer=RunningNorm)
        )
        trainer = GAIL(
            demonstrations=demonstrated,
            demo_batch_size=min(self.settings["demo_batch_size"], len(demonstrated)),
            venv=model.env,
            gen_algo=model,
            reward_net=judge(model.observation_space, model.action_space),
            custom_logger=quiet_logger(),
            allow_variable_horizon=True,
        )
        # Only AIRL uses this, and MultiBinary actions break it.
        trainer._get_log_policy_act_prob = lambda *_: None  # type: ignore[method-assign]
        while model.num_timesteps < steps:  # As in its own `train`, which always draws a progress bar.
            trainer.train_gen()
            with training(trainer.reward_train):
                for _ in range(self.settings["n_disc_updates_per_round"]):
                    trainer.train_disc()
