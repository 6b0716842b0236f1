"""Envs, wrappers and functions from the names that people type."""

import ast
import copy
import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import gymnasium as gym

from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.recipes.layers import Env

WORDS = {"true": True, "false": False, "none": None}
_PACKAGES = {
    "ALE/|.*NoFrameskip-": "ale_py",
    "MiniGrid-|BabyAI-": "minigrid",
    "Meta-World/": "metaworld",
    "PointMaze_|AntMaze_|Fetch|AdroitHand|HandReach|HandManipulate|FrankaKitchen": "gymnasium_robotics",
}


def package_of(env_id: str) -> str | None:
    """The package that registers a well-known id."""
    return next((package for pattern, package in _PACKAGES.items() if re.match(pattern, env_id)), None)


def signature_of(function: Any) -> inspect.Signature:
    """Its annotations stay unevaluated: they may name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.STRING)


def import_named(module: str, what: str) -> Any:
    try:
        return import_module(module)
    except Exception as error:  # The module is the user's, and importing it runs it.
        raise DemoGridError(f"cannot load {what}: {type(error).__name__}: {error}") from error


def import_object(path: str) -> Any:
    """What "module:name" names."""
    module, _, name = path.partition(":")
    found = import_named(module, path)
    try:
        return getattr(found, name)
    except AttributeError as error:
        raise DemoGridError(f"cannot load {path}: AttributeError: {error}") from error


def named(thing: Any) -> Any:
    """A class or function itself, or the class of any other object."""
    return thing if hasattr(thing, "__qualname__") else type(thing)


def path_of(thing: Any) -> str:
    return f"{named(thing).__module__}:{named(thing).__qualname__}"


def gymnasiums_wrappers() -> dict[str, Any]:
    """Without those that Gymnasium loads on demand, which would import JAX or torch."""
    return {name: kind for name, kind in vars(gym.wrappers).items() if isinstance(kind, type)}


@dataclass(frozen=True)
class NamedWrapper:
    text: str
    wrap: Callable[..., Env]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self, env: Env) -> Env:
        return self.wrap(env, *copy.deepcopy(self.args), **copy.deepcopy(self.kwargs))


def wrapper_text(name: str, kwargs: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in kwargs.items())})" if kwargs else name


def parse_wrapper(text: str) -> NamedWrapper:
    """From "module:Name(key=value)". Gymnasium's own need no module, and the arguments are optional."""
    name, bracket, rest = (part.strip() for part in text.partition("("))

    def literal(node: ast.expr) -> Any:
        return WORDS.get(node.id.lower(), node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)

    try:
        match ast.parse(f"f({rest if bracket else ')'}", mode="eval").body:
            case ast.Call(ast.Name(), args, keywords) if all(keyword.arg for keyword in keywords):
                values = tuple(map(literal, args)), {str(keyword.arg): literal(keyword.value) for keyword in keywords}
            case _:
                raise ValueError
    except SyntaxError, ValueError, TypeError:
        raise DemoGridError(
            f"cannot read the wrapper {text!r}: write module:Name(key=value), with plain values"
        ) from None
    own = gymnasiums_wrappers()
    module, _, bare = name.rpartition(":")
    wrap = own[one_of("Gymnasium wrapper", bare, own)] if module in ("", "gymnasium.wrappers") else import_object(name)
    return NamedWrapper(text, wrap, *values)
