"""SB3's arguments that are classes or objects, from the names that people type, and back."""

import re
from typing import Any

import numpy as np
import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common import buffers, noise, torch_layers
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from gym_demogrid.data.codec import Unstored, is_plain
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.recipes.naming import import_object, path_of


def _kinds_in(module: Any, base: type) -> dict[str, type]:
    return {
        n: kind
        for n, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, base) and kind is not base
    }


# A saved policy may name these, and no others.
CLASSES: dict[str, dict[str, type]] = {
    "activation_fn": _kinds_in(torch.nn.modules.activation, torch.nn.Module) | {"Identity": torch.nn.Identity},
    "optimizer_class": _kinds_in(torch.optim, torch.optim.Optimizer) | {"RMSpropTFLike": RMSpropTFLike},
    "features_extractor_class": _kinds_in(torch_layers, torch_layers.BaseFeaturesExtractor),
    "replay_buffer_class": _kinds_in(buffers, buffers.ReplayBuffer) | {"HerReplayBuffer": HerReplayBuffer},
    "rollout_buffer_class": _kinds_in(buffers, buffers.RolloutBuffer) | {"RolloutBuffer": buffers.RolloutBuffer},
}
NOISES = _kinds_in(noise, noise.ActionNoise)
USUAL_NOISE = 0.1
_SHAPES_THE_POLICY = ("policy", "policy_kwargs")


def _class_named(setting: str, name: str) -> type:
    """As "Tanh", "nn.Tanh", "torch.nn:Tanh" or "my_module:MyClass"."""
    known = CLASSES[setting]
    if ":" in name:
        return import_object(name)
    by_lower = {each.lower(): kind for each, kind in known.items()}
    return by_lower.get((bare := name.rpartition(".")[2]).lower()) or known[one_of(setting, bare, known)]


def with_classes(settings: dict[str, Any]) -> dict[str, Any]:
    def resolved(name: str, value: Any) -> Any:
        if isinstance(value, dict) and name.endswith("_kwargs"):
            return with_classes(value)
        if name == "policy" and isinstance(value, str) and ":" in value:
            return import_object(value)
        if name == "train_freq" and isinstance(value, list):  # TOML has no tuples.
            return tuple(value)
        return _class_named(name, value) if name in CLASSES and isinstance(value, str) else value

    return {name: resolved(name, value) for name, value in settings.items()}


def noise_named(text: str, shape: tuple[int, ...]) -> noise.ActionNoise:
    """As "NormalActionNoise" or "OrnsteinUhlenbeckActionNoise(0.5)"."""
    if not (match := re.fullmatch(r"\s*(\w+)\s*(?:\(\s*(?:sigma\s*=\s*)?(\d*\.?\d+)\s*\))?\s*", text)):
        raise DemoGridError(
            f"action_noise must be a name with an optional sigma, as in NormalActionNoise(0.2); got {text!r}"
        )
    kind: Any = NOISES[one_of("action_noise", match[1], [name for name in NOISES if "Vectorized" not in name])]
    return kind(np.zeros(shape), np.full(shape, float(match[2] or USUAL_NOISE)))


def with_names(settings: dict[str, Any]) -> dict[str, Any]:
    """Classes as text, for a file."""

    def named(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return with_names(value)
        if not isinstance(value, type):
            return value
        return value.__name__ if value in CLASSES.get(name, {}).values() else path_of(value)

    return {name: named(name, value) for name, value in with_classes(settings).items()}


def from_file(settings: dict[str, Any]) -> dict[str, Any]:
    """What only training needs is dropped if it is code or a path. The rest of that kind must be given again."""

    def checked(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: checked(item) for name, item in value.items()}
        return Unstored(value) if isinstance(value, str) and ":" in value else value

    kept = {name: checked(value) for name, value in settings.items() if name != "tensorboard_log"}
    buffer = kept.get("replay_buffer_class")
    if isinstance(buffer, Unstored) or "Demo" in str(buffer) or "demos" in (kept.get("replay_buffer_kwargs") or {}):
        kept = {name: value for name, value in kept.items() if not name.startswith("replay_buffer_")}
    return {name: value for name, value in kept.items() if name in _SHAPES_THE_POLICY or is_plain(value)}
