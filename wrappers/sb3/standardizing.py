"""Training an SB3 policy on standardized inputs, and leaving it a plain one that takes them as they come."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from torch import Tensor, nn

NO_SPREAD = 1e-6


def spread_of(values: Tensor) -> Tensor:
    """A number that the demonstrations never change keeps its scale."""
    spread = values.std(dim=0, correction=0)
    return torch.where(spread > NO_SPREAD * values.abs().amax(dim=0), spread, 1.0)


def _moments(values: Tensor, space: Any, reader: nn.Module) -> Tensor:
    """Of the features of one part. Codes, flags and what a convolution gives are left as they are."""
    features = reader(preprocess_obs(values, space))
    moments = torch.stack([features.mean(dim=0), spread_of(features)])
    is_measure = isinstance(space, spaces.Box) and not list(reader.parameters())
    varies = ((features != 0) & (features != 1)).any(dim=0) & is_measure
    return torch.where(varies, moments, moments.new_tensor([[0], [1]]))


def _first_layer(actor: Any) -> tuple[nn.Module, Tensor, Tensor] | None:
    """The one that reads the features. None where something else does, such as a normalization."""
    names = ("lstm_actor", "mlp_extractor.policy_net", "latent_pi", "q_net", "quantile_net", "mu", "action_net")
    modules = dict(actor.named_modules())
    layer = next(
        (part for name in names if name in modules for part in modules[name].modules() if part._parameters), None
    )
    if isinstance(layer, nn.LSTM):
        return layer, *(getattr(layer, name) for name in ("weight_ih_l0", "bias_ih_l0"))  # type: ignore[return-value]
    return (layer, layer.weight, layer.bias) if isinstance(layer, nn.Linear) and layer.bias is not None else None


@contextmanager
def standardized(actor: Any, observations: Any, keep_function: bool = False) -> Iterator[None]:
    """Afterwards the statistics are folded into the first layer, so that SB3 alone can save, load and train it.

    Its present weights are taken as a random start, unless `keep_function` says that they mean something.
    """
    extractor, space, first = actor.features_extractor, actor.observation_space, _first_layer(actor)
    if first is None or type(extractor) not in (FlattenExtractor, CombinedExtractor):
        yield
        return
    layer, weight, bias = first
    with torch.no_grad():
        if isinstance(extractor, CombinedExtractor):
            parts = [_moments(observations[key], space[key], reader) for key, reader in extractor.extractors.items()]
            mean, spread = torch.cat(parts, dim=1)
        else:
            mean, spread = _moments(observations, space, extractor)
        if keep_function:
            bias += weight @ mean
            weight *= spread
    with layer.register_forward_pre_hook(lambda _, given: ((given[0] - mean) / spread, *given[1:])):
        yield
    with torch.no_grad():
        weight /= spread
        bias -= weight @ mean


@contextmanager
def standardized_actions(policy: Any, actions: Tensor, keep_function: bool = False) -> Iterator[None]:
    """The same for the last layer of an actor-critic policy whose actions are continuous and not squashed."""
    layer = vars(policy)["_modules"].get("action_net")
    if not (isinstance(policy.action_space, spaces.Box) and isinstance(layer, nn.Linear)) or policy.squash_output:
        yield
        return
    mean, spread = actions.flatten(1).mean(dim=0), spread_of(actions.flatten(1))
    with torch.no_grad():
        if keep_function:
            layer.weight /= spread[:, None]
            layer.bias.sub_(mean).div_(spread)
        else:
            policy.log_std += spread.log()
    with layer.register_forward_hook(lambda _, given, outputs: outputs * spread + mean):
        yield
    with torch.no_grad():
        layer.weight *= spread[:, None]
        layer.bias.mul_(spread).add_(mean)
