"""Short forms that the command line and study files share."""

import re
from collections.abc import Mapping
from typing import Any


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
