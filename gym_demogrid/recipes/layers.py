"""An env as a stack of wrappers, and which of them can change its episodes."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

Env = gym.Env[Any, Any]

CHECKS = ("OrderEnforcing", "PassiveEnvChecker")  # What `gym.make` adds, below its time limit.
_WATCHERS = ("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering")
_PASSIVE = {*CHECKS, *_WATCHERS, "TimeLimit", "stable_baselines3.common.monitor:Monitor"}
_ONE_FOR_ONE = (gym.ObservationWrapper, gym.RewardWrapper, gym.ActionWrapper)
_KEEP_THEIR_OWN_LIMIT = {"GridEnv", "TransformBanditEnv", "MiniGridEnv"}


class OutsideSpec(gym.Wrapper[Any, Any, Any, Any]):
    """The base of this package's wrappers, which leave episodes as they are.

    It is left out of the spec: an env remade from that, for evaluation say, must not record or start halfway.
    """

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec


def layers(env: Env) -> list[Any]:
    """The wrappers, from the inside out."""
    return [*layers(env.env), env] if isinstance(env, gym.Wrapper) else []


def wrapper_name(module: str, name: str) -> str:
    """Gymnasium's own go by their bare names, which is what marks them as safe to rebuild from a file."""
    return name if module.startswith("gymnasium.wrappers.") else f"{module}:{name}"


def name_of(layer: Any) -> str:
    return wrapper_name(type(layer).__module__, type(layer).__name__)


def is_passive(name: str) -> bool:
    return name in _PASSIVE


def class_names(env: Env) -> set[str]:
    """Of the unwrapped env and its bases, to know a third party's env without importing it."""
    return {base.__name__ for base in type(env.unwrapped).__mro__}


def altering_layers(env: Env) -> list[Any]:
    """The wrappers that may change what an episode holds, from the inside out.

    A time limit is among them only where it may count other steps than the env's, as outside a frame skip.
    """
    found, counts_the_envs_steps = [], True
    for layer in layers(env):
        name = name_of(layer)
        if name in CHECKS:
            counts_the_envs_steps = True  # Whatever lies below came with the id.
        elif name == "TimeLimit":
            if not counts_the_envs_steps:
                found.append(layer)
        elif not (is_passive(name) or isinstance(layer, OutsideSpec)):
            found.append(layer)
            counts_the_envs_steps &= isinstance(layer, _ONE_FOR_ONE)
    return found


def limits_in(wrappers: list[Any]) -> list[int]:
    return [layer._max_episode_steps for layer in wrappers if isinstance(layer, gym.wrappers.TimeLimit)]


def time_limit(env: Env) -> int | None:
    """No episode is longer. An attribute that is merely called `max_steps` says nothing."""
    inner: Any = env.unwrapped
    own = [inner.max_steps] if class_names(env) & _KEEP_THEIR_OWN_LIMIT else []
    limits = [*limits_in(layers(env)), *own]
    return int(min(limits)) if limits else None


class Tap(OutsideSpec):
    """Notes what the env below it gives, before the wrappers above can change that."""

    reward, total_reward, terminated, _begins = 0.0, 0.0, False, True

    @classmethod
    def below(cls, layer: Any) -> Tap:
        if not isinstance(layer.env, cls):
            layer.env = cls(layer.env)
        return layer.env

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._begins = True  # A vector env resets before anyone has read the last episode's total.
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        _, reward, self.terminated, _, _ = result = self.env.step(action)
        self.reward = float(reward)
        self.total_reward, self._begins = self.reward + (0.0 if self._begins else self.total_reward), False
        return result
