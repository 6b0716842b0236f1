"""What a file says about its env: a description in plain data, which chooses no code."""

import shlex
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from gym_demogrid.data.codec import storable
from gym_demogrid.data.spaces import fits, same_space, space_from_data, space_to_data
from gym_demogrid.data.trees import same
from gym_demogrid.errors import DemoGridError
from gym_demogrid.recipes import layers
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.naming import package_of, signature_of
from gym_demogrid.recipes.offers import grid_inside
from gym_demogrid.recipes.recipe import LIMIT, EnvName, Recipe
from gym_demogrid.recipes.statistics import Moments, frozen_moments
from gym_demogrid.recipes.success import Referee, SuccessRule

# These say how envs are shown or batched, not what they do.
_NOT_SETTINGS = ("render_mode", "num_envs", "vectorization_mode", "vector_kwargs", "wrappers", "autoreset_mode")
LOSSY = "its images were stored as JPEG, which is lossy, so they are not exactly what the env shows"
_SPACES = ("observation_space", "action_space")


@dataclass(eq=False)
class Source:
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    env_id: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)  # For `gym.make`; defaults are left out.
    wrappers: list[Any] = field(default_factory=list)  # The name and arguments of each one that may alter the data.
    env_class: str | None = None  # The name of the unwrapped env's, where there is no id.
    success: str | None = None  # The rule's text, unless it is the usual one.
    statistics: Moments = field(default_factory=dict)  # Those of its wrappers that were frozen.
    evaluation: Source | None = None
    typed: dict[str, list[str]] = field(default_factory=dict)  # Only ever shown: the options that name its code.
    lossy: bool = False  # Its images went through lossy compression.

    @classmethod
    def of(cls, env: Env, recipe: Recipe | None = None) -> Source:
        """Described from the live env, not from what its id stands for. Its `recipe` adds what that cannot tell."""
        inner, altering = env.unwrapped, layers.altering_layers(env)
        if inner.spec is None:
            env_class = None if isinstance(inner, SpacesOnlyEnv) else type(inner).__name__
            source = cls(env.observation_space, env.action_space, env_class=env_class)
        else:
            limits = layers.limits_in([layer for layer in layers.layers(env) if layer not in altering])
            spec = replace(inner.spec, max_episode_steps=min(limits, default=None), additional_wrappers=())
            source = cls.of_spec(env.observation_space, env.action_space, spec, inner)
        source.wrappers = [[layers.name_of(layer), storable(_arguments(layer))] for layer in altering]
        source.statistics = frozen_moments(env)
        if recipe is not None:
            source.success, source.typed = recipe.success.text, source.typed | recipe.typed()
        return source

    @classmethod
    def of_spec(cls, observation_space: Any, action_space: Any, spec: EnvSpec | None, inner: Any = None) -> Source:
        if spec is None:
            return cls(observation_space, action_space)
        grid = inner and grid_inside(inner)
        kwargs = {LIMIT: spec.max_episode_steps, **spec.kwargs, **(grid.portable_kwargs if grid else {})}
        defaults = default_kwargs(spec.id, inner)
        changed = {
            name: storable(value)
            for name, value in kwargs.items()
            if name not in _NOT_SETTINGS and not (name in defaults and same(storable(value), storable(defaults[name])))
        }
        listed = ((layers.wrapper_name(w.entry_point.partition(":")[0], w.name), w) for w in spec.additional_wrappers)
        wrappers = [[name, storable(wrapper.kwargs)] for name, wrapper in listed if not layers.is_passive(name)]
        return cls(observation_space, action_space, spec.id, changed, wrappers, typed=_how_to_import(spec))

    def to_data(self) -> dict[str, Any]:
        spaces = {name: space_to_data(vars(self)[name]) for name in _SPACES}
        return {**vars(self), **spaces, "evaluation": self.evaluation and self.evaluation.to_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Source:
        source = cls(**{**data, **{name: space_from_data(data[name]) for name in _SPACES}})
        texts = [*source.env_kwargs.keys(), *(name for name, _ in source.wrappers)]
        texts += [word for option, words in source.typed.items() for word in (option, *words)]
        well_formed = (
            all(isinstance(text, str | None) for text in (source.env_id, source.env_class, source.success))
            and all(isinstance(text, str) for text in texts)
            and all(moments.keys() == {"mean", "var", "count"} for moments in source.statistics.values())
        )
        if not well_formed:
            raise ValueError("its env is described wrongly")
        if source.evaluation is not None:
            source.evaluation = cls.from_data(data["evaluation"] | {"evaluation": None})
        return source

    @property
    def is_known(self) -> bool:
        """False where only the spaces were given or stored."""
        return bool(self.env_id or self.env_class)

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, Source) and all(same_space(vars(self)[n], vars(other)[n]) for n in _SPACES)):
            return False
        if not (self.is_known and other.is_known):
            return self.env_id == other.env_id and self.success == other.success
        described = ([s.env_id, s.env_class, s.env_kwargs, s.success, s.statistics] for s in (self, other))
        return same(*described) and same_wrappers(self.wrappers, other.wrappers)

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={brief(value)}" for name, value in self.env_kwargs.items())
        wrapped = "".join(f" in {short_name(name)}" for name, _ in self.wrappers)
        return (
            f"{self.env_id or self.env_class or 'an unregistered env'}{f' ({settings})' if settings else ''}{wrapped}"
        )

    @property
    def made_with(self) -> str:
        return shlex.join(word for option, words in self.typed.items() for word in (option, *words))

    def referee(self) -> Referee:
        rule = SuccessRule.of(self.success, may_import=False)
        return Referee.of_id(self.env_id, (name for name, _ in self.wrappers), rule)

    def check_fits(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], owner: str = "the demonstrations"
    ) -> None:
        for name, ours, theirs in (
            ("observation", self.observation_space, observation_space),
            ("action", self.action_space, action_space),
        ):
            if not fits(ours, theirs):
                raise DemoGridError(f"the {name} space of {owner}, from {self}, is {ours}, but the env has {theirs}")

    def check_same(self, other: Source, refusal: str) -> None:
        if self.success != other.success:
            rules = " and ".join(source.success or "the usual one" for source in (self, other))
            raise DemoGridError(f"{refusal}: they have different success rules, {rules}")
        if self != other:
            if str(self) == str(other):
                self.check_fits(other.observation_space, other.action_space)
                raise DemoGridError(f"{refusal}: both are {self}, but with different settings")
            raise DemoGridError(f"{refusal}: one is from {self} and the other from {other}")
        if None not in (pair := [source._unrecorded_arguments() for source in (self, other)]) and pair[0] != pair[1]:
            raise DemoGridError(f"{refusal}: one was made with {pair[0]} and the other with {pair[1]}")

    def _unrecorded_arguments(self) -> str | None:
        """Those of wrappers that keep no record of them, where the user typed them."""
        silent = {name for name, kwargs in self.wrappers if kwargs is None}
        typed = [text for text in self.typed.get("--wrapper", ()) if text.partition("(")[0].strip() in silent]
        return " ".join(text.replace(" ", "") for text in typed) or None

    def make_env(self, env: EnvName | None = None, **kwargs: Any) -> Env:
        """The env again, with its wrappers. Only an `env` that the caller gives may import a module."""
        from gym_demogrid.recipes.rebuilding import rebuild

        return rebuild(self, env, kwargs).make()


