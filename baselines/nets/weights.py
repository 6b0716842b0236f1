"""A torch module's weights as NumPy arrays, which are saved without pickle."""

from typing import Any

import torch


def weights_of(module: torch.nn.Module) -> dict[str, Any]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: torch.nn.Module, weights: dict[str, Any]) -> None:
    module.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})


class RandomState:
    """torch's own generators, in the form that a checkpoint takes."""

    def __init__(self, device: torch.device) -> None:
        self.generators = [torch.default_generator]
        if device.type == "cuda":
            self.generators.append(torch.cuda.default_generators[device.index])

    def state_dict(self) -> tuple[torch.Tensor, ...]:
        return tuple(generator.get_state() for generator in self.generators)

    def load_state_dict(self, states: tuple[torch.Tensor, ...]) -> None:
        for generator, state in zip(self.generators, states, strict=True):
            generator.set_state(state)
