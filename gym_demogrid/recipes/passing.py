"""Passing recorded episodes through wrappers that they were not recorded with."""

import copy
import math
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.data.episode import Episode
from gym_demogrid.data.reader import spilled
from gym_demogrid.data.replaying import stands_alone, start
from gym_demogrid.data.source import SpacesOnlyEnv
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import join, pick, same, snapshot
from gym_demogrid.errors import DemoGridError
from gym_demogrid.playing import Step
from gym_demogrid.recipes.differences import close
from gym_demogrid.recipes.layers import Env, altering_layers, layers, name_of
from gym_demogrid.recipes.statistics import running_layers
from gym_demogrid.recipes.success import SuccessRule


class DoesNotReplay(Exception):
    """The env cannot be made to play an episode again."""


class ChangesActions(DemoGridError):
    """The wrappers take other actions than they are given, or more of them."""


class Playback(SpacesOnlyEnv):
    """Gives what one episode gave. It has none of the env's state, so a wrapper that reads that fails aloud."""

    episode: Episode
    at = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.at = 0
        return self._observation(), self._info()

    def step(self, action: Any) -> Step:
        episode = self.episode
        if self.at == len(episode) or not _same_action(self.action_space, pick(episode.actions, self.at), action):
            raise ChangesActions
        self.at += 1
        last = self.at == len(episode)
        reward = float(episode.rewards[self.at - 1])
        return self._observation(), reward, last and episode.terminated, last and episode.truncated, self._info()

    def _observation(self) -> Any:
        return snapshot(pick(self.episode.observations, self.at))

    def _info(self) -> dict[str, Any]:
        return dict(self.episode.infos[self.at]) if self.episode.infos else {}


def _same_action(space: gym.Space[Any], recorded: Any, given: Any) -> bool:
    """An action beyond a Box's bounds was clipped by the env, as ClipAction now clips it."""
    boxed = isinstance(space, gym.spaces.Box)
    return same(recorded, given) or (boxed and close(np.clip(recorded, space.low, space.high), given))  # type: ignore[attr-defined]


class Passage:
    """A stack of wrappers, `top`, over something that gives recorded steps."""

    def __init__(self, top: Env, playback: Playback, live: bool) -> None:
        self.top, self._playback, self._live = top, playback, live

    @classmethod
    def over_recording(cls, env: Env, inner: Env) -> Passage:
        """Copies of the wrappers around `inner`. The env itself is not touched."""
        playback = Playback(inner.observation_space, inner.action_space)
        playback.np_random, altering = np.random.default_rng(0), altering_layers(env)
        top: Env = playback
        for layer in layers(env)[len(layers(inner)) :]:
            if layer in altering or name_of(layer) == "TimeLimit":
                top = copy.deepcopy(layer, {id(env.unwrapped): playback, id(layer.env): top})
        return cls(top, playback, live=False)

    @classmethod
    def over_env(cls, env: Env, inner: Env) -> Passage:
        """The env itself, which this takes over, so that wrappers may read its state. It must follow the episode."""
        playback = Playback(inner.observation_space, inner.action_space)
        real_reset, real_step, scales = inner.reset, inner.step, bool(running_layers(inner))

        def check(recorded: Any, replayed: Any) -> None:
            if not (scales or close(recorded, replayed)):
                raise DoesNotReplay

        def reset(**arguments: Any) -> tuple[Any, dict[str, Any]]:
            observation, info = real_reset(**arguments)
            check(playback.reset()[0], observation)
            return observation, info

        def step(action: Any) -> Step:
            recorded = playback.step(action)
            try:
                observation, reward, terminated, _, info = real_step(action)
            except gym.error.ResetNeeded:
                raise DoesNotReplay from None
            check(recorded[:2], (observation, float(reward)))
            if terminated != recorded[2]:
                raise DoesNotReplay
            return observation, reward, terminated, recorded[3], info

        vars(inner).update(reset=reset, step=step)
        return cls(env, playback, live=True)

    def play(self, episodes: list[Episode], rule: SuccessRule) -> tuple[list[Episode], list[float]]:
        """The episodes as the wrappers give them, and the return that each counts for."""
        if self._live and not all(map(stands_alone, episodes)):
            raise DoesNotReplay
        tape, returns = Tape.of(self.top, success=rule), list[float]()

        def passed(episode: Episode) -> Episode:
            # What is missing gets a stand-in for the wrappers to work on, and is missing again afterwards.
            lacks_last, lacks_rewards = episode.observation_count == len(episode), episode.rewards is None
            whole = episode.changed(rewards=np.zeros(len(episode))) if lacks_rewards else episode
            if lacks_last:
                whole = whole.changed(
                    observations=join([whole.observations, pick(whole.observations, slice(-1, None))])
                )
            result = self._play(whole, tape)
            returns.append(math.nan if lacks_rewards else tape.referee.counted(result.total_reward))
            if lacks_last and len(result) == len(episode):
                result = result.changed(observations=pick(result.observations, slice(-1)))
            return result.changed(rewards=None, success=None) if lacks_rewards else result

        return list(spilled(map(passed, episodes))), returns

    def _play(self, episode: Episode, tape: Tape) -> Episode:
        self._playback.episode = episode
        observation, info = start(self.top, episode) if self._live else self.top.reset()
        tape.begin(observation, info, episode.seed, episode.options, episode.origin)
        for at in range(len(episode)):
            action = pick(episode.actions, at)
            step = self.top.step(snapshot(action))
            if self._playback.at != at + 1:
                raise ChangesActions
            tape.add(action, *step)
            if step[2] or step[3]:  # A wrapper may end it sooner.
                break
        passed = tape.episode()
        assert passed is not None
        actors = None if episode.actors is None else episode.actors[: len(passed)]
        return passed.changed(infos=episode.infos[: len(passed) + 1], actors=actors)
