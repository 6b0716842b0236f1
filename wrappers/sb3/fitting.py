"""Demonstrations for one SB3 model: checked against its env, and in the form that it stores its own steps in."""

import inspect
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize, VecTransposeImage

from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import map_leaves, map_space
from gym_demogrid.data.values import checked
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.fitting import fit_to_env

SCALING_SAMPLE = 4096


def model_being_built() -> Any:
    """SB3 tells a buffer nothing of the model that it is for, so that is looked up among the callers."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "_setup_model" and isinstance(frame.f_locals.get("self"), OffPolicyAlgorithm):
            return frame.f_locals["self"]
    return None


def step_count_of(model: Any) -> list[int]:
    """One number for a buffer to keep up to date. The model holds it, since `save` leaves the buffer out."""
    if model is None:
        return [0]
    count: list[int] = vars(model).setdefault("_demo_ratio_steps", [0])
    count[0] = max(count[0], model.num_timesteps)
    return count


def _stored(recorded: Any, seen: Any, may_normalize: bool) -> tuple[Any, Any]:
    """A recorded space as it is stored, and as the model would see it. VecNormalize shows stored bytes as floats."""
    if not (is_image_space(recorded) and isinstance(seen, spaces.Box)):
        return recorded, recorded
    turned = recorded.shape != seen.shape == (recorded.shape[2], *recorded.shape[:2])
    stored = VecTransposeImage.transpose_space(recorded) if turned else recorded
    normalized = may_normalize and seen.shape == stored.shape and (seen.low < 0).all()
    return stored, seen if normalized else stored


def for_model(
    demos: Demos | FilePath,
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    model: Any,
    transfer: bool = False,
) -> Demos:
    """With images channels first where the model's are. A model of None is checked by its spaces alone."""
    demos, envs = as_demos(demos), model and model.env
    if envs is not None and isinstance(envs.unwrapped, DummyVecEnv):
        demos = fit_to_env(demos, envs.unwrapped.envs[0], transfer)
    may_normalize = model is not None and (envs is None or model.get_vec_normalize_env() is not None)
    recorded: Any = demos.observation_space
    if isinstance(recorded, spaces.Dict) and isinstance(observation_space, spaces.Dict):
        pairs = {key: _stored(part, observation_space.get(key), may_normalize) for key, part in recorded.items()}
        stored, shown = (spaces.Dict([(key, pair[at]) for key, pair in pairs.items()]) for at in (0, 1))
    else:
        stored, shown = _stored(recorded, observation_space, may_normalize)
    replace(demos.source, observation_space=shown).check_fits(observation_space, action_space)
    shapes = map_space(lambda leaf: list(leaf.shape or ()), stored)

    source = replace(demos.source, observation_space=stored)
    episodes = checked(demos, demos.source)
    return Demos.unchecked((episode.mapped(partial(map_leaves, _turned, shapes)) for episode in episodes), source)


def _turned(shape: list[int], values: Any) -> Any:
    return values.transpose(0, 3, 1, 2) if len(shape) == 3 and list(values.shape[1:]) != shape else values


def with_scaled_actions(demos: Demos) -> Demos:
    """Off-policy algorithms store Box actions in [-1, 1]."""
    box = demos.action_space
    if not isinstance(box, spaces.Box):
        return demos

    def scaled(episode: Episode) -> Episode:
        actions = np.clip(episode.actions, box.low, box.high)
        return episode.changed(actions=2 * (actions - box.low) / (box.high - box.low) - 1)

    return Demos.unchecked(map(scaled, demos), demos.source)


def show_to(scaler: VecNormalize, observations: Any) -> None:
    """Before pretraining. It has seen nothing, and weights learned on unscaled inputs would be wrong once it had."""
    if scaler.training and scaler.norm_obs:
        statistics = scaler.obs_rms if isinstance(scaler.obs_rms, dict) else {None: scaler.obs_rms}
        for key, running in statistics.items():
            running.update(observations if key is None else observations[key])
