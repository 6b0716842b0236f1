"""The one description of how to make an env. See docs/envs.md."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from gym_demogrid.data.trees import own_copy
from gym_demogrid.errors import DemoGridError, one_of, whole_number
from gym_demogrid.recipes.layers import Env, time_limit
from gym_demogrid.recipes.naming import NamedWrapper, import_named, package_of, parse_wrapper, path_of, signature_of
from gym_demogrid.recipes.offers import grid_inside
from gym_demogrid.recipes.statistics import Moments, freeze
from gym_demogrid.recipes.success import SuccessRule

EnvName = str | EnvSpec | Callable[..., Env]  # An id, "module:ID", "module:function", or a factory itself.
Wrappers = Iterable[str | Callable[[Env], Env]]
LIMIT, NO_LIMIT = "max_episode_steps", -1


@dataclass(frozen=True, eq=False)
class Recipe:
    """It holds specs and functions, not names, so that it makes the same env in any process."""

    env: EnvSpec | Callable[..., Env]
    name: str  # As a user would type it.
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    wrappers: tuple[Callable[[Env], Env], ...] = ()
    success: SuccessRule = field(default_factory=SuccessRule)
    statistics: Moments = field(default_factory=dict)  # Wrappers' running statistics, frozen at these values.
    evaluation: Recipe | None = None  # Where that differs.
    registered: tuple[EnvSpec, ...] = ()  # Ids that a factory makes, which another process may not have seen.

    @classmethod
    def of(
        cls,
        env: EnvName,
        kwargs: Mapping[str, Any] | None = None,
        wrappers: Wrappers | None = None,
        success: Any = None,
    ) -> Recipe:
        """From what a user gives, so it may import the modules that they name."""
        if isinstance(env, gym.Env) or not (isinstance(env, str | EnvSpec) or callable(env)):
            raise DemoGridError(f"expected an env id, or a function that returns an env; got {env!r}")
        name = env if isinstance(env, str) else env.id if isinstance(env, EnvSpec) else path_of(env)
        recipe = cls(_find_env(env) if isinstance(env, str) else env, name, success=SuccessRule.of(success))
        listed = [wrappers] if isinstance(wrappers, str) or callable(wrappers) else wrappers or ()
        return replace(recipe.with_kwargs(kwargs or {}), wrappers=tuple(map(_find_wrapper, listed)))

    def with_kwargs(self, given: Mapping[str, Any]) -> Recipe:
        """A user's arguments, over these. Our grids keep their own time limit, so a longer one must reach that."""
        kept = {name: value for name, value in self.kwargs.items() if not (name == "map" and "map_path" in given)}
        recipe = replace(self, kwargs={**kept, **given})
        limit = _limit(given.get(LIMIT))
        if limit and isinstance(self.env, EnvSpec) and "max_steps" not in given and _takes(self.creator, "max_steps"):
            with replace(recipe, wrappers=()).make() as env:
                if (grid := grid_inside(env)) and grid.max_steps < limit:
                    return replace(recipe, kwargs={**recipe.kwargs, "max_steps": limit})
        return recipe

    @property
    def creator(self) -> Any:
        return env_creator(self.env) if isinstance(self.env, EnvSpec) else self.env

    @property
    def for_evaluation(self) -> Recipe:
        return replace(self.evaluation or self, success=self.success, statistics=self.statistics, evaluation=None)

    def make(self, **more: Any) -> Env:
        for spec in self.registered:
            gym.registry.setdefault(spec.id, spec)
        try:
            env = self._make_bare({name: own_copy(value) for name, value in self.kwargs.items()} | more)
        except DemoGridError, OSError:
            raise
        except Exception as error:  # An env's constructor may answer a bad argument with anything.
            raise DemoGridError(f"cannot make {self.name}: {self._cause(error)}") from error
        for wrapper in self.wrappers:
            try:
                env = _checked(wrapper(env), typed_wrapper(wrapper))
            except DemoGridError, OSError:
                raise
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise DemoGridError(f"cannot wrap {self.name} in {typed_wrapper(wrapper)}: {cause}") from error
        return freeze(env, self.statistics)

    def _make_bare(self, kwargs: dict[str, Any]) -> Env:
        limit = _limit(kwargs.pop(LIMIT, None))
        if isinstance(self.env, EnvSpec):
            if limit == NO_LIMIT:  # Gymnasium 0.29 would take it for a limit.
                return gym.make(replace(self.env, max_episode_steps=None), **kwargs)
            return gym.make(self.env, max_episode_steps=limit, **kwargs)
        if limit and _takes(self.env, LIMIT, or_any=True):
            env = _checked(self.env(**kwargs, max_episode_steps=limit), self.name)
        else:
            env = _checked(self.env(**kwargs), self.name)
            env = gym.wrappers.TimeLimit(env, limit) if limit and limit != NO_LIMIT else env
        if limit and time_limit(env) != (None if limit == NO_LIMIT else limit):
            raise DemoGridError(f"{self.name} sets a time limit of its own, which {LIMIT}={limit} cannot lift")
        return env

    def _cause(self, error: Exception) -> str:
        misspelt = re.search(r"unexpected keyword argument '(\w+)'", str(error))
        if misspelt and misspelt[1] == "render_mode":
            return "to be drawn, it must take a render_mode argument"
        try:
            if misspelt:
                one_of("argument", misspelt[1], [*signature_of(self.creator).parameters, LIMIT])
        except DemoGridError as hint:
            return str(hint)
        return f"{type(error).__name__}: {error}"

    def pinned(self, env: Env) -> Recipe:
        """With all that `env`, which it made, took from this process or this disk."""
        spec, grid = env.unwrapped.spec, grid_inside(env)
        portable = (
            grid.portable_kwargs if grid and isinstance(self.env, EnvSpec) and self.kwargs.get("map_path") else {}
        )
        registered = (gym.registry[spec.id],) if spec and spec.id in gym.registry else ()
        return replace(self, kwargs={**self.kwargs, **portable}, registered=registered)

    def without_names(self) -> Recipe:
        """With the user's classes in place of their names, for a machine that could not import them."""

        def loaded(spec: EnvSpec) -> EnvSpec:
            ours = isinstance(spec.entry_point, str) and spec.entry_point.startswith("gym_demogrid.")
            return spec if ours else replace(spec, entry_point=env_creator(spec))

        env, registered_wrappers = self.env, []
        if isinstance(env, EnvSpec):
            for spec in env.additional_wrappers:
                wrap: Any = load_env_creator(spec.entry_point)
                registered_wrappers.append(NamedWrapper(spec.name, wrap, (), spec.kwargs or {}))
            env = replace(loaded(env), additional_wrappers=())
        return replace(
            self,
            env=env,
            wrappers=(*registered_wrappers, *self.wrappers),
            evaluation=self.evaluation and self.evaluation.without_names(),
            registered=tuple(map(loaded, self.registered)),
        )

    def typed(self) -> dict[str, list[str]]:
        """The values of the options that name this recipe's code, to tell a file's reader what to type."""
        arguments = {} if isinstance(self.env, EnvSpec) else self.kwargs
        plain = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in arguments.items()}
        found = {
            "--env": [self.name] if ":" in self.name else [],
            "--env-arg": [f"{name}={value!r}" for name, value in plain.items()],
            "--wrapper": list(map(typed_wrapper, self.wrappers)),
        }
        # Lambdas, partials, and what a script defines have no name that a command could import.
        return {
            option: values
            for option, values in found.items()
            if values and not any(re.search(r"<|^(__main__|functools):", value) for value in values)
        }


