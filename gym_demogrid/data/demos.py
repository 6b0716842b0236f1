"""A set of demonstrations from one env."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, overload

import gymnasium as gym
import numpy as np

from gym_demogrid.data import imitation_exchange, minari_exchange
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.file import read_file, write_episodes
from gym_demogrid.data.replaying import Mismatch, find_mismatches
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import join, pick
from gym_demogrid.errors import DemoGridError, probability, whole_number
from gym_demogrid.files import FilePath, new_file
from gym_demogrid.recipes.rebuilding import rebuild
from gym_demogrid.recipes.recipe import EnvName, Wrappers

MINARI = "minari:"


class Transitions(NamedTuple):
    observations: Any
    actions: Any
    rewards: np.ndarray
    next_observations: Any
    terminated: np.ndarray


class Demos(Sequence[Episode]):
    """A sequence of episodes. `source` is the env they come from, or a description of it."""

    def __init__(self, episodes: Iterable[Episode], source: Source | gym.Env[Any, Any]) -> None:
        self.source = source if isinstance(source, Source) else Source.of(source)
        self._episodes = list(episodes)
        for number, episode in enumerate(self._episodes):
            try:
                episode.check(self.observation_space, self.action_space)
            except DemoGridError as error:
                raise DemoGridError(f"episode {number}: {error}") from None

    @classmethod
    def _of_checked(cls, source: Source, episodes: list[Episode]) -> "Demos":
        demos = cls([], source)
        demos._episodes = episodes
        return demos

    @classmethod
    def load(cls, path: FilePath, *, salvage: bool = False) -> "Demos":
        """Read a demonstration file. With `salvage`, read the whole episodes of a damaged one."""
        return cls._of_checked(*read_file(Path(path).expanduser(), salvage))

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
    def __getitem__(self, index: slice) -> "Demos": ...
    def __getitem__(self, index: int | slice) -> "Episode | Demos":
        if isinstance(index, slice):
            return self._of_checked(self.source, self._episodes[index])
        return self._episodes[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Demos) and self.source == other.source and self._episodes == other._episodes

    def __repr__(self) -> str:
        return f"Demos({len(self):,} episodes, {self.total_steps:,} steps, from {self.source})"

    def filter(self, keep: Callable[[Episode], Any]) -> "Demos":
        return self._of_checked(self.source, [episode for episode in self if keep(episode)])

    def split(self, fraction: float, seed: int | None = 0) -> tuple["Demos", "Demos"]:
        """A random `fraction` of the episodes, and the rest. Each part keeps the recorded order."""
        count = round(probability("fraction", fraction) * len(self))
        ranks = np.random.default_rng(None if seed is None else whole_number("seed", seed, 0)).permutation(len(self))
        first, rest = ([self[int(at)] for at in np.flatnonzero(mask)] for mask in (ranks < count, ranks >= count))
        return self._of_checked(self.source, first), self._of_checked(self.source, rest)

    def merge(self, *others: "Demos") -> "Demos":
        for other in others:
            self.source.check_same(other.source, "cannot merge these demonstrations")
        return self._of_checked(self.source, [episode for demos in (self, *others) for episode in demos])

    def __add__(self, other: "Demos") -> "Demos":
        return self.merge(other)

    def transitions(self) -> Transitions:
        """Every step of every episode, end to end."""
        if not self:
            raise DemoGridError("there are no demonstrations")
        terminated = np.zeros(self.total_steps, bool)
        terminated[np.cumsum([len(episode) for episode in self]) - 1] = [episode.terminated for episode in self]
        return Transitions(
            observations=join([pick(episode.observations, slice(-1)) for episode in self]),
            actions=join([episode.actions for episode in self]),
            rewards=join([episode.rewards for episode in self]),
            next_observations=join([pick(episode.observations, slice(1, None)) for episode in self]),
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
        """imitation's `TrajectoryWithRew` objects."""
        return imitation_exchange.export_trajectories(self.source, self)

    @classmethod
    def from_imitation(
        cls,
        trajectories: Iterable[Any] | FilePath,
        env: EnvName | gym.Env[Any, Any],
        *,
        allow_pickle: bool = False,
        success: Any = None,
    ) -> "Demos":
        """From imitation's trajectories, which do not say what env they are from.

        A path is read by imitation, which can run code from the file, so it needs `allow_pickle=True`.
        """
        return cls(*imitation_exchange.import_trajectories(trajectories, env, allow_pickle, success))

    def to_minari(self, dataset_id: str) -> Any:
        """Create, and return, a local Minari dataset."""
        return minari_exchange.export_dataset(self.source, self, dataset_id)

    @classmethod
    def from_minari(cls, dataset_id: str, *, env: gym.Env[Any, Any] | None = None) -> "Demos":
        """From a local Minari dataset. `env` supplies the spaces if the dataset does not record them."""
        return cls(*minari_exchange.import_dataset(dataset_id, env))


def as_demos(demos: "Demos | FilePath") -> Demos:
    """From a `Demos`, a file's path, or "minari:DATASET_ID"."""
    if isinstance(demos, str) and demos.startswith(MINARI):
        return Demos.from_minari(demos.removeprefix(MINARI))
    if isinstance(demos, str | os.PathLike):
        return Demos.load(demos)
    if not isinstance(demos, Demos):
        raise DemoGridError(f"demos must be a Demos or the path of a demonstration file, not {type(demos).__name__}")
    return demos
