"""One step of a policy as a torch module, from the env's observations to the env's actions."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BaseModel
from torch import Tensor, nn

from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.export.colours import ColourNaming
from gym_demogrid.baselines.export.scaling import Standardization
from gym_demogrid.baselines.nets.actions import Categorical, gumbel_like
from gym_demogrid.baselines.nets.inputs import Inputs
from gym_demogrid.baselines.nets.network import Percepts
from gym_demogrid.baselines.nets.recurrent import RecurrentAgent
from gym_demogrid.baselines.off_the_shelf.forms import Sb3Policy
from gym_demogrid.baselines.td3.agent import DemoTD3
from gym_demogrid.data.trees import leaves
from gym_demogrid.wrappers.sb3.pupil import has_memory

EXAMPLE_BATCH = 2  # A size of one would be taken for fixed.


class _Torch:
    """torch under NumPy's names, with casts that can be traced."""

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    @staticmethod
    def asarray(value: Any, dtype: torch.dtype | None = None) -> Tensor:
        tensor = value if isinstance(value, Tensor) else torch.tensor(np.asarray(value))
        return tensor if dtype is None else tensor.to(dtype)


TORCH = _Torch()


class Graph(nn.Module):
    """`examples` names its inputs, in order. It returns a dict of named outputs."""

    def __init__(self, network: nn.Module, inputs: Inputs, actions: Actions, scale: Standardization | None) -> None:
        super().__init__()
        self.network, self.inputs, self.actions, self.scale = network.cpu(), inputs, actions, scale
        self._names = {name: name if len(inputs.parts) > 1 else "observation" for name in inputs.parts}
        self.examples: dict[str, Tensor] = {}
        for name, part in inputs.parts.items():
            space = part.space if part.is_text else part.given
            self.takes(self._names[name], *space.shape, dtype=np.float32 if scale else space.dtype)
            if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
                self.examples[self._names[name]] += TORCH.asarray(space.start)

    def takes(self, name: str, *shape: int, dtype: Any = np.float32) -> None:
        self.examples[name] = torch.from_numpy(np.zeros((EXAMPLE_BATCH, *shape), dtype))

    def forward(self, *values: Tensor) -> dict[str, Tensor]:
        given = dict(zip(self.examples, values, strict=True))
        arrays = {name: given[shown] for name, shown in self._names.items()}
        if self.scale:
            arrays = {name: self.scale(value, TORCH) for name, value in arrays.items()}
        return self.step(self.inputs.converted(arrays, TORCH), given)

    def step(self, seen: dict[str, Tensor], given: dict[str, Tensor]) -> dict[str, Tensor]:
        raise NotImplementedError

    def in_env(self, name: str, actions: Tensor) -> dict[str, Tensor]:
        nested = self.actions.to_env(actions, TORCH)
        if isinstance(nested, Tensor):
            return {name: nested}
        flat = isinstance(nested, dict) and len(nested) == len(leaves(nested))
        return {f"{name}.{key}": part for key, part in (nested.items() if flat else enumerate(leaves(nested)))}