class SpacesOnlyEnv(gym.Env[Any, Any]):
    """For libraries that ask for an env and need only its spaces."""

    def __init__(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space


def short_name(wrapper: str) -> str:
    return wrapper.rpartition(":")[2]


def same_wrappers(first: list[Any], second: list[Any]) -> bool:
    """By name, since a class can move, and by the arguments that both have recorded, since versions add some."""
    if [short_name(name) for name, _ in first] != [short_name(name) for name, _ in second]:
        return False
    pairs = [(ours, theirs) for (_, ours), (_, theirs) in zip(first, second, strict=True) if ours and theirs]
    return all(same(ours[key], theirs[key]) for ours, theirs in pairs for key in ours.keys() & theirs.keys())


def default_kwargs(env_id: str, inner: Any) -> dict[str, Any]:
    parameters = signature_of(type(inner).__init__).parameters.values()
    defaults = {LIMIT: None, **{p.name: p.default for p in parameters if p.default is not p.empty}}
    if env_id in gym.registry:
        registered = gym.registry[env_id]
        defaults |= {LIMIT: registered.max_episode_steps, **registered.kwargs}
    return defaults


def brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _arguments(layer: Any) -> dict[str, Any] | None:
    saved = vars(layer).get("_saved_kwargs")  # Where Gymnasium's RecordConstructorArgs keeps them.
    return None if saved is None else {name: value for name, value in saved.items() if name != "env"}


def _how_to_import(spec: EnvSpec) -> dict[str, list[str]]:
    entry = spec.entry_point
    module = package_of(spec.id) or (entry.partition(":")[0] if isinstance(entry, str) else entry and entry.__module__)
    needed = module and module.partition(".")[0] not in ("gymnasium", "gym_demogrid", "__main__")
    return {"--env": [f"{module}:{spec.id}"]} if needed else {}
