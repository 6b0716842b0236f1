"""The errors that bad input raises, and the checks that raise them."""

import difflib
import math
import shlex
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class DemoGridError(ValueError):
    """Input that cannot be used. The message names the cause."""


class DemoFileError(DemoGridError):
    """A file that is foreign, damaged, or from a newer release."""


class MissingExtraError(DemoGridError, ImportError):
    """An optional dependency that is not installed."""


class NeedsOptionsError(DemoGridError):
    """A file describes code that only the user may name. `options` are the words that name it."""

    def __init__(self, problem: str, options: list[str]) -> None:
        super().__init__(problem, options)
        self.problem, self.options = problem, options

    def __str__(self) -> str:
        return (
            f"{self.problem}. A file never chooses what is imported; if you trust this, add: {shlex.join(self.options)}"
        )


def printable(text: str) -> str:
    """A file's own text must not be able to send control codes to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def whole_number(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if type(value) is int and low <= value <= high:  # The usual case, without the slow abstract-class test.
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"{low:,} or more" if high == math.inf else f"from {low:,} to {high:,}"
        raise DemoGridError(f"{name} must be a whole number, {span}; got {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if type(value) is float and low <= value <= high:
        return value
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise DemoGridError(f"{name} must be a number from {low:g} to {high:g}; got {value!r}")
    return float(value)


def probability(name: str, value: Any) -> float:
    return number(name, value, 0, 1)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        by_lower = {choice.lower(): choice for choice in choices}
        nearest = [by_lower[match] for match in difflib.get_close_matches(str(value).lower(), by_lower, n=1)]
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise DemoGridError(f"unknown {name} {value!r}.{hint} Choose from: {', '.join(choices) or '(none)'}")
    return value


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command adds it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        hint = f'pip install ".[{extra}]"'
        if extra == "imitation":
            hint += " && pip install --no-deps imitation"
        raise MissingExtraError(
            f"this needs {error.name}, which is not installed. In your gym-demogrid clone, run: {hint}"
        ) from error
