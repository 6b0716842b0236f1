"""The agents or fixed policies in a benchmark, under their labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.policies import FixedPolicy, find_policy, ready_policy
from gym_demogrid.baselines.registry import find_agent
from gym_demogrid.benchmarks.planning.notation import describe, fraction, qualified
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.errors import DemoGridError, one_of

MAX_AGENTS = 1000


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

    def full_settings(self) -> Any:
        check = getattr(self.agent_class(), "check_settings", dict)
        try:
            return self.settings if self.given_class is FixedPolicy else check(self.settings)
        except DemoGridError as error:
            raise DemoGridError(f"{self.label}: {error}") from None

    def check_fits(self, problem: Problem) -> None:
        if self.given_class is FixedPolicy:
            ready_policy(self.settings["policy"], Setup(problem.source))
        elif getattr(self.agent_class(), "needs_demos", False) and not problem.has_demos:
            raise DemoGridError(
                f"{self.label} needs demonstrations, and {problem.spec.id} has no demonstrator. "
                "Record some and pass them as demos (--demos FILE)"
            )


def labelled(entries: Any) -> dict[str, tuple[str, Any]]:
    """By label: a name, and the class or function itself if that was given in place of a name."""
    found: dict[str, tuple[str, Any]] = {}
    for entry in [entries] if isinstance(entries, str) or callable(entries) else entries:
        if isinstance(entry, str):
            label, _, name = entry.rpartition("=")
            label, given = label.strip() or name.strip(), None
        elif callable(entry):
            named = entry if hasattr(entry, "__qualname__") else type(entry)
            label, name, given = named.__name__, f"{named.__module__}:{named.__qualname__}", entry
        else:
            raise DemoGridError(f"expected a name, a class or a function; got {entry!r}")
        if label in found:
            raise DemoGridError(f"{label} is entered twice; give one a label of its own with LABEL={name}")
        found[label] = name.strip(), given
    if not found:
        raise DemoGridError("name at least one agent")
    return found


def policy_contestants(entries: Any, folder: Path) -> list[Contestant]:
    return [
        Contestant(name, {"policy": find_policy(name, folder) if given is None else given}, FixedPolicy, label)
        for label, (name, given) in labelled(entries).items()
    ]


def agent_contestants(
    entries: Any, settings: Mapping[str, Mapping[str, Any]], sweep: Mapping[tuple[str, ...], Sequence[Any]]
) -> list[Contestant]:
    """One for each agent and each combination of its swept settings."""
    agents, contestants = labelled(entries), list[Contestant]()
    for label in (*settings, *(path[1] for path in sweep if path[0] == "settings")):
        one_of("agent in the settings:", label, agents)
    for label, (name, given) in agents.items():
        for method in ("learn", "act"):
            if not callable(getattr(given or find_agent(name), method, None)):
                raise DemoGridError(f"{name} is not an agent: it has no {method} method")
        swept = {path[2]: values for path, values in sweep.items() if path[:2] == ("settings", label)}
        if len(contestants) + math.prod(map(len, swept.values())) > MAX_AGENTS:
            raise DemoGridError(f"that is more than {MAX_AGENTS:,} agents and swept settings, the limit")
        for values in product(*swept.values()):
            chosen = dict(zip(swept, values, strict=True))
            own = {key: fraction(value) for key, value in {**settings.get(label, {}), **chosen}.items()}
            contestants.append(Contestant(name, own, given, label, {key: str(value) for key, value in chosen.items()}))
            contestants[-1].full_settings()
    return contestants
