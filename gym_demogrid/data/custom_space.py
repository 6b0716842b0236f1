"""What a space that Gymnasium does not define is read back as."""

from typing import Any

from gymnasium import spaces


class CustomSpace(spaces.Space[Any]):
    """The space's values are stored, but not its rules or shape."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def contains(self, x: Any) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomSpace) and other.name == self.name

    def __repr__(self) -> str:
        return f"{self.name}(...)"
