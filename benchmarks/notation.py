"""Short forms that the command line and study files share."""

import ast
import re
from argparse import ArgumentTypeError
from collections.abc import Mapping
from typing import Any

from gym_demogrid.recipes.naming import WORDS


def fraction(value: Any) -> Any:
    """Text such as "1/256" as a number, and anything else as it is."""
    match = isinstance(value, str) and re.fullmatch(r"(\d{1,18})/([1-9]\d{0,17})", value)
    return int(match[1]) / int(match[2]) if match else value


def describe(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def qualified(name: str, description: str) -> str:
    return f"{name} ({description})" if description else name


def seeds(text: str) -> int | range | None:
    """A count such as "5", or a range such as "10-14"."""
    if not (match := re.fullmatch(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?", text)):
        return None
    return range(int(match[1]), int(match[2]) + 1) if match[2] else int(match[1])


def value(text: str) -> Any:
    """A Python literal or a fraction such as 1/256, or else the text itself."""
    if (number := fraction(text)) is not text:
        return number
    try:
        return WORDS[text.lower()] if text.lower() in WORDS else ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError:
        return text


def naming(text: str) -> tuple[str, str]:
    name, equals, given = text.partition("=")
    if not (equals and name.strip()):
        raise ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name.strip(), given.strip()


def assignment(text: str) -> tuple[str, Any]:
    name, given = naming(text)
    return name, value(given)


def count(text: str) -> int:
    """A whole number, also written as 1e6 or 1_000."""
    number = value(text)
    if isinstance(number, bool) or not (isinstance(number, int) or (isinstance(number, float) and number.is_integer())):
        raise ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(number)
