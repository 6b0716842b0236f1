"""Argument types and options that several commands share."""

import argparse
import ast
from typing import Any

from gym_demogrid.benchmarks.planning import notation

MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_WORDS = {"true": True, "false": False, "none": None}


def value(text: str) -> Any:
    """A Python literal or a fraction such as 1/256, or else the text itself."""
    if (number := notation.fraction(text)) is not text:
        return number
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def assignment(text: str) -> tuple[str, Any]:
    name, equals, given = text.partition("=")
    if not (equals and name.strip()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name.strip(), value(given.strip())


def count(text: str) -> int:
    """A whole number, also written as 1e6 or 1_000."""
    number = value(text)
    if isinstance(number, bool) or not (isinstance(number, int) or (isinstance(number, float) and number.is_integer())):
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(number)


def seeds(text: str) -> int | range:
    if (parsed := notation.seeds(text)) is None:
        raise argparse.ArgumentTypeError(f"expected a count such as 5, or a range such as 10-14, not {text!r}")
    return parsed


def add_env_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env-arg", **MANY, type=assignment, default=[], metavar="NAME=VALUE", help="arguments for gym.make"
    )
    parser.add_argument("--map", metavar="FILE", help="a text map, for DemoGrid-v0")


def env_kwargs(options: argparse.Namespace) -> dict[str, Any]:
    return dict(options.env_arg) | ({"map_path": options.map} if options.map else {})


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace what is already there")