class Sb3Graph(Graph):
    def __init__(self, agent: Sb3Policy, scale: Standardization | None) -> None:
        super().__init__(agent.policy, agent.forms.inputs, agent.forms.actions, scale)
        self.samples, policy = agent.samples, agent.policy
        if has_memory(policy):
            self.takes("state", 2, policy.lstm_actor.num_layers, policy.lstm_actor.hidden_size)
        if agent.masked:
            self.takes("action_mask", policy.action_net.out_features, dtype=bool)

    def _finished(self, name: str, actions: Tensor) -> dict[str, Tensor]:
        """As SB3's `predict` does."""
        space = self.actions.space
        if isinstance(space, spaces.Box):
            low, high, actions = TORCH.asarray(space.low), TORCH.asarray(space.high), actions.reshape(-1, *space.shape)
            squashed = self.network.squash_output
            actions = low + 0.5 * (actions + 1) * (high - low) if squashed else actions.clamp(low, high)
        return self.in_env(name, actions)

    def step(self, seen: dict[str, Tensor], given: dict[str, Tensor]) -> dict[str, Tensor]:
        policy: Any = self.network
        observations, more = self.inputs.in_space(seen, TORCH), {}
        if "mlp_extractor" not in dict(policy.named_children()):
            return self._finished("action", policy._predict(observations, deterministic=True))
        features = BaseModel.extract_features(policy, observations, policy.pi_features_extractor)
        if has_memory(policy):
            remembered, state = policy.lstm_actor(
                features[None], tuple(given["state"].permute(1, 2, 0, 3).contiguous())
            )
            features, more = remembered[0], {"next_state": torch.stack(state).permute(2, 0, 1, 3)}
        latent = policy.mlp_extractor.forward_actor(features)
        if isinstance(self.actions.space, spaces.Box):
            return self._finished("action", policy._get_action_dist_from_latent(latent).mode()) | more
        logits = policy.action_net(latent)
        if "action_mask" in given:
            logits = logits.masked_fill(~given["action_mask"], -1e8)
        drawn = self._finished("sampled_action", self._best(logits, gumbel_like)) if self.samples else {}
        return self._finished("action", self._best(logits, torch.zeros_like)) | drawn | more

    def _best(self, logits: Tensor, noise: Any) -> Tensor:
        space = self.actions.space
        if isinstance(space, spaces.Discrete):
            return (logits + noise(logits)).argmax(dim=1)
        if isinstance(space, spaces.MultiBinary) and logits.shape[1] == space.shape[0]:
            return (logits + noise(logits) > noise(logits)).to(torch.int8)
        counts = space.nvec.tolist() if isinstance(space, spaces.MultiDiscrete) else 2
        return torch.stack([part.argmax(dim=1) for part in (logits + noise(logits)).split(counts, dim=1)], dim=1)


class NetworkGraph(Graph):
    """Its state is the network's, then any legend of colours, and last any previous action's number plus one."""

    def __init__(self, agent: RecurrentAgent, scale: Standardization | None) -> None:
        network = agent.network
        self.naming = agent.recolouring and ColourNaming(agent.recolouring.observer)
        inputs = Inputs(agent.setup.observation_space) if self.naming else network.inputs
        super().__init__(network, inputs, network.actions.form, scale)
        network.mixed_precision = False
        self.scores, self.samples = agent.scores, agent.samples
        self.numbered = isinstance(network.actions, Categorical)
        legend_size = self.naming.legend_size if self.naming else 0
        self.sizes = network.state_size, legend_size, int(self.numbered)
        self.takes("state", sum(self.sizes))
        self.takes("previous_reward")

    def step(self, seen: dict[str, Tensor], given: dict[str, Tensor]) -> dict[str, Tensor]:
        network: Any = self.network
        actions, (state, legend, previous) = network.actions, given["state"].split(self.sizes, dim=1)
        if self.naming:
            parts, legend = self.naming(given["observation"], legend)
            seen = network.inputs.converted(dict(zip(network.inputs.parts, parts, strict=True)), TORCH)
        now = {name: part[None] for name, part in seen.items()}
        before = previous.T - 1 if self.numbered else previous[None]
        outputs, state = network(Percepts(now, before, given["previous_reward"][None]), state)
        scores = self.scores(outputs[0])
        best = actions.within_bounds(actions.mode(scores))
        taken = actions.within_bounds(actions.sample(scores)) if self.samples else best
        drawn = self.in_env("sampled_action", taken) if self.samples else {}
        previous = taken[:, None].float() + 1 if self.numbered else previous
        return self.in_env("action", best) | drawn | {"next_state": torch.cat([state, legend, previous], dim=1)}


class TD3Graph(Graph):
    def __init__(self, agent: DemoTD3, scale: Standardization | None) -> None:
        super().__init__(agent.network, agent.inputs, agent.form, scale)

    def step(self, seen: dict[str, Tensor], given: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.in_env("action", self.network(self.inputs.as_vector(seen, TORCH)))
