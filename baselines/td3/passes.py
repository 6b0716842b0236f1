"""Training `Perceptrons` without autograd, whose bookkeeping would cost more than the arithmetic at these sizes."""

import numpy as np
import torch
from torch import Tensor

from gym_demogrid.baselines.td3 import kernels
from gym_demogrid.baselines.td3.networks import Perceptrons

NARROW = 16


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _product(left: Tensor, right: Tensor) -> Tensor:
    """torch is several times slower than it need be where a side is as narrow as a last layer."""
    if left.shape[-1] == 1:
        return left * right
    if right.dtype == torch.float32 and right.shape[-1] <= NARROW:
        return torch.from_numpy(left.numpy() @ right.numpy())
    return torch.bmm(left, right)


class Passes:
    """The hidden layers multiply in `dtype`. The last stays in float32, since values differ by little."""

    checkpointed = ("moments", "steps")

    def __init__(self, network: Perceptrons, dtype: torch.dtype) -> None:
        self.weights, self.dtype = network.weights, dtype
        self.rounded, self.slopes = self.weights.to(dtype, copy=True), torch.zeros_like(self.weights)
        self.layers, self.layer_slopes = network.layers, network.layers_in(self.slopes)
        self.matrices = [matrix for matrix, _ in network.layers_in(self.rounded)[:-1]]
        self.moments, self.steps = np.zeros((2, len(self.weights)), np.float32), 0
        self._trace: list[tuple[Tensor, Tensor, np.ndarray]] = []

    def refresh(self) -> None:
        """After anything but `step` has changed the weights."""
        self.rounded.copy_(self.weights)

    def __call__(self, inputs: Tensor) -> Tensor:
        last, last_bias = self.layers[-1]
        features, self._trace = inputs.to(self.dtype).expand(len(last), -1, -1), []
        for matrix, (_, bias), dtype in zip(self.matrices, self.layers, (self.dtype, torch.float32), strict=False):
            sums = torch.bmm(features, matrix)
            self._trace.append((features, sums, scales := np.empty(sums.shape[:2], np.float32)))
            features = torch.empty_like(sums, dtype=dtype)
            kernels.normalize(_array(sums), bias.numpy(), scales, _array(features))
        self._features = features
        return _product(features, last) + last_bias

    def _back(self, slopes: Tensor) -> list[Tensor]:
        """From the loss's slopes by the last call's outputs to those by each layer's sums. It uses that call up."""
        found = [slopes]
        for at, following in ((1, self.layers[2][0]), (0, self.matrices[1])):
            _, normalized, scales = self._trace[at]
            by_outputs = _product(found[0], following.mT)
            kernels.normalize_back(_array(by_outputs), _array(normalized), scales, self.layer_slopes[at][1].numpy())
            found.insert(0, normalized)
        return found

    def input_slopes(self, slopes: Tensor, inputs: slice) -> Tensor:
        """The loss's slopes by some of the last call's inputs."""
        return torch.bmm(self._back(slopes)[0], self.matrices[0][:, inputs].mT).sum(dim=0, dtype=torch.float32)

    def find_slopes(self, slopes: Tensor) -> None:
        """Those by the weights, for `step`."""
        inputs = [*(features for features, _, _ in self._trace), self._features]
        for features, by_sums, (by_matrix, _) in zip(inputs, self._back(slopes), self.layer_slopes, strict=True):
            by_matrix.copy_(_product(features.mT, by_sums))
        torch.sum(slopes, dim=1, keepdim=True, out=self.layer_slopes[-1][1])

    def step(self, rate: float, decay: float = 0.0) -> None:
        self.steps += 1
        weights, rounded, slopes = map(_array, (self.weights, self.rounded, self.slopes))
        kernels.adam(weights, rounded, slopes, self.moments, self.steps, rate, decay)

    def follow(self, leader: Passes, share: float) -> None:
        self.weights.lerp_(leader.weights, share)
        self.refresh()
