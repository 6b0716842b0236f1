"""Minari datasets, through Minari itself."""

import json
import math
import shutil
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from gym_demogrid.data.codec import MALFORMED, decode, encode, storable
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.extras import EXTRAS_KEY, check_whole, extras_text, with_extras
from gym_demogrid.data.reader import spilled
from gym_demogrid.data.source import Source, SpacesOnlyEnv
from gym_demogrid.data.trees import ARRAY_SPACES, leaves, map_space, pick
from gym_demogrid.errors import DemoGridError, require
from gym_demogrid.files import WouldOverwriteError
from gym_demogrid.recipes.success import Referee


def _folder(dataset_id: str) -> Path:
    minari = require("minari", "minari")
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except ValueError, TypeError:
        raise DemoGridError(f"{dataset_id!r} is not a Minari id, which looks like mine/maze-v0") from None
    return minari.storage.get_dataset_path(dataset_id)


def _spec(source: Source) -> EnvSpec | None:
    """What lets Minari make the env again. There is none for a wrapped env, which would come back bare."""
    if source.env_id not in gym.registry or source.wrappers:
        return None
    registered, kwargs = gym.registry[str(source.env_id)], dict(source.env_kwargs)
    limit = kwargs.pop("max_episode_steps", registered.max_episode_steps)
    spec = replace(registered, max_episode_steps=limit, kwargs={**registered.kwargs, **kwargs})
    try:
        spec.to_json()
    except TypeError, ValueError:
        return None
    return spec


def _columns(infos: list[dict[str, Any]]) -> dict[str, Any]:
    """Minari wants a numeric value at every step, so other keys are left out."""
    columns: dict[str, Any] = {}
    for key in infos[0] if infos else ():
        values: list[Any] = [info.get(key) for info in infos]
        if all(isinstance(value, dict) for value in values):
            columns[key] = _columns(values)
        elif all(np.asarray(v).dtype.kind in "biuf" and np.shape(v) == np.shape(values[0]) for v in values):
            columns[key] = np.array(values)
    return columns


def check_exportable(source: Source, dataset_id: str) -> Path:
    """Returns the folder that the dataset would have."""
    folder = _folder(dataset_id)
    if folder.exists():
        raise WouldOverwriteError(f"the Minari dataset {dataset_id} already exists. Choose another version")
    for space in (source.observation_space, source.action_space):
        for leaf in leaves(map_space(lambda leaf: leaf, space)):
            if not isinstance(leaf, (*ARRAY_SPACES, spaces.Text)):
                raise DemoGridError(f"Minari cannot store {leaf}")
    return folder


def export_dataset(source: Source, episodes: Iterable[Episode], dataset_id: str) -> Any:
    folder, minari, episodes = check_exportable(source, dataset_id), require("minari", "minari"), list(episodes)

    def buffer(episode: Episode) -> Any:
        check_whole(episode, "Minari", needs_rewards=True)
        last = np.arange(len(episode)) == len(episode) - 1
        options = {name: v for name, v in (episode.options or {}).items() if np.asarray(v).dtype.kind in "biuf"}
        return minari.data_collector.EpisodeBuffer(
            seed=episode.seed if episode.seed is not None and episode.seed < 2**64 else None,
            options=options or None,
            observations=episode.observations,
            actions=episode.actions,
            rewards=episode.rewards,
            terminations=last & episode.terminated,
            truncations=last & (episode.truncated or episode.cut),  # As Minari's own collector marks a cut.
            infos=_columns(episode.infos),
        )

    env = SpacesOnlyEnv(source.observation_space, source.action_space)
    env.spec = _spec(source)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"`\w+` is set to None|env_spec is None")
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                map(buffer, episodes),
                env=env,
                eval_env=source.evaluation and _spec(source.evaluation),
                description=f"Demonstrations from {source}",
                jpeg_encoding=False,
            )
        dataset.storage.update_metadata({EXTRAS_KEY: encode(source.to_data()).hex()})
        dataset.storage.update_episode_metadata([{EXTRAS_KEY: extras_text(episode)} for episode in episodes])
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a dataset would block its id.
        raise
    return dataset


def _recorded_spec(text: str | None) -> EnvSpec | None:
    """Read field by field, because one Gymnasium version cannot load another's JSON."""
    if text is None:
        return None
    fields = json.loads(text)
    wrappers = tuple(
        WrapperSpec(w["name"], w["entry_point"], w["kwargs"]) for w in fields.get("additional_wrappers", ())
    )
    limit = fields.get("max_episode_steps")  # Farama's mazes have 1e6, a float.
    return EnvSpec(
        fields["id"],
        kwargs=fields.get("kwargs") or {},
        max_episode_steps=None if limit is None else int(limit),
        additional_wrappers=wrappers,
    )


