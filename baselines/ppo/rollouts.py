"""On-policy experience from envs side by side."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gym_demogrid.baselines.agent import TrainingLanes
from gym_demogrid.baselines.nets.network import Percepts
from gym_demogrid.baselines.nets.recurrent import Memory
from gym_demogrid.baselines.ppo.successes import OwnSuccesses


class Rollout(NamedTuple):
    """`[time, lanes]`. A step where `percepts.ends` is set is an env's reset, and does not count."""

    percepts: Percepts
    first_state: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor

    def of_lanes(self, lanes: slice) -> Rollout:
        percepts = self.percepts.part((slice(None), lanes))
        return Rollout(percepts, self.first_state[lanes], *(part[:, lanes] for part in self[2:]))


def advantages_of(
    rewards: np.ndarray, values: np.ndarray, terminated: np.ndarray, resets: np.ndarray, gamma: float, smoothing: float
) -> np.ndarray:
    """Generalized advantage estimation. `values` has one more row; a time-out bootstraps from it."""
    errors = rewards + gamma * values[1:] * ~terminated - values[:-1]
    advantages, later = np.zeros_like(errors), 0.0
    for step in reversed(range(len(errors))):
        later = advantages[step] = (errors[step] + gamma * smoothing * later) * ~resets[step]
    return advantages


class Collector:
    """The network's outputs are its policy's, and then a value."""

    checkpointed = ("lanes", "memory", "observations", "ended", "reward_scale", "steps", "successes")

    def __init__(
        self, lanes: TrainingLanes, memory: Memory, reward_scale: float, summed: int, successes: OwnSuccesses | None
    ) -> None:
        """Values stay near 1 in units of the largest reward so far, times how many such a return has `summed`."""
        self.lanes, self.network, self.memory = lanes, memory.network, memory
        self.reward_scale, self.summed, self.steps = reward_scale, summed, 0
        self.successes = successes
        self.restart()
        self.network.fit_backgrounds(memory.percepts_of(self.observations))

    def restart(self) -> None:
        self.observations, self.ended = self.lanes.reset(), np.zeros(len(self.memory.actions), bool)
        self.memory.note(self.memory.actions, 0.0, restarted=~self.ended)
        if self.successes is not None:
            self.successes.restart()

    def collect(self, length: int, gamma: float, smoothing: float) -> Rollout:
        memory, first_state, distribution = self.memory, self.memory.state, self.network.actions
        rows: list[tuple[Any, ...]] = []
        for _ in range(length):
            outputs = memory.see(self.observations)
            drawn = distribution.sample(outputs[:, :-1])
            actions = distribution.within_bounds(drawn).cpu().numpy()
            seen = self.observations
            self.observations, rewards, terminated, truncated = self.lanes.step(distribution.form.to_env(actions))
            if self.successes is not None:
                self.successes.note(seen, actions, rewards, terminated, self.ended)
            rows.append((memory.percepts, outputs, drawn.cpu().numpy(), rewards, terminated, self.ended))
            memory.note(actions, rewards, restarted=self.ended)
            self.ended = terminated | truncated
        state = memory.state
        last_values = memory.see(self.observations)[None, :, -1]
        memory.state = state  # The next rollout sees these observations again, with newer weights.

        percepts, all_outputs, *columns = zip(*rows, strict=True)
        actions, rewards, terminated, resets = map(np.stack, columns)
        self.steps += int(np.count_nonzero(~resets))
        self.reward_scale = max(self.reward_scale, np.abs(rewards).max())
        outputs, tensor = torch.stack(all_outputs), self.network.tensor
        values = torch.cat([outputs[..., -1], last_values]).cpu().numpy()
        scaled = (rewards / (self.summed * self.reward_scale or 1.0)).astype(np.float32)
        advantages = advantages_of(scaled, values, terminated, resets, gamma, smoothing)
        joined = Percepts(
            {name: torch.cat([step.observations[name] for step in percepts]) for name in percepts[0].observations},
            torch.cat([step.previous_actions for step in percepts]),
            torch.cat([step.previous_rewards for step in percepts]),
            tensor(resets),
        )
        log_probs = distribution.log_prob(distribution.normalized(outputs[..., :-1]), tensor(actions))
        return Rollout(
            joined, first_state, tensor(actions), log_probs, tensor(advantages), tensor(advantages + values[:-1])
        )
