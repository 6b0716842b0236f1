"""A torch module's weights as NumPy arrays, which are saved without pickle."""

from typing import Any

import torch


def weights_of(module: torch.nn.Module) -> dict[str, Any]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: torch.nn.Module, weights: dict[str, Any]) -> None:
    module.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})
