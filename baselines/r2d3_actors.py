"""R2D3's actors: envs side by side, each with its own epsilon, that feed the replay."""

import copy

import numpy as np
import torch

from gym_demogrid.baselines.agent import TrainingLanes
from gym_demogrid.baselines.networks import Network
from gym_demogrid.baselines.q_targets import actor_epsilons, dueling, rescale, unrescale
from gym_demogrid.baselines.r2d3_settings import R2D3Settings
from gym_demogrid.baselines.recurrent import Memory
from gym_demogrid.data.trees import pick_rows
from gym_demogrid.wrappers.replay import Replay


class Actors:
    def __init__(
        self, lanes: TrainingLanes, learner: Network, replay: Replay, settings: R2D3Settings, seed: int
    ) -> None:
        self.lanes, self.learner, self.replay, self.gamma = lanes, learner, replay, settings.gamma
        observations = lanes.reset()
        Memory(learner, settings.actors).see(observations)  # Its first frames set the background that all copies share.
        self.network = copy.deepcopy(learner)
        self.epsilons = actor_epsilons(settings.actors, settings.epsilon, settings.epsilon_spread)
        self.rng = np.random.default_rng([seed, 3])
        self.memory = Memory(self.network, settings.actors)
        self.ended = np.zeros(settings.actors, bool)
        replay.begin(observations)
        self.state_before = self.memory.state
        self.q = dueling(self.memory.see(observations))

    def refresh(self) -> None:
        self.network.load_state_dict(self.learner.state_dict())

    def step(self) -> None:
        q, memory, restarted = self.q.cpu().numpy(), self.memory, self.ended
        count, action_count = q.shape
        explores = self.rng.random(count) < self.epsilons
        actions = np.where(explores, self.rng.integers(action_count, size=count), q.argmax(axis=1))
        observations, rewards, terminated, truncated = self.lanes.step(actions)
        memory.note(actions, rewards, restarted)
        states, self.state_before = self.state_before.cpu().numpy(), memory.state
        self.q = dueling(memory.see(observations))
        # One-step errors are a cheap first priority: dull sequences then wait behind surprising ones.
        later = unrescale(self.q.amax(dim=1).cpu()) * torch.from_numpy(~terminated)
        errors = rescale(torch.from_numpy(rewards) + self.gamma * later).numpy() - q[np.arange(count), actions]
        live = np.flatnonzero(~restarted)
        if len(live):
            self.replay.add(
                actions[live],
                rewards[live],
                pick_rows(observations, live),
                terminated[live],
                truncated[live],
                live,
                states[live],
                errors[live],
            )
        if len(live) < count:
            fresh = np.flatnonzero(restarted)
            self.replay.begin(pick_rows(observations, fresh), fresh)
        self.ended = terminated | truncated
