"""Recurrent replay distributed DQN from demonstrations (Paine et al., 2019), and its two ablations."""

import copy
from contextlib import closing
from typing import Any, ClassVar

import numpy as np
import torch

from gym_demogrid.baselines.action_forms import with_plain_actions
from gym_demogrid.baselines.agent import Pace, Setup, TrainingEnv
from gym_demogrid.baselines.nets.actions import Categorical
from gym_demogrid.baselines.nets.fitting import typical_episodes
from gym_demogrid.baselines.nets.images import ResNetShape
from gym_demogrid.baselines.nets.network import Network
from gym_demogrid.baselines.nets.recurrent import Memory, RecurrentAgent, sequence_percepts, unroll
from gym_demogrid.baselines.r2d3.actors import Actors
from gym_demogrid.baselines.r2d3.ray_actors import RayActors
from gym_demogrid.baselines.r2d3.settings import PRESETS, R2D3Settings
from gym_demogrid.baselines.r2d3.targets import double_q_targets, dueling
from gym_demogrid.baselines.settings import make_settings
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import leaves
from gym_demogrid.errors import one_of, require, whole_number
from gym_demogrid.seeding import Stream
from gym_demogrid.wrappers.replay import Priorities, Replay, Sequences

DEMO_STEPS_REFRESHED = 8192  # At each target update, so that the cost does not grow with the demonstrations.
MOST_COPIED_BYTES = 2**28


