"""An agent or a fixed policy, under its label."""

from dataclasses import dataclass, field
from typing import Any

from gym_demogrid.baselines.registry import find_agent
from gym_demogrid.benchmarks.notation import describe, qualified


@dataclass(frozen=True)
class Contestant:
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    given_class: Any = None  # For a class that was passed as itself, and may have no importable name.
    family: str = ""  # The label that the user gave, which all of a sweep's variants share.
    swept: dict[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return qualified(self.family, describe(self.swept))

    def agent_class(self) -> Any:
        return self.given_class or find_agent(self.name)
