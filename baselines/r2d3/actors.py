"""R2D3's actors: envs side by side, each with its own epsilon, that feed the replay."""

import copy
from typing import Any

import numpy as np
import torch

from gym_demogrid.baselines.agent import TrainingLanes
from gym_demogrid.baselines.nets.network import Network
from gym_demogrid.baselines.nets.recurrent import Memory
from gym_demogrid.baselines.r2d3.settings import R2D3Settings
from gym_demogrid.baselines.r2d3.targets import actor_epsilons, dueling, rescale, unrescale
from gym_demogrid.data.trees import pick_rows
from gym_demogrid.seeding import Stream


class Actors:
    checkpointed = ("lanes", "network", "rng", "memory", "ended", "state_before", "q")

    def __init__(
        self,
        lanes: TrainingLanes,
        observations: Any,
        learner: Network,
        replay: Any,
        settings: R2D3Settings,
        seed: int,
        share: range,
    ) -> None:
        """`lanes` are the `share` of the replay's lanes that this process plays, just reset to `observations`."""
        self.lanes, self.learner, self.replay, self.gamma = lanes, learner, replay, settings.gamma
        self.places = np.array(share)
        self.network = copy.deepcopy(learner)
        self.epsilons = actor_epsilons(settings.actors, settings.epsilon, settings.epsilon_spread)[self.places]
        self.rng = Stream.EXPLORATION.of(seed)
        self.memory = Memory(self.network, len(share))
        self.ended = np.zeros(len(share), bool)
        replay.begin(observations, self.places)
        self.state_before = self.memory.state
        self.q = dueling(self.memory.see(observations))

    def refresh(self) -> None:
        self.network.load_state_dict(self.learner.state_dict())

    def step(self) -> None:
        q, memory, restarted = self.q.cpu().numpy(), self.memory, self.ended
        count, action_count = q.shape
        explores = self.rng.random(count) < self.epsilons
        actions = np.where(explores, self.rng.integers(action_count, size=count), q.argmax(axis=1))
        observations, rewards, terminated, truncated = self.lanes.step(self.network.actions.form.to_env(actions))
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
                self.places[live],
                states[live],
                errors[live],
            )
        if len(live) < count:
            fresh = np.flatnonzero(restarted)
            self.replay.begin(pick_rows(observations, fresh), self.places[fresh])
        self.ended = terminated | truncated
