"""From a file's description of an env to a recipe. A file never chooses what is imported."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from gym_demogrid.data.codec import is_plain
from gym_demogrid.data.source import Source, same_wrappers
from gym_demogrid.errors import NeedsOptionsError
from gym_demogrid.recipes.layers import is_passive
from gym_demogrid.recipes.naming import NamedWrapper, gymnasiums_wrappers, package_of, wrapper_text
from gym_demogrid.recipes.recipe import LIMIT, NO_LIMIT, EnvName, Recipe, Wrappers
from gym_demogrid.recipes.success import SuccessRule

_READS_FRAMES = ("AddRenderObservation", "PixelObservationWrapper")


def rebuild(
    source: Source | None,
    env: EnvName | None = None,
    kwargs: Mapping[str, Any] | None = None,
    wrappers: Wrappers | None = None,
    success: Any = None,
    transfer: bool = False,
) -> Recipe:
    """What the user gives, and for the rest what `source` says, if it describes that env.

    With `transfer`, wrappers that cannot be rebuilt are left off instead of refused.
    """
    if source is None:
        assert env is not None
        return Recipe.of(env, kwargs, wrappers, success)
    if env is None and source.env_id not in gym.registry:
        options = _options(source, "--env", "--env-arg") or _env_by_guess(source)
        if wrappers is None and not all(map(_own_wrapper, source.wrappers)):
            options += _options(source, "--wrapper")
        raise NeedsOptionsError(f"the file is from {source}, which is not registered", options)
    recipe = Recipe.of(gym.registry[str(source.env_id)] if env is None else env, None, wrappers, success)
    if isinstance(recipe.env, EnvSpec):
        if recipe.env.id != source.env_id:
            return recipe.with_kwargs(kwargs or {})
        recipe = replace(recipe, kwargs=_stored_kwargs(source, kwargs or {}))
    recipe = recipe.with_kwargs(kwargs or {})
    if wrappers is None and source.wrappers:
        recipe = replace(recipe, wrappers=_missing_wrappers(source, recipe, transfer))
    rule = recipe.success if success is not None else SuccessRule.of(source.success, may_import=False)
    return replace(recipe, success=rule, statistics=source.statistics)


def _stored_kwargs(source: Source, given: Mapping[str, Any]) -> dict[str, Any]:
    kwargs = dict(source.env_kwargs)
    if LIMIT in kwargs and kwargs[LIMIT] is None:
        kwargs[LIMIT] = NO_LIMIT
    if any(name in _READS_FRAMES for name, _ in source.wrappers):
        kwargs["render_mode"] = "rgb_array"
    for name, value in kwargs.items():
        if not is_plain(value) and name not in given:
            raise NeedsOptionsError(
                f"cannot make {source.env_id} again: its {name} was not plain data",
                _options(source, "--env", "--env-arg") or ["--env", "MODULE:FUNCTION"],
            )
    return kwargs


def _missing_wrappers(source: Source, recipe: Recipe, transfer: bool) -> tuple[NamedWrapper, ...]:
    """Those beyond what the id or the factory applies by itself."""
    with recipe.make() as env:
        made = Source.of(env)
    count = len(made.wrappers)
    if made.env_id != source.env_id or not same_wrappers(source.wrappers[:count], made.wrappers):
        return ()
    missing = source.wrappers[count:]
    rebuilt = tuple(filter(None, map(_own_wrapper, missing)))
    if len(rebuilt) == len(missing):
        return rebuilt
    if transfer:
        return ()
    options = _options(source, "--wrapper")
    if source.typed.get("--env", [recipe.name]) != [recipe.name]:
        options = _options(source, "--env", "--env-arg") + options
    foreign = next(wrapper[0] for wrapper in missing if not _own_wrapper(wrapper))
    raise NeedsOptionsError(
        f"the file was made through {foreign}, and only Gymnasium's own wrappers with plain arguments are rebuilt "
        "(--transfer goes on without it)",
        options or ["--wrapper", *map(_wrapper_by_guess, missing)],
    )


def _own_wrapper(wrapper: Any) -> NamedWrapper | None:
    name, kwargs = wrapper
    kind = gymnasiums_wrappers().get(name)
    # One such as RecordVideo is never in a real file, and would write where the file said.
    if kind is None or (is_passive(name) and name != "TimeLimit") or not isinstance(kwargs, dict):
        return None
    return NamedWrapper(wrapper_text(name, kwargs), kind, (), kwargs) if is_plain(kwargs) else None


def _options(source: Source, *names: str) -> list[str]:
    return [word for name in names if source.typed.get(name) for word in (name, *source.typed[name])]


def _env_by_guess(source: Source) -> list[str]:
    return ["--env", f"{package_of(source.env_id) or 'MODULE'}:{source.env_id}" if source.env_id else "MODULE:FUNCTION"]


def _wrapper_by_guess(wrapper: Any) -> str:
    name, kwargs = wrapper
    if not is_plain(kwargs):
        return f"MODULE:FUNCTION_THAT_APPLIES_{name.rpartition(':')[2]}"
    if not _own_wrapper(wrapper) and name.rpartition(":")[0] in ("", "__main__"):
        name = f"MODULE:{name.rpartition(':')[2]}"
    return wrapper_text(name, kwargs if isinstance(kwargs, dict) else {})
