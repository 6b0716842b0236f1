"""imitation's trajectories, through imitation itself."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from gym_demogrid.data.dynamics import Dynamics
from gym_demogrid.data.endings import Endings, Said
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.extras import EXTRAS_KEY, check_whole, extras_text, with_extras
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import ARRAY_SPACES, map_leaves, map_space
from gym_demogrid.data.values import checked
from gym_demogrid.errors import DemoGridError, require
from gym_demogrid.files import FilePath, check_target, real_path
from gym_demogrid.recipes.layers import time_limit
from gym_demogrid.recipes.recipe import EnvName, Recipe
from gym_demogrid.recipes.success import SuccessRule

_TIMED_OUT = "TimeLimit.truncated"


def export_trajectories(source: Source, episodes: Iterable[Episode]) -> list[Any]:
    types = require("imitation.data.types", "imitation")
    space = source.observation_space
    parts = [*(space.values() if isinstance(space, spaces.Dict) else [space]), source.action_space]
    for part in parts:
        if not isinstance(part, ARRAY_SPACES):
            raise DemoGridError(f"imitation holds arrays, and flat dicts of them as observations, but not {part}")

    def trajectory(episode: Episode) -> Any:
        check_whole(episode, "imitation", needs_rewards=False)
        infos = [dict(info) for info in episode.infos[1:]] or [{} for _ in range(len(episode))]
        infos[-1] |= {_TIMED_OUT: episode.truncated and not episode.terminated, EXTRAS_KEY: extras_text(episode)}
        rewards = {} if episode.rewards is None else {"rews": episode.rewards.astype(np.float64)}
        return (types.TrajectoryWithRew if rewards else types.Trajectory)(
            obs=types.maybe_wrap_in_dictobs(episode.observations),
            acts=episode.actions,
            infos=np.array(infos),
            terminal=not episode.cut,
            **rewards,
        )

    return [trajectory(episode) for episode in episodes]


def check_savable(source: Source, folder: FilePath) -> Path:
    check_target(folder, overwrite=False)
    if isinstance(source.observation_space, spaces.Dict):
        raise DemoGridError("imitation's saved format drops Dict observations; use Demos.to_imitation() in Python")
    export_trajectories(source, [])
    require("imitation.data.serialize", "imitation")
    return real_path(folder)


def save_trajectories(source: Source, episodes: Iterable[Episode], folder: FilePath) -> None:
    path = check_savable(source, folder)
    require("imitation.data.serialize", "imitation").save(path, export_trajectories(source, episodes))


def import_trajectories(
    trajectories: Iterable[Any] | FilePath,
    env: EnvName | gym.Env[Any, Any],
    allow_pickle: bool,
    success: Any,
    ends: str | None,
) -> tuple[list[Episode], Source]:
    if isinstance(trajectories, str | os.PathLike):
        trajectories = _load(trajectories, allow_pickle)
    if not isinstance(env, gym.Env):
        env = Recipe.of(env).make()
        env.close()  # Only its description is needed.
    rule = SuccessRule.of(success)
    source = replace(Source.of(env), success=rule.text)
    referee = replace(source.referee(), rule=rule)
    given: list[Any] = list(trajectories)
    episodes = list(checked((_episode(trajectory, source) for trajectory in given), source))
    infos = [[] if trajectory.infos is None else list(trajectory.infos) for trajectory in given]
    lasts: list[Any] = [each[-1] if each else {} for each in infos]
    # imitation's rollouts call a time-out terminal too.
    said = [
        Said(None, None if (late := last.get(_TIMED_OUT)) is None else bool(late), bool(each.terminal))
        for each, last in zip(given, lasts, strict=True)
    ]
    dynamics = found if (found := Dynamics.of(env)) and found.explains(episodes) else None
    episodes = episodes and Endings(True, time_limit(env), dynamics, ends).settled(episodes, said)
    for episode, its_infos in zip(episodes, infos, strict=True):
        episode.success = referee.judge_stored(episode, its_infos)
    pairs = zip(episodes, lasts, strict=True)
    return [with_extras(e, last.get(EXTRAS_KEY), keeps_verdict=rule.text is None) for e, last in pairs], source


def _load(path: FilePath, allow_pickle: bool) -> list[Any]:
    if not allow_pickle:
        raise DemoGridError(
            f"imitation reads {path} with pickle, which can run any code. If you trust it, say so with "
            "allow_pickle=True (--allow-pickle)"
        )
    serialize = require("imitation.data.serialize", "imitation")
    try:
        return list(serialize.load(path))
    except Exception as error:  # Unpickling can raise anything.
        raise DemoGridError(f"imitation cannot read {path}: {error}") from error


def _in_dtype(space: Any, values: Any) -> np.ndarray:
    """imitation's saved format widens dtypes. Narrow them again where that loses nothing."""
    values = np.asarray(values)
    narrowed = values.astype(space.dtype)
    return narrowed if np.array_equal(narrowed, values, equal_nan=True) else values


def _episode(trajectory: Any, source: Source) -> Episode:
    types = require("imitation.data.types", "imitation")
    if not isinstance(trajectory, types.Trajectory):
        raise DemoGridError(f"expected one of imitation's trajectories; got {type(trajectory).__name__}")
    try:
        tree = map_space(lambda leaf: leaf, source.observation_space)
        observations = map_leaves(_in_dtype, tree, types.maybe_unwrap_dictobs(trajectory.obs))
    except LookupError, ValueError, TypeError:
        raise DemoGridError(f"the trajectories' observations are not from {source.observation_space}") from None
    rewards = np.asarray(trajectory.rews, np.float64) if isinstance(trajectory, types.TrajectoryWithRew) else None
    return Episode(observations, _in_dtype(source.action_space, trajectory.acts), rewards)
