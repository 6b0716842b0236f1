"""An agent or a fixed policy, under its label."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gym_demogrid.baselines.adapter import declared
from gym_demogrid.baselines.registry import find_agent
from gym_demogrid.benchmarks.notation import describe, qualified

DEMO_SETTINGS = ("demo_ratio", "cloning_weight")  # At 0 they turn the demonstrations off.


def uses_demos(agent: Any, settings: Mapping[str, Any]) -> bool:
    """Of an agent or its class, if it is given any."""
    said = declared(agent, "uses_demos") or declared(agent, "needs_demos")
    return bool(said) and not any(settings.get(name) == 0 for name in DEMO_SETTINGS)


@dataclass(frozen=True)
class Contestant:
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    given_class: Any = None  # For a class that was passed as itself, and may have no importable name.
    family: str = ""  # The label that the user gave, which all of a sweep's variants share.
    swept: dict[str, str] = field(default_factory=dict)
    control: str | None = None  # The label of what it is set against.
    gets_demos: bool = True

    @property
    def label(self) -> str:
        return qualified(self.family, describe(self.swept))

    def agent_class(self) -> Any:
        return find_agent(self.name, self.given_class)
