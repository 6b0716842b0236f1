"""Running a `Network` on envs and on replayed sequences."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gym_demogrid.baselines.agent import Agent, BatchPolicy, Setup
from gym_demogrid.baselines.nets.actions import ActionDistribution, Gaussian, distribution_for
from gym_demogrid.baselines.nets.inputs import Inputs
from gym_demogrid.baselines.nets.network import Network, Percepts
from gym_demogrid.baselines.nets.weights import load_weights, weights_of
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import map_leaves, pick, stack
from gym_demogrid.wrappers.replay import SequenceBatch


def _none_where(mask: np.ndarray, actions: np.ndarray, network: Network) -> np.ndarray:
    return np.where(mask.reshape(-1, *[1] * (actions.ndim - 1)), network.actions.none(len(mask)), actions)


class Memory:
    """The recurrent state of envs side by side, advanced one step at a time."""

    checkpointed = ("state", "recolourer", "actions", "rewards")

    def __init__(self, network: Network, count: int, recolouring: Any = None) -> None:
        """With the env's symmetries as `recolouring`, the network sees colours named in order of first sight."""
        self.network, self.state = network, network.zero_state(count)
        self.recolourer = None if recolouring is None else recolouring.recolourer(count)
        self.actions, self.rewards = network.actions.none(count), np.zeros(count, np.float32)

    def note(self, actions: np.ndarray, rewards: Any, restarted: np.ndarray | None = None) -> None:
        """Record what was done and earned. Envs that have `restarted` forget everything instead."""
        self.actions, self.rewards = actions, np.zeros(len(actions), np.float32) + rewards
        if restarted is not None and restarted.any():
            self.actions, self.rewards = _none_where(restarted, actions, self.network), self.rewards * ~restarted
            self.state = self.state * self.network.tensor(~restarted)[:, None]
            if self.recolourer is not None:
                self.recolourer.forget(restarted)

    def percepts_of(self, observations: Any) -> Percepts:
        if self.recolourer is not None:
            observations = self.recolourer(observations)
        now = map_leaves(lambda leaf: [leaf] if isinstance(leaf, list) else leaf[np.newaxis], observations)
        return self.network.percepts(now, self.actions[np.newaxis], self.rewards[np.newaxis])

    @torch.no_grad()
    def see(self, observations: Any) -> Tensor:
        self.percepts = self.percepts_of(observations)
        outputs, self.state = self.network(self.percepts, self.state)
        return outputs[0]


class RecurrentAgent(Agent):
    """Acting for an agent built on a `Network`."""

    network: Network
    _memory: Memory | None = None
    _reward = 0.0

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        Inputs(setup.observation_space)
        distribution_for(setup)

    def make_network(self, actions: ActionDistribution, outputs: int, **options: Any) -> Network:
        setup, s = self.setup, self.settings
        space = setup.observation_space if self.recolouring is None else self.recolouring.recolourer(1).space
        options |= {"cell_memory": s.cell_memory, "layout": setup.cell_layout}
        inputs = Inputs(space, setup.first_format, channels_last=True)
        return Network(inputs, actions, outputs, s.hidden_size, **options).to(s.device)

    @property
    def samples(self) -> bool:
        """Whether it draws its actions, or takes the best."""
        return False

    def scores(self, outputs: Tensor) -> Tensor:
        """Those of the network's outputs that rank the actions."""
        return outputs

    def choose(self, outputs: Tensor) -> Tensor:
        actions = self.network.actions
        return actions.within_bounds((actions.sample if self.samples else actions.mode)(self.scores(outputs)))

    def fit_scales(self, typical: Sequence[Episode]) -> None:
        """Of measurements and continuous actions. A saved policy that trains on keeps its own."""
        network, actions = self.network, self.network.actions
        if self.is_continued:
            return
        for name, standardizer in network.standardizers.items():
            measured = [network.inputs.named(episode.observations)[name] for episode in typical]
            standardizer.fit(network.tensor(np.concatenate(measured)))
        if isinstance(actions, Gaussian):
            actions.fit(network.tensor(np.concatenate([actions.form.from_env(each.actions) for each in typical])))

    def _respond(self, memory: Memory, observations: Any, rewards: Any) -> Any:
        memory.note(memory.actions, rewards)
        memory.actions = self.choose(memory.see(observations)).cpu().numpy()
        return self.network.actions.form.to_env(memory.actions)

    def batch_policy(self, count: int) -> BatchPolicy:
        return partial(self._respond, Memory(self.network, count, self.recolouring))

    def reset(self) -> None:
        self._memory, self._reward = None, 0.0

    def rewarded(self, reward: float) -> None:
        """The reward for the last action, which the network reads with the next observation."""
        self._reward = reward

    def act(self, observation: Any) -> Any:
        self._memory = self._memory or Memory(self.network, 1, self.recolouring)
        reward, self._reward = self._reward, 0.0
        action = pick(self._respond(self._memory, stack(self.setup.observation_space, [observation]), reward), 0)
        return action.item() if isinstance(action, np.generic) else action

    def took(self, action: Any) -> None:
        if self._memory is not None:
            self._memory.actions = self.network.actions.form.from_env(stack(self.setup.action_space, [action]))

    def get_weights(self) -> dict[str, Any]:
        return weights_of(self.network)

    def set_weights(self, weights: dict[str, Any]) -> None:
        load_weights(self.network, weights)


def sequence_percepts(network: Network, batch: SequenceBatch) -> Percepts:
    """One percept for each observation, the last included."""
    first_action = _none_where(batch.is_first, batch.previous_actions, network)
    return network.percepts(
        batch.observations,
        np.concatenate([first_action[np.newaxis], batch.actions]),
        np.vstack([batch.previous_rewards, batch.rewards]),
    )


def unroll(network: Network, percepts: Percepts, batch: SequenceBatch, burn_in: int, stored_states: bool) -> Tensor:
    """The outputs along replayed sequences. No gradient reaches the burn-in, unless it starts an episode."""
    state = network.tensor(batch.states) if stored_states else network.zero_state(len(batch.keys))
    if not burn_in:
        return network(percepts, state)[0]
    early, state = network(percepts.part(slice(burn_in)), state)
    state = torch.where(network.tensor(batch.is_first)[:, None], state, state.detach())
    return torch.cat([early, network(percepts.part(slice(burn_in, None)), state)[0]])