def _source(metadata: dict[str, Any], both_spaces: tuple[Any, Any]) -> Source:
    if EXTRAS_KEY in metadata:  # Our own description also has the wrappers and the success rule.
        return Source.from_data(decode(bytes.fromhex(metadata[EXTRAS_KEY])))
    source, evaluation = (
        Source.of_spec(*both_spaces, _recorded_spec(metadata.get(key))) for key in ("env_spec", "eval_env_spec")
    )
    return replace(source, evaluation=evaluation) if evaluation.is_known and evaluation != source else source


class MissingDatasetError(DemoGridError, FileNotFoundError):
    """It is not on this machine."""


def import_dataset(dataset_id: str, env: gym.Env[Any, Any] | None) -> tuple[list[Episode], Source]:
    data = _folder(dataset_id) / "data"
    if not data.is_dir():
        raise MissingDatasetError(
            f"there is no local Minari dataset {dataset_id}. To fetch one: minari download {dataset_id}"
        )
    try:
        metadata = require("minari.dataset.minari_storage", "minari").MinariStorage.read_raw_metadata(data)
        both_spaces = _space(metadata, "observation_space", env), _space(metadata, "action_space", env)
        source = _source(metadata, both_spaces)
        if env is not None:
            source.check_fits(env.observation_space, env.action_space)
            source = source if source.is_known else Source.of(env)
        # Opened directly: `load_dataset` would import and call the entry point of a dataset without spaces.
        storage_class = require("minari.dataset._storages", "minari").get_minari_storage(metadata["data_format"])
        storage = storage_class(data, *both_spaces, jpeg_encoding=metadata.get("jpeg_encoding", True))
        numbers = range(metadata["total_episodes"])
        pairs = zip(storage.get_episodes(numbers), storage.get_episode_metadata(numbers), strict=True)
        referee, limit = source.referee(), _only_truncation(source)
        is_image = require("minari.dataset.minari_storage", "minari").is_image_space
        images = any(leaves(map_space(is_image, source.observation_space)))
        source.lossy |= images and bool(metadata.get("jpeg_encoding", True))
        return list(spilled(_episode(steps, about, referee, limit) for steps, about in pairs)), source
    except DemoGridError:
        raise
    except (*MALFORMED, OSError, ImportError, gym.error.Error) as error:
        raise DemoGridError(f"cannot read the Minari dataset {dataset_id}: {error}") from error


def _space(metadata: dict[str, Any], name: str, env: gym.Env[Any, Any] | None) -> gym.Space[Any]:
    if name in metadata:
        return require("minari.serialization", "minari").deserialize_space(metadata[name])
    if env is None:
        raise DemoGridError(f"the dataset does not record its {name}; name the env that it is from")
    return getattr(env, name)


def _only_truncation(source: Source) -> float:
    """The step at which one of Gymnasium's own envs truncates. Minari marks a cut episode as truncated too."""
    spec = gym.registry.get(source.env_id or "")
    if spec is None or source.wrappers or not str(spec.entry_point).startswith("gymnasium."):
        return 0
    return source.env_kwargs.get("max_episode_steps", spec.max_episode_steps) or math.inf


def _episode(steps: dict[str, Any], about: dict[str, Any], referee: Referee, limit: float) -> Episode:
    rewards = np.asarray(steps["rewards"], np.float64)
    rows = len(rewards) + 1
    columns = {
        key: v for key, v in (steps.get("infos") or {}).items() if all(np.shape(c)[:1] == (rows,) for c in leaves(v))
    }
    infos = [storable(pick(columns, step)) for step in range(rows)] if columns else []
    options = {name: v for name, v in (about.get("options") or {}).items() if name != "minari_autoseed"}
    episode = Episode(
        observations=steps["observations"],
        actions=steps["actions"],
        rewards=rewards,
        terminated=bool(steps["terminations"][-1]),
        truncated=bool(steps["truncations"][-1]) and len(rewards) >= limit,
        seed=about.get("seed"),
        options=storable(options) or None,
        infos=infos,
    )
    if EXTRAS_KEY not in about:
        episode.success = referee.judge_stored(episode)
    return with_extras(episode, about.get(EXTRAS_KEY))
