"""The network that the recurrent learners share. Time comes first in every tensor."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gym_demogrid.baselines.nets.actions import ActionDistribution
from gym_demogrid.baselines.nets.cell_memory import FEATURES, CellMemory
from gym_demogrid.baselines.nets.images import ResNetShape, Torso
from gym_demogrid.baselines.nets.inputs import Inputs, is_image
from gym_demogrid.baselines.nets.readers import Flags, GridReader, Measurements, reader_for
from gym_demogrid.baselines.nets.standardizer import Standardizer
from gym_demogrid.recipes.offers import CellLayout


class Percepts(NamedTuple):
    """What the network reads at each step, `[time, batch, ...]`. Before an episode's first, the action is `none`."""

    observations: dict[str, Tensor]
    previous_actions: Tensor
    previous_rewards: Tensor
    ends: Tensor | None = None  # Where a sequence holds an episode's last observation, and runs on into the next.

    def part(self, index: Any) -> Percepts:
        observations = {name: part[index] for name, part in self.observations.items()}
        ends = None if self.ends is None else self.ends[index]
        return Percepts(observations, self.previous_actions[index], self.previous_rewards[index], ends)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


@torch.no_grad()
def _spread_memory_spans(lstm: Any, longest: float = 64.0) -> None:
    """Start the cells with spans from 1 to `longest` steps. By default each would halve at every step."""
    input_gate, forget_gate, _, _ = lstm.bias_ih_l0.chunk(4)
    forget_gate.copy_(torch.linspace(0, np.log(longest), len(forget_gate)))
    input_gate.copy_(-forget_gate / 2)


