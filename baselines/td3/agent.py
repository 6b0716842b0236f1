"""TD3 from a clone. The clone goes on proposing actions, and the critics choose, as in Hu et al. (2023)."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.agent import Agent, BatchPolicy, Pace, Setup, TrainingEnv
from gym_demogrid.baselines.cloning.batches import worth_cloning
from gym_demogrid.baselines.nets.fitting import largest_value, typical_episodes
from gym_demogrid.baselines.nets.inputs import Inputs, is_image
from gym_demogrid.baselines.nets.weights import RandomState, load_weights, weights_of
from gym_demogrid.baselines.td3.experience import Experience
from gym_demogrid.baselines.td3.learner import Learner, clone
from gym_demogrid.baselines.td3.networks import Networks
from gym_demogrid.baselines.td3.settings import TD3Settings
from gym_demogrid.data.episode import Episode
from gym_demogrid.errors import DemoGridError

HORIZONS = 20, 100


class DemoTD3(Agent):
    """Off-policy learning of continuous actions, from a few demonstrations and sparse or dense rewards."""

    Settings = TD3Settings  # type: ignore[assignment]
    needs_rewards = True
    usual_steps, pace = 100_000, Pace(1, 8e-4)
    advice = {"stuck": "Try more noise, or a larger budget."}
    checkpointed = ("updates",)
    updates: int = 0

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        actions = Actions(setup.action_space)
        if not (isinstance(actions.space, spaces.Box) and actions.is_bounded):
            raise DemoGridError(f"it needs continuous actions with bounds; the env has {actions.given}. Try demo-ppo")
        if any(is_image(part.space) for part in Inputs(setup.observation_space).parts.values()):
            raise DemoGridError("it reads no images. Try demo-ppo or sb3:SAC+demos")

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.check_fits(setup, settings)
        torch.manual_seed(setup.seed)
        self.inputs, self.form = Inputs(setup.observation_space), Actions(setup.action_space)
        low, high = torch.tensor(self.form.space.low), torch.tensor(self.form.space.high)
        self.network = Networks(spaces.flatdim(self.inputs.space), low, high, self.settings.hidden_size)

    def learn(self, env: TrainingEnv, steps: int) -> None:
        s, network = self.settings, self.network
        learner, experience = self.prepare(env, steps)
        parts, ended = (self, learner, experience, RandomState(torch.device("cpu"))), True
        while experience.own.steps < steps:
            if env.checkpoint(*parts, can_restart=True) or ended:
                learner.refresh()
                state = self._states(env.reset()[0])
                experience.begin(state.numpy())
            action = (learner.online.choose(state) + s.noise * torch.randn(network.sizes[1])).clamp(-1, 1)
            observation, reward, terminated, truncated, _ = env.step(self._for_env(network.scaled(action)[0]))
            state, ended = self._states(observation), terminated or truncated
            experience.add(action.numpy(), float(reward), state.numpy(), terminated, truncated)
            learner.note(float(reward), terminated)
            while self.updates < experience.own.steps * s.updates_per_step:
                learner.update(experience.sample(learner.gamma), min(1, 3 * (1 - env.progress)))
                self.updates += 1

    def prepare(self, env: TrainingEnv, steps: int) -> tuple[Learner, Experience]:
        """Fit the scales, clone, and fill the replay with the demonstrations."""
        s, setup, network = self.settings, self.setup, self.network
        demos = setup.demos if s.demo_ratio else None
        typical = typical_episodes(demos, setup, env, steps)
        horizon = float(np.clip(np.median(list(map(len, typical))), *HORIZONS))
        gamma = 1 - 1 / horizon if s.gamma is None else s.gamma
        self.chosen, leash = {"gamma": gamma}, 0.0
        if not self.is_continued:
            network.standardizer.fit(torch.cat([self._vectors(episode.observations) for episode in typical]))
            network.value_unit.fill_(largest_value(typical, gamma) or 1.0)
        if demos and not self.is_continued:
            cloned, leash = worth_cloning(demos).taught(), s.leash
            seen = [network.standardizer(self._vectors(episode.observations)[: len(episode)]) for episode in cloned]
            clone(network, seen, torch.cat(list(map(self._actions, cloned))), s)
        learner, replayed = Learner(network, s, gamma, leash), []
        for episode in demos.with_next_observations() if demos else ():
            states, actions = self._states(episode.observations), self._actions(episode)
            replayed.append(episode.changed(observations=states.numpy(), actions=actions.numpy()))
            for at, reward in enumerate(episode.rewards.tolist(), 1):
                learner.note(reward, episode.terminated and at == len(episode))
        return learner, Experience(network.sizes, replayed, setup.source, steps, s, setup.seed)

    def _vectors(self, observations: Any) -> Tensor:
        """`[batch, size]`, of one observation or a stack."""
        return torch.tensor(self.inputs.as_vector(self.inputs.named(observations))).view(-1, self.network.sizes[0])

    def _states(self, observations: Any) -> Tensor:
        return self.network.states(self._vectors(observations))

    def _actions(self, episode: Episode) -> Tensor:
        return self.network.unscaled(torch.tensor(self.form.from_env(episode.actions), dtype=torch.float32))

    def _for_env(self, actions: Tensor) -> Any:
        return self.form.to_env(actions.numpy())

    def act(self, observation: Any) -> Any:
        return self._for_env(self.network(self._vectors(observation))[0])

    def batch_policy(self, count: int) -> BatchPolicy:
        return lambda observations, rewards: self._for_env(self.network(self._vectors(observations)))

    def get_weights(self) -> dict[str, Any]:
        return weights_of(self.network)

    def set_weights(self, weights: dict[str, Any]) -> None:
        load_weights(self.network, weights)