def typed_wrapper(wrapper: Any) -> str:
    return wrapper.text if isinstance(wrapper, NamedWrapper) else path_of(wrapper)


def env_creator(spec: EnvSpec) -> Any:
    """The class or function behind a spec, which may only name it."""
    return load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point


def _find_env(text: str) -> EnvSpec | Callable[..., Env]:
    prefix, _, name = text.rpartition(":")
    package = prefix or (None if name in gym.registry else package_of(name))
    module = import_named(package, text) if package else None
    if name in gym.registry:
        return gym.registry[name]
    if module and callable(factory := vars(module).get(name)):
        return factory
    versions = [spec for spec in gym.registry.values() if spec.id.rpartition("-v")[0] == name]
    if versions:  # As in `gym.make`, the latest.
        return max(versions, key=lambda spec: spec.version or 0)
    try:
        return gym.spec(name)
    except gym.error.Error as error:
        also = f" Nor does {prefix} have a function of that name." if prefix and name.isidentifier() else ""
        raise DemoGridError(f"cannot make {text}: {error}{also}") from None


def _find_wrapper(wrapper: Any) -> Callable[[Env], Env]:
    found = parse_wrapper(wrapper) if isinstance(wrapper, str) else wrapper
    if isinstance(found, gym.Env) or not callable(found):
        raise DemoGridError(f"a wrapper must be a function from env to env, or module:Name(key=value); got {wrapper!r}")
    return found


def _limit(value: Any) -> int | None:
    """Minari's datasets have limits such as 1e6."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return whole if whole is None or whole == NO_LIMIT else whole_number(f"{LIMIT} (or -1 for none)", whole, 1)


def _takes(function: Any, name: str, or_any: bool = False) -> bool:
    parameters = signature_of(function).parameters
    return name in parameters or (or_any and any(p.kind is p.VAR_KEYWORD for p in parameters.values()))


def _checked(env: Any, maker: str) -> Env:
    if not isinstance(env, gym.Env):
        raise DemoGridError(f"{maker} must return one Gymnasium env, not {type(env).__name__}")
    return env
