"""imitation's own behavioural cloning as an agent."""

import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from imitation.algorithms.bc import BC
from imitation.data.types import maybe_wrap_in_dictobs
from imitation.util.logger import HierarchicalLogger
from stable_baselines3.common import policies
from stable_baselines3.common.logger import Logger

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.cloning.sweep import Cloning
from gym_demogrid.baselines.nets.inputs import Inputs, is_image
from gym_demogrid.data.trees import pick


class _Batches:
    """Drawn with replacement, so even one short episode fills a batch. imitation's loader would refuse it."""

    def __init__(self, observations: Any, actions: np.ndarray, size: int, count: int, seed: int) -> None:
        self.observations, self.actions, self.size, self.count, self.seed = (observations, actions, size, count, seed)

    def __iter__(self) -> Iterator[Any]:
        rng = np.random.default_rng(self.seed)
        for _ in range(self.count):
            rows = rng.integers(len(self.actions), size=self.size)
            yield {"obs": maybe_wrap_in_dictobs(pick(self.observations, rows)), "acts": self.actions[rows]}


class BehaviourCloning(Cloning):
    """imitation's BC, on a feed-forward policy."""

    network: policies.ActorCriticPolicy

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        torch.manual_seed(setup.seed)  # BC's `rng` does not reach the weights.
        self.inputs = Inputs(setup.observation_space)
        space = self.inputs.space
        policy_class: Any = policies.ActorCriticCnnPolicy if is_image(space) else policies.ActorCriticPolicy
        if isinstance(space, gym.spaces.Dict):
            policy_class = policies.MultiInputActorCriticPolicy
        layers = {"pi": [self.settings.hidden_size] * 2, "vf": []}
        self.network = policy_class(space, setup.action_space, lambda _: 0.0, net_arch=layers).to(self.settings.device)

    def fit(self, learning_rate: float) -> None:
        assert self.setup.demos is not None
        settings, steps = self.settings, self.setup.demos.transitions()
        batches = _Batches(
            self.inputs(steps.observations), steps.actions, settings.batch_size, settings.updates, self.setup.seed
        )
        self.network.set_training_mode(True)
        trainer = BC(
            observation_space=self.inputs.space,
            action_space=self.setup.action_space,
            rng=np.random.default_rng(self.setup.seed),
            policy=self.network,
            demonstrations=batches,
            batch_size=settings.batch_size,
            optimizer_kwargs={"lr": learning_rate, "fused": True},
            device=settings.device,
            custom_logger=HierarchicalLogger(Logger(None, []), []),  # The default prints, and makes a folder.
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Converting a tensor with requires_grad")  # From imitation's logging.
            warnings.filterwarnings("ignore", "trying to unwrap object")  # It unwraps Dict observations twice.
            trainer.train(n_epochs=1, progress_bar=False)

    def act(self, observation: Any) -> Any:
        return self.network.predict(self.inputs(observation), deterministic=self.greedy)[0][()]
