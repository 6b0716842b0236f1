"""Playing a recorded episode's actions again."""

import secrets
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.data.dynamics import Dynamics, shift_message
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import map_leaves, pick, same, snapshot, stack
from gym_demogrid.errors import DemoGridError

_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")}


class Stream:
    """Numbers the resets of one env, since an episode without a seed follows from the one before it."""

    def __init__(self) -> None:
        self.id, self.resets = secrets.randbits(63), 0

    def next_origin(self, generator: np.random.Generator | None = None) -> dict[str, Any]:
        """Call this before the reset, with the env's generator where it can be reached."""
        self.resets += 1
        state = generator.bit_generator.state if isinstance(generator, np.random.Generator) else None
        return {"stream": self.id, "reset": self.resets, "random": state}


def _place(episode: Episode, shift: int = 0) -> tuple[int, int] | None:
    match episode.origin:
        case {"stream": int(stream), "reset": int(reset)}:
            return stream, reset + shift
    return None


def stands_alone(episode: Episode) -> bool:
    """Whether it can be replayed without the episodes before it."""
    return episode.seed is not None or bool((episode.origin or {}).get("random"))


def start(env: gym.Env[Any, Any], episode: Episode, follows: bool = False) -> tuple[Any, dict[str, Any]]:
    """`follows` says that the env has just played the episode before this one."""
    if episode.seed is None and not follows:
        env.unwrapped.np_random = _generator((episode.origin or {})["random"])
    return env.reset(seed=None if episode.seed is None else int(episode.seed), options=snapshot(episode.options))


class Replayer:
    def __init__(self, episodes: Sequence[Episode], env: gym.Env[Any, Any]) -> None:
        self.env = env
        self._by_place = {_place(episode): episode for episode in episodes if _place(episode)}
        self.just_played: Episode | None = None

    def _before(self, episode: Episode) -> Episode | None:
        return self._by_place.get(_place(episode, -1))

    def _can_start(self, episode: Episode) -> bool:
        return self._follows(episode) or stands_alone(episode)

    def _follows(self, episode: Episode) -> bool:
        return self.just_played is not None and self._before(episode) is self.just_played

    def reset(self, episode: Episode) -> tuple[Any, dict[str, Any]]:
        """Put the env at the episode's start, first replaying the episodes that it follows from, if it must."""
        chain = [episode]
        while not self._can_start(chain[-1]):
            if (before := self._before(chain[-1])) is None:
                raise DemoGridError("it cannot be replayed: it has no seed, and nothing that it follows from is here")
            chain.append(before)
        for earlier in reversed(chain[1:]):
            self._start(earlier)
            for _ in self.steps(earlier):
                pass
        return self._start(episode)

    def _start(self, episode: Episode) -> tuple[Any, dict[str, Any]]:
        follows, self.just_played = self._follows(episode), None
        return start(self.env, episode, follows)

    def steps(self, episode: Episode) -> Iterator[tuple[Any, Any, bool, bool, dict[str, Any]]]:
        space = self.env.action_space
        if isinstance(space, gym.spaces.Discrete):  # Tested here, since `contains` takes longer than a step.
            legal = range(int(space.start), int(space.start + space.n))
            for action, number in zip(episode.actions, episode.actions.tolist(), strict=True):
                if isinstance(number, float) or number not in legal:
                    raise DemoGridError(f"the action {action} is not in {space}")
                yield self.env.step(action)
        else:
            for step in range(len(episode)):
                yield self.env.step(map_leaves(snapshot, pick(episode.actions, step)))
        self.just_played = episode


def _generator(state: Any) -> np.random.Generator:
    try:
        bits = _BIT_GENERATORS[state["bit_generator"]]()
        bits.state = state
    except KeyError, TypeError, ValueError, OverflowError:
        raise DemoGridError("it cannot be replayed: its random state is of an unknown kind") from None
    return np.random.Generator(bits)


@dataclass(frozen=True)
class Mismatch:
    """Step 0 is the reset, and step n is what followed the nth action."""

    episode: int
    step: int
    problem: str

    def __str__(self) -> str:
        return f"episode {self.episode}, step {self.step}: {self.problem}"