class R2D3(RecurrentAgent):
    """Recurrent Q-learning that replays demonstrations beside its own experience. It has no imitation loss."""

    Settings = R2D3Settings  # type: ignore[assignment]
    needs_demos = needs_rewards = True
    usual_steps, usual_task_steps, pace = 200_000, 5_000_000, Pace(1, 4e-5)
    advice = {"stuck": "Try a lower demo_ratio."}
    variant: ClassVar[dict[str, Any]] = {}
    checkpointed = ("network", "updates")
    updates: int = 0

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> R2D3Settings:
        preset = PRESETS[one_of("preset", settings.get("preset", "grid"), PRESETS)]
        checked = make_settings(R2D3Settings, {**preset, **cls.variant, **settings})
        Sequences(checked.sequence_length, checked.overlap, checked.burn_in)
        if whole_number("ray_actors", checked.ray_actors, 0, checked.actors):
            require("ray", "ray")
        return checked

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        setup.numbered_actions()
        super().check_fits(setup, settings)

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        torch.manual_seed(setup.seed)
        s, actions = self.settings, Categorical(setup.numbered_actions())
        self.demo_ratio = s.demo_ratio if setup.demos else 0.0
        resnet = ResNetShape(s.resnet_width, s.resnet_blocks)
        self.network = self.make_network(actions, actions.size + 1, recurrent=s.recurrent, resnet=resnet)

    def learn(self, env: TrainingEnv, steps: int) -> None:
        s: R2D3Settings = self.settings
        if self.network.standardizers:
            self.fit_scales(typical_episodes(self.setup.demos if self.demo_ratio else None, self.setup, env, steps))
        replay, seed = self._make_replay(steps), self.setup.seed
        if s.ray_actors:
            with closing(RayActors(env, self.network, replay, s, seed)) as actors:
                self._train(env, steps, replay, actors)
        else:
            lanes = env.lanes(s.actors)
            self.network.fit_backgrounds(Memory(self.network, s.actors).percepts_of(first := lanes.reset()))
            self._train(env, steps, replay, Actors(lanes, first, self.network, replay, s, seed, range(s.actors)))

    def _train(self, env: TrainingEnv, steps: int, replay: Replay, actors: Actors | RayActors) -> None:
        s: R2D3Settings = self.settings
        target = copy.deepcopy(self.network)
        optimizer = torch.optim.Adam(self.network.parameters(), s.learning_rate, eps=s.adam_epsilon, fused=True)
        steps_per_update = s.batch_size * s.sequence_length / s.replay_ratio
        while replay.steps < steps:
            if not s.ray_actors:
                env.checkpoint(self, target, optimizer, replay, actors)
            actors.step()
            while len(replay) and self.updates < (replay.steps - s.learning_starts) / steps_per_update:
                if self.updates % s.target_period == 0:
                    target.load_state_dict(self.network.state_dict())
                    if self.demo_ratio and replay.sequences.state_size:
                        # No actor played the demonstrations, so the network is run along them for their states.
                        replay.recompute_demo_states(self._advance, DEMO_STEPS_REFRESHED)
                self._update(replay, target, optimizer)
                self.updates += 1
                if self.updates % s.actor_refresh == 0:
                    actors.refresh()

    def _make_replay(self, steps: int) -> Replay:
        s, setup, form = self.settings, self.setup, self.network.actions.form
        smallest = 2 * s.actors * (s.sequence_length + 1)
        return Replay(
            setup.observation_space,
            form.space,
            with_plain_actions(self._replayed_demos(setup.demos), form) if setup.demos and self.demo_ratio else None,
            self.demo_ratio,
            capacity=max(min(s.capacity, 2 * steps), smallest),
            lanes=s.actors,
            priorities=Priorities(s.priority_exponent, s.importance_exponent, s.eta),
            sequences=Sequences(s.sequence_length, s.overlap, s.burn_in, self.network.state_size * s.stored_states),
            seed=setup.seed,
        )

    def _replayed_demos(self, demos: Demos) -> Demos:
        """Copies under the env's symmetries keep the network from simply memorizing the levels."""
        if (symmetries := self.setup.symmetries) is None:
            return demos
        size = sum(leaf.nbytes for episode in demos for leaf in leaves(episode.observations))
        copies = min(self.settings.demo_copies, MOST_COPIED_BYTES // size)
        numbers = Stream.DEMO_COPIES.of(self.setup.seed).integers(len(symmetries), size=(copies, len(demos)))
        turned = (
            symmetries.apply(episode, number)
            for row in numbers.tolist()
            for episode, number in zip(demos, row, strict=True)
        )
        return Demos.unchecked([*demos, *turned], demos.source)

    def _update(self, replay: Replay, target: Network, optimizer: torch.optim.Optimizer) -> None:
        s, network = self.settings, self.network
        batch = replay.sample_sequences(s.batch_size)
        percepts = sequence_percepts(network, batch)
        actions, rewards, trained, lengths, terminated, weights = map(
            network.tensor,
            (batch.actions, batch.rewards, batch.trained, batch.lengths, batch.terminated, batch.weights),
        )
        q = dueling(unroll(network, percepts, batch, s.burn_in, s.stored_states))
        with torch.no_grad():
            target_q = dueling(unroll(target, percepts, batch, s.burn_in, s.stored_states))
            targets = double_q_targets(q, target_q, rewards, lengths, terminated, s.gamma, s.n_steps)
        errors = (targets - q[:-1].gather(-1, actions.long()[..., None])[..., 0]) * trained
        loss = (weights * 0.5 * errors.square().sum(dim=0)).mean()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), s.max_gradient_norm, foreach=True)
        optimizer.step()
        replay.update_priorities(batch.keys, errors.detach().cpu().numpy(), batch.trained)

    @torch.no_grad()
    def _advance(self, states: np.ndarray, *steps: Any) -> np.ndarray:
        network = self.network
        return network(network.percepts(*steps), network.tensor(states))[1].cpu().numpy()

    def scores(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[..., 1:]


class R2D2(R2D3):
    """R2D3 without demonstrations."""

    needs_demos = needs_rewards = False
    variant = {"demo_ratio": 0.0}


class DQfD(R2D3):
    """The paper's DQfD: R2D3 with a feed-forward layer in place of the LSTM."""

    variant = {"recurrent": False}
