"""demo-td3's networks. Their actions run from -1 to 1."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from gym_demogrid.baselines.nets.standardizer import Standardizer

Critics = Callable[[Tensor], Tensor]


class Perceptrons(nn.Module):
    """`count` of them, with two normalized hidden layers, as batches of matrices. Outputs are `[count, batch, ...]`."""

    weights: Tensor  # All in one vector, so that one pass can update them.

    def __init__(self, count: int, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        sizes = (inputs, hidden), (hidden, hidden), (hidden, outputs)
        self.shapes = [(count, rows, after) for before, after in sizes for rows in (before, 1)]
        self.register_buffer("weights", torch.empty(sum(map(math.prod, self.shapes))))
        self.layers = self.layers_in(self.weights)
        for (before, _), layer in zip(sizes, self.layers, strict=True):
            for part in layer:
                part.uniform_(-(before**-0.5), before**-0.5)

    def layers_in(self, vector: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's matrices and biases, as views of a vector like `weights`."""
        parts = list(map(Tensor.view, vector.split(list(map(math.prod, self.shapes))), self.shapes, strict=True))
        return list(zip(parts[::2], parts[1::2], strict=True))

    def forward(self, inputs: Tensor) -> Tensor:
        *hidden, (last, last_bias) = self.layers
        features = inputs.expand(len(last), -1, -1)
        for matrix, bias in hidden:
            features = functional.layer_norm(torch.baddbmm(bias, features, matrix), bias.shape[-1:]).relu()
        return torch.baddbmm(last_bias, features, last)


def values_of(critics: Critics, seen: Tensor, own: Tensor, cloned: Tensor) -> Tensor:
    """`[2, batch]`: what the more wary critic makes of the actor's action in each state, and of the clone's."""
    pairs = torch.cat([torch.cat([seen, own], dim=1), torch.cat([seen, cloned], dim=1)])
    return critics(pairs).amin(dim=0).view(2, -1)


class Networks(nn.Module):
    """A state is a standardized observation, followed by the clone's action there. The replay stores states."""

    low: Tensor
    high: Tensor
    value_unit: Tensor  # The return that a critic's 1 stands for.

    def __init__(self, inputs: int, low: Tensor, high: Tensor, hidden: int) -> None:
        super().__init__()
        self.sizes = inputs, len(low)
        self.standardizer = Standardizer(inputs)
        self.clone, self.actor = (Perceptrons(1, inputs, hidden, len(low)) for _ in range(2))
        self.critics = Perceptrons(2, sum(self.sizes), hidden, 1)
        self.register_buffer("low", low)
        self.register_buffer("high", high)
        self.register_buffer("value_unit", torch.ones(()))

    def states(self, vectors: Tensor) -> Tensor:
        seen = self.standardizer(vectors)
        return torch.cat([seen, self.clone(seen)[0].tanh()], dim=1)

    def choose(self, states: Tensor) -> Tensor:
        seen, cloned = states.split(self.sizes, dim=1)
        own = self.actor(seen)[0].tanh()
        values = values_of(self.critics, seen, own, cloned)
        return torch.where((values[0] > values[1])[:, None], own, cloned)

    def scaled(self, actions: Tensor) -> Tensor:
        return self.low.lerp(self.high, (actions + 1) / 2)

    def unscaled(self, actions: Tensor) -> Tensor:
        return (2 * (actions - self.low) / (self.high - self.low) - 1).clamp(-1, 1)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.scaled(self.choose(self.states(vectors)))
