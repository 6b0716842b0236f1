"""Which env a set of demonstrations comes from."""

import inspect
import re
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from gym_demogrid.data.codec import Unstored, storable
from gym_demogrid.data.spaces import same_space, space_from_data, space_to_data
from gym_demogrid.data.trees import same
from gym_demogrid.errors import DemoGridError, one_of

# These say how envs are shown or batched, not what they do.
_NOT_SETTINGS = ("render_mode", "num_envs", "vectorization_mode", "vector_kwargs", "wrappers", "autoreset_mode")
_PASSIVE_WRAPPERS = (
    "Record",
    "Render",
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "TimeLimit",
)


@dataclass(eq=False)
class Source:
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    env_id: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)  # For `gym.make`; defaults are left out.
    wrappers: list[Any] = field(default_factory=list)  # The name and arguments of each one that may alter the data.

    @classmethod
    def of(cls, env: gym.Env[Any, Any]) -> "Source":
        """Described from the live env, not from what its id stands for."""
        return cls.of_spec(env.observation_space, env.action_space, env.spec, env.unwrapped)

    @classmethod
    def of_spec(cls, observation_space: Any, action_space: Any, spec: EnvSpec | None, inner: Any = None) -> "Source":
        if spec is None:
            return cls(observation_space, action_space)
        kwargs = {"max_episode_steps": spec.max_episode_steps, **spec.kwargs, **getattr(inner, "portable_kwargs", {})}
        defaults = _defaults(spec.id, inner)
        changed = {
            name: storable(value)
            for name, value in kwargs.items()
            if name not in _NOT_SETTINGS and not (name in defaults and same(storable(value), storable(defaults[name])))
        }
        wrappers = [[w.name, storable(w.kwargs)] for w in spec.additional_wrappers if alters_data(w.name)]
        return cls(observation_space, action_space, spec.id, changed, wrappers)

    def to_data(self) -> dict[str, Any]:
        spaces = {name: space_to_data(getattr(self, name)) for name in ("observation_space", "action_space")}
        return {**vars(self), **spaces}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Source":
        spaces = {name: space_from_data(data[name]) for name in ("observation_space", "action_space")}
        source = cls(**{**data, **spaces})
        well_formed = (
            isinstance(source.env_id, str | None)
            and isinstance(source.env_kwargs, dict)
            and all(isinstance(name, str) for name in source.env_kwargs)
            and all(isinstance(name, str) for name, _ in source.wrappers)
        )
        if not well_formed:
            raise ValueError("its env is described wrongly")
        return source

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Source)
            and same_space(self.observation_space, other.observation_space)
            and same_space(self.action_space, other.action_space)
            and same([self.env_id, self.env_kwargs, self.wrappers], [other.env_id, other.env_kwargs, other.wrappers])
        )

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={_brief(value)}" for name, value in self.env_kwargs.items())
        wrapped = "".join(f" in {name}" for name, _ in self.wrappers)
        return f"{self.env_id or 'an unregistered env'}{f' ({settings})' if settings else ''}{wrapped}"

    def check_fits(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], owner: str = "the demonstrations"
    ) -> None:
        for name, ours, theirs in (
            ("observation", self.observation_space, observation_space),
            ("action", self.action_space, action_space),
        ):
            if not same_space(ours, theirs):
                raise DemoGridError(f"the {name} space of {owner}, from {self}, is {ours}, but the env has {theirs}")

    def check_same(self, other: "Source", refusal: str) -> None:
        if self != other:
            if str(self) == str(other):
                self.check_fits(other.observation_space, other.action_space)
                raise DemoGridError(f"{refusal}: both are {self}, but with different settings")
            raise DemoGridError(f"{refusal}: one is from {self} and the other from {other}")

    def make_env(self, env_id: str | None = None, **kwargs: Any) -> gym.Env[Any, Any]:
        """The env again, without its wrappers. Only an id that the caller gives may import a module."""
        if env_id is None and self.env_id not in gym.registry:
            raise DemoGridError(
                f"these demonstrations are from {self}, which is not registered. "
                "Name the env with the module that registers it, as in --env MODULE:ID"
            )
        missing = [
            name for name, value in self.env_kwargs.items() if isinstance(value, Unstored) and name not in kwargs
        ]
        if missing:
            raise DemoGridError(
                f"cannot make {self.env_id} again: its {missing[0]} was not plain data. Pass the env itself"
            )
        return make_env(env_id or str(self.env_id), **{**self.env_kwargs, **kwargs})


def alters_data(wrapper_name: str) -> bool:
    return not wrapper_name.startswith(_PASSIVE_WRAPPERS)


class SpacesOnlyEnv(gym.Env[Any, Any]):
    """For libraries that ask for an env and need only its spaces."""

    def __init__(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space


def time_limit(env: gym.Env[Any, Any]) -> int | None:
    """From the spec, or from the `max_steps` that our envs and Minigrid's keep themselves."""
    limits = env.spec and env.spec.max_episode_steps, getattr(env.unwrapped, "max_steps", None)
    return min((limit for limit in limits if isinstance(limit, int)), default=None)


def make_env(env: str | EnvSpec, **kwargs: Any) -> gym.Env[Any, Any]:
    """`gym.make`, with a wrong id or argument reported as bad input."""
    try:
        return gym.make(env, **kwargs)
    except (DemoGridError, OSError):
        raise
    except Exception as error:  # An env's constructor may answer a bad argument with anything.
        cause = f"{type(error).__name__}: {error}"
        if misspelt := re.search(r"unexpected keyword argument '(\w+)'", cause):
            cause = _nearest_argument(env, misspelt[1]) or cause
        raise DemoGridError(f"cannot make {getattr(env, 'id', env)}: {cause}") from error


def _nearest_argument(env: str | EnvSpec, name: str) -> str | None:
    spec = env if isinstance(env, EnvSpec) else gym.registry.get(env.rpartition(":")[2])
    try:
        if spec is not None:
            one_of("argument", name, [*inspect.signature(env_creator(spec)).parameters, "max_episode_steps"])
    except DemoGridError as error:
        return str(error)
    return None


def env_creator(spec: EnvSpec) -> Any:
    """The class or function behind a spec, which may only name it."""
    return load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point


def _defaults(env_id: str, inner: Any) -> dict[str, Any]:
    parameters = inspect.signature(type(inner).__init__).parameters.values()
    defaults = {"max_episode_steps": None, **{p.name: p.default for p in parameters if p.default is not p.empty}}
    if env_id in gym.registry:
        registered = gym.registry[env_id]
        defaults |= {"max_episode_steps": registered.max_episode_steps, **registered.kwargs}
    return defaults


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
