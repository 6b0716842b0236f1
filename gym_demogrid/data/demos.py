"""A set of demonstrations from one env."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, overload

import gymnasium as gym
import numpy as np

from gym_demogrid.data import imitation_exchange, minari_exchange
from gym_demogrid.data.endings import as_if_recorded
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.file import read_file, write_episodes
from gym_demogrid.data.replaying import Mismatch, find_mismatches
from gym_demogrid.data.source import LOSSY, Source
from gym_demogrid.data.trees import join, pick
from gym_demogrid.data.values import checked
from gym_demogrid.errors import DemoGridError, probability, whole_number
from gym_demogrid.files import FilePath, new_file
from gym_demogrid.recipes.layers import time_limit
from gym_demogrid.recipes.rebuilding import rebuild
from gym_demogrid.recipes.recipe import EnvName, Wrappers

MINARI = "minari:"


class Transitions(NamedTuple):
    observations: Any
    actions: Any
    rewards: Any  # None where they are missing.
    next_observations: Any
    terminated: np.ndarray


class Demos(Sequence[Episode]):
    """A sequence of episodes. `source` is the env they come from, or a description of it."""

    def __init__(self, episodes: Iterable[Episode], source: Source | gym.Env[Any, Any]) -> None:
        self.source = source if isinstance(source, Source) else Source.of(source)
        self._episodes = list(checked(episodes, self.source))
        if not isinstance(source, Source):
            self._episodes = [as_if_recorded(each, self.source, time_limit(source)) for each in self._episodes]

    @classmethod
    def unchecked(cls, episodes: Iterable[Episode], source: Source) -> Demos:
        """Of episodes that are known to fit."""
        demos = cls([], source)
        demos._episodes = list(episodes)
        return demos

    @classmethod
    def from_arrays(cls, env: EnvName | gym.Env[Any, Any] | None = None, **given: Any) -> Demos:
        """From `observations`, `actions`, and any of the other columns and options of docs/importing.md.

        With an `env` of None, the spaces are taken from the arrays.
        """
        from gym_demogrid.data.tables import import_arrays

        return cls.unchecked(*import_arrays(env, given)[:2])

    @classmethod
    def from_file(cls, path: FilePath, env: EnvName | gym.Env[Any, Any] | None = None, **options: Any) -> Demos:
        """From arrays or a table that something else wrote, or a folder of such files. See docs/importing.md."""
        from gym_demogrid.data.tables import Reading, import_files

        return cls.unchecked(*import_files([path], env, Reading(**options))[:2])

    @classmethod
    def load(cls, path: FilePath, *, salvage: bool = False) -> Demos:
        """Read a demonstration file. With `salvage`, read the whole episodes of a damaged one.

        The observations of a large file stay on disk, and are read an episode at a time.
        """
        source, episodes = read_file(Path(path).expanduser(), salvage)
        return cls.unchecked(episodes, source)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        with new_file(path, overwrite) as file:
            write_episodes(file, self.source, self._episodes)

    @property
    def env_id(self) -> str | None:
        return self.source.env_id

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return self.source.env_kwargs

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self.source.observation_space

    @property
    def action_space(self) -> gym.Space[Any]:
        return self.source.action_space

    @property
    def total_steps(self) -> int:
        return sum(map(len, self._episodes))

    def __len__(self) -> int:
        return len(self._episodes)

    def __iter__(self) -> Iterator[Episode]:
        return iter(self._episodes)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Demos: ...
    def __getitem__(self, index: int | slice) -> Episode | Demos:
        if isinstance(index, slice):
            return self.unchecked(self._episodes[index], self.source)
        return self._episodes[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Demos) and self.source == other.source and self._episodes == other._episodes

    def __repr__(self) -> str:
        return f"Demos({len(self):,} episodes, {self.total_steps:,} steps, from {self.source})"

    def filter(self, keep: Callable[[Episode], Any]) -> Demos:
        return self.unchecked(filter(keep, self), self.source)

    def split(self, fraction: float, seed: int | None = 0) -> tuple[Demos, Demos]:
        """A random `fraction` of the episodes, and the rest. Each part keeps the recorded order."""
        count = round(probability("fraction", fraction) * len(self))
        ranks = np.random.default_rng(None if seed is None else whole_number("seed", seed, 0)).permutation(len(self))
        first, rest = ([self[int(at)] for at in np.flatnonzero(mask)] for mask in (ranks < count, ranks >= count))
        return self.unchecked(first, self.source), self.unchecked(rest, self.source)

    def merge(self, *others: Demos) -> Demos:
        for other in others:
            self.source.check_same(other.source, "cannot merge these demonstrations")
        source = replace(self.source, lossy=True) if any(other.source.lossy for other in others) else self.source
        return self.unchecked((episode for demos in (self, *others) for episode in demos), source)

    def __add__(self, other: Demos) -> Demos:
        return self.merge(other)

    @property
    def has_rewards(self) -> bool:
        return all(episode.rewards is not None for episode in self)

    def taught(self) -> Demos:
        """What there is to clone: each stretch in which the demonstrator acted, as an episode of its own."""
        if all(episode.actors is None for episode in self):
            return self
        edges = (np.flatnonzero(np.diff(each.taught, prepend=False, append=False)).reshape(-1, 2) for each in self)
        parts = [episode.part(*pair) for episode, pairs in zip(self, edges, strict=True) for pair in pairs.tolist()]
        if not parts:
            raise DemoGridError("there is nothing to clone: a policy took every step of these episodes")
        return Demos.unchecked(parts, self.source)

    def with_next_observations(self) -> Demos:
        """See `Episode.with_next_observations`."""
        return self.unchecked((whole for e in self if (whole := e.with_next_observations()) is not None), self.source)

    def transitions(self) -> Transitions:
        """Every step, end to end, but for a last one that neither terminates nor has a next observation."""
        if not (demos := self.with_next_observations()):
            raise DemoGridError("there are no demonstrations")
        terminated = np.zeros(demos.total_steps, bool)
        terminated[np.cumsum([len(episode) for episode in demos]) - 1] = [episode.terminated for episode in demos]
        seen = [episode.observations for episode in demos]
        return Transitions(
            observations=join([pick(each, slice(-1)) for each in seen]),
            actions=join([episode.actions for episode in demos]),
            rewards=join([episode.rewards for episode in demos]) if demos.has_rewards else None,
            next_observations=join([pick(each, slice(1, None)) for each in seen]),
            terminated=terminated,
        )

    def verify(
        self, env: EnvName | gym.Env[Any, Any] | None = None, *, wrappers: Wrappers | None = None
    ) -> list[Mismatch]:
        """Replay every episode's actions. Returns the first difference in each episode that has one."""
        if isinstance(env, gym.Env):
            return find_mismatches(self.source, self, env)
        with closing(rebuild(self.source, env, wrappers=wrappers).make()) as remade:
            return find_mismatches(self.source, self, remade)

    def to_imitation(self) -> list[Any]:
        """imitation's `TrajectoryWithRew` objects. It would clone a policy's steps too, so those are left out."""
        return imitation_exchange.export_trajectories(self.source, self.taught())

    @classmethod
    def from_imitation(
        cls,
        trajectories: Iterable[Any] | FilePath,
        env: EnvName | gym.Env[Any, Any],
        *,
        allow_pickle: bool = False,
        success: Any = None,
        ends: str | None = None,
    ) -> Demos:
        """From imitation's trajectories, which do not say what env they are from.

        A path to an .npz is read without pickle. Any other is read by imitation, which can run code from the
        file, so it needs `allow_pickle=True`. `ends` is as in `from_file`.
        """
        if isinstance(trajectories, str | os.PathLike) and Path(trajectories).suffix.lower() == ".npz":
            return cls.from_file(trajectories, env, success=success, ends=ends)
        return cls.unchecked(*imitation_exchange.import_trajectories(trajectories, env, allow_pickle, success, ends))

    def to_minari(self, dataset_id: str) -> Any:
        """Create, and return, a local Minari dataset."""
        return minari_exchange.export_dataset(self.source, self, dataset_id)

    @classmethod
    def from_minari(cls, dataset_id: str, *, env: gym.Env[Any, Any] | None = None) -> Demos:
        """From a local Minari dataset. `env` supplies the spaces if the dataset does not record them."""
        demos = cls(*minari_exchange.import_dataset(dataset_id, env))
        if demos.source.lossy:
            warnings.warn(f"{dataset_id}: {LOSSY}", stacklevel=2)
        return demos


def as_demos(demos: Demos | FilePath) -> Demos:
    """From a `Demos`, a file's path, or "minari:DATASET_ID"."""
    if isinstance(demos, str) and demos.startswith(MINARI):
        return Demos.from_minari(demos.removeprefix(MINARI))
    if isinstance(demos, str | os.PathLike):
        from gym_demogrid.data.tables import is_table

        if is_table(demos):
            raise DemoGridError(
                f"{demos} is not a demonstration file. Read it with Demos.from_file, or `demogrid convert`"
            )
        return Demos.load(demos)
    if not isinstance(demos, Demos):
        raise DemoGridError(f"demos must be a Demos or the path of a demonstration file, not {type(demos).__name__}")
    return demos
