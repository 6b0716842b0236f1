"""A policy as the zip that its SB3 algorithm loads."""

import io
import zipfile
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import spaces

import gym_demogrid
from gym_demogrid.baselines.agent import Agent
from gym_demogrid.baselines.export.scaling import Scaling, Standardization
from gym_demogrid.baselines.nets.inputs import Inputs, Part, is_image
from gym_demogrid.baselines.nets.weights import weights_of
from gym_demogrid.baselines.off_the_shelf.forms import Forms, Sb3Policy
from gym_demogrid.baselines.off_the_shelf.sb3 import Sb3Agent, load_into
from gym_demogrid.errors import DemoGridError


def _is_native(part: Part) -> bool:
    """Whether SB3's own `predict` reads it as we do."""
    given = part.given
    if is_image(part.space):
        return is_image(given)
    starts_at_zero = not (isinstance(given, spaces.Discrete | spaces.MultiDiscrete) and np.any(given.start))
    return not part.is_text and given.shape == part.space.shape and starts_at_zero


def _needs_no_code(inputs: Inputs) -> bool:
    if isinstance(inputs.space, spaces.Dict):
        same_layout = isinstance(inputs.tree, dict) and inputs.tree.keys() == inputs.parts.keys()
    else:
        same_layout = not isinstance(inputs.tree, dict | tuple)
    return same_layout and all(map(_is_native, inputs.parts.values()))


def _converting(base: Any, forms: Forms, standardization: Standardization | None) -> type:
    """It is stored by value, with all that it refers to."""
    inputs, actions = forms.inputs, forms.actions

    def predict(self: Any, observation: Any, *args: Any, **kwargs: Any) -> Any:
        seen = inputs(observation if standardization is None else standardization(observation))
        chosen, state = base.predict(self, seen, *args, **kwargs)
        return actions.to_env(chosen), state

    return type(base.__name__, (base,), {"predict": predict})


def exported(agent: Agent, scaling: Scaling) -> tuple[bytes, list[str]]:
    if not isinstance(agent, Sb3Policy):
        raise DemoGridError("only SB3's agents, imitation's and bc make an SB3 zip. For our own networks, write .onnx")
    model, content = agent.stock_model(), io.BytesIO()
    load_into(model, agent.get_weights() if isinstance(agent, Sb3Agent) else weights_of(agent.policy))
    algorithm = type(model)
    lines = [
        f"Load it with {algorithm.__module__.partition('.')[0]}.{algorithm.__name__}.load, and call "
        f"predict(observation, deterministic={not agent.samples}{', action_masks=...' * agent.masked})."
    ]
    if scaling.included or not (_needs_no_code(agent.forms.inputs) and agent.forms.actions.is_plain):
        model.policy_class = _converting(model.policy_class, agent.forms, scaling.included)
        lines.append(
            "It holds code that converts this env's observations and actions, so load it with this Python version."
        )
    cloudpickle.register_pickle_by_value(gym_demogrid)
    try:
        model.save(content)
    finally:
        cloudpickle.unregister_pickle_by_value(gym_demogrid)
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("demogrid", scaling.description())
    return content.getvalue(), lines