def _check_same(what: str, recorded: Any, replayed: Any) -> None:
    if not same(recorded, replayed):
        raise DemoGridError(f"the {what} differs: recorded {_shown(recorded)}, replayed {_shown(replayed)}")


def _shown(value: Any) -> str:
    with np.printoptions(threshold=12, edgeitems=2):
        return textwrap.shorten(str(value), 200, placeholder=" ...")


def check_observation(
    space: gym.Space[Any], episode: Episode, step: int, observation: Any, lossy: bool = False
) -> None:
    """Images that are `lossy` are passed over, and so is a last observation that was never stored."""
    if step == len(episode) == episode.observation_count:
        return
    recorded = episode.observations
    alike = type(observation) is type(recorded) is np.ndarray and observation.dtype == recorded.dtype
    if alike and observation.tobytes() == recorded[step].tobytes():  # The usual case, many times quicker.
        return
    pair = pick(recorded, step), pick(stack(space, [observation]), 0)
    _check_same("observation", *(map_leaves(lambda v: None if np.ndim(v) > 1 else v, pair) if lossy else pair))


def _first_mismatch(replayer: Replayer, number: int, episode: Episode, lossy: bool) -> Mismatch | None:
    step, space = 0, replayer.env.observation_space
    try:
        check_observation(space, episode, 0, replayer.reset(episode)[0], lossy)
        steps = replayer.steps(episode)
        for step in range(1, len(episode) + 1):
            observation, reward, terminated, truncated, _ = next(steps)
            check_observation(space, episode, step, observation, lossy)
            # Vector envs and other libraries hand rewards over in single precision.
            if episode.rewards is not None and np.float32(reward) != episode.rewards[step - 1]:
                _check_same("reward", float(episode.rewards[step - 1]), float(reward))
            last = step == len(episode)
            ending = bool(last and episode.terminated), bool(last and episode.truncated)
            _check_same("ending (terminated, truncated)", ending, (bool(terminated), bool(truncated)))
        next(steps, None)
    except DemoGridError as error:
        return Mismatch(number, step, str(error))
    return None


def _first_false_step(dynamics: Dynamics, number: int, episode: Episode) -> Mismatch | None:
    """For an episode that has no seed: each step is taken from its own observation."""
    for at in range(len(episode)):
        following, reward, terminated = dynamics.step(episode.observations[at], episode.actions[at])
        if at + 1 < episode.observation_count and not np.allclose(following, episode.observations[at + 1], 1e-3, 1e-4):
            recorded = _shown(episode.observations[at + 1])
            return Mismatch(
                number, at + 1, f"the observation differs: recorded {recorded}, replayed {_shown(following)}"
            )
        if episode.rewards is not None and not np.isclose(reward, episode.rewards[at], 1e-3, 1e-4):
            return Mismatch(
                number, at + 1, f"the reward differs: recorded {episode.rewards[at]:g}, replayed {reward:g}"
            )
        if terminated != (episode.terminated and at + 1 == len(episode)):
            return Mismatch(number, at + 1, f"the env {'terminates' if terminated else 'does not terminate'} here")
    return None


def find_mismatches(source: Source, episodes: Sequence[Episode], env: gym.Env[Any, Any]) -> list[Mismatch]:
    source.check_fits(env.observation_space, env.action_space)
    replayer = Replayer(episodes, env)
    # In the order of each env's resets, every episode is played just once.
    order = sorted(range(len(episodes)), key=lambda number: _place(episodes[number]) or (0, 0))
    dynamics, found = Dynamics.of(env), list[Mismatch]()
    for number in order:
        episode = episodes[number]
        if dynamics and episode.seed is None and not episode.origin:
            mismatch = _first_false_step(dynamics, number, episode)
        else:
            mismatch = _first_mismatch(replayer, number, episode, source.lossy)
        found += filter(None, [mismatch])
    with suppress(DemoGridError):  # An action outside the space has been named already.
        if found and dynamics and (shift := dynamics.shift_of([episodes[each.episode] for each in found])):
            found = [replace(each, problem=shift_message(shift)) for each in found]
    return sorted(found, key=lambda mismatch: mismatch.episode)