class Network(nn.Module):
    """Observations, joined with the previous action and reward, through an LSTM or a feed-forward layer."""

    mixed_precision = False  # Compute all but the last layer in bfloat16. The weights stay in float32.

    def __init__(
        self,
        inputs: Inputs,
        actions: ActionDistribution,
        outputs: int,
        hidden_size: int,
        recurrent: bool = True,
        resnet: ResNetShape = ResNetShape(),  # noqa: B008
        clones: bool = False,
        cell_memory: bool = True,
        layout: CellLayout | None = None,
    ) -> None:
        super().__init__()
        self.inputs, self.actions = inputs, actions
        self.texts = [name for name, part in inputs.parts.items() if part.is_text]
        self.reads_images = any(is_image(part.space) for part in inputs.parts.values())
        self.readers = nn.ModuleDict(
            {name: reader_for(part, hidden_size, inputs, layout, resnet) for name, part in inputs.parts.items()}
        )
        grids = {name: each.layout for name, each in self.readers.items() if isinstance(each, GridReader)}
        self.memories = nn.ModuleDict(
            {name: CellMemory(cells, hidden_size) for name, cells in grids.items() if recurrent and cell_memory}
        )
        self.state_sizes = [2 * hidden_size * recurrent, *[FEATURES] * len(self.memories)]
        self.state_size = sum(self.state_sizes)
        # Where measurements change slowly so do actions, and a clone that saw its last one would mostly repeat it.
        self.code_size = 0 if clones and self.standardizers else actions.code_size
        self.history = nn.Linear(self.code_size + 1, hidden_size, bias=False)
        self.torso = nn.Sequential(nn.LayerNorm(hidden_size), nn.ReLU())
        self.core = nn.LSTM(hidden_size, hidden_size) if recurrent else nn.Linear(hidden_size, hidden_size)
        if recurrent:
            _spread_memory_spans(self.core)
        self.head, self.output = nn.Linear(hidden_size, hidden_size), nn.Linear(hidden_size, outputs)

    @property
    def device(self) -> torch.device:
        return self.history.weight.device

    def tensor(self, array: Any) -> Tensor:
        """Never in float64, which Apple's GPUs lack."""
        tensor = torch.as_tensor(array)
        return (tensor.float() if tensor.dtype == torch.float64 else tensor).to(self.device)

    def percepts(self, observations: Any, previous_actions: np.ndarray, previous_rewards: np.ndarray) -> Percepts:
        named = {name: self.tensor(part) for name, part in self.inputs.named(observations).items()}
        if self.mixed_precision:  # Once here, instead of at each pass over them.
            named = {
                n: part.bfloat16() if isinstance(self.readers[n], nn.Linear | Flags) else part
                for n, part in named.items()
            }
        return Percepts(named, self.tensor(previous_actions), self.tensor(previous_rewards).float())

    @property
    def standardizers(self) -> dict[str, Standardizer]:
        return {name: each.standardizer for name, each in self.readers.items() if isinstance(each, Measurements)}

    def fit_backgrounds(self, percepts: Percepts) -> None:
        """Call it once, before training. They are saved with the weights."""
        for name, reader in self.readers.items():
            for torso in (part for part in reader.children() if isinstance(part, Torso)):
                torso.fit_background(percepts.observations[name].flatten(0, 1))

    def zero_state(self, count: int) -> Tensor:
        return torch.zeros(count, self.state_size, device=self.device)

    def forward(self, percepts: Percepts, state: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the outputs at each step, and the state `[batch, state_size]` after the last."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision):
            features, state = self._features(percepts, state)
            hidden = self.head(features).relu()
        return self.output(hidden.float()), state

    def _features(self, percepts: Percepts, state: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions.code(percepts.previous_actions)[..., : self.code_size]
        joined = self.history(torch.cat([actions, percepts.previous_rewards.tanh()[..., None]], dim=-1))
        seen = {name: part.flatten(0, 1) for name, part in percepts.observations.items()}
        words = sum(seen[name] for name in self.texts)
        state, *stored = state.split(self.state_sizes, dim=1)
        traces = dict(zip(self.memories, stored, strict=True))
        for name, reader in self.readers.items():
            read, cells = reader(seen[name], words) if isinstance(reader, GridReader) else (reader(seen[name]), None)
            if name in traces:
                recalled, traces[name] = self.memories[name](cells, traces[name], percepts.ends)
                read = read + recalled
            joined = joined + read.view_as(joined)
        features = self.torso(joined)
        if self.state_size:
            remembered, state = self._remember(features, state, percepts.ends)
        else:
            remembered = self.core(features).relu()
        # What is in sight reaches the head directly, so the memory need not learn to pass it on.
        return remembered + features, torch.cat([state.float(), *traces.values()], dim=1)

    def _remember(self, features: Tensor, state: Tensor, ends: Tensor | None) -> tuple[Tensor, Tensor]:
        input_weights: Tensor
        input_weights, *other_weights = self.core.all_weights[0]  # type: ignore[index]
        if ends is not None:
            # One more input shuts every gate at an episode's end. That zeroes the state exactly, so the
            # fused LSTM can run across episodes without being stepped one call at a time.
            features = torch.cat([features, ends[..., None].to(features)], dim=-1)
            input_weights = functional.pad(input_weights, (0, 1), value=-1e4)
        hidden, cell = (half.to(features).contiguous() for half in state[None].chunk(2, dim=-1))
        weights = [weight.to(features) for weight in (input_weights, *other_weights)]
        plain = {"has_biases": True, "num_layers": 1, "dropout": 0.0, "bidirectional": False, "batch_first": False}
        if features.is_cuda:  # Autocast would run cuDNN's LSTM in float16, whose gradients need a scaler.
            features, hidden, cell, *weights = (each.float() for each in (features, hidden, cell, *weights))
        with torch.autocast("cuda", enabled=False) if features.is_cuda else nullcontext():
            outputs, hidden, cell = torch.lstm(
                features, (hidden, cell), weights, train=torch.is_grad_enabled(), **plain
            )  # type: ignore[call-overload]
        return outputs, torch.cat([hidden[0], cell[0]], dim=-1)
