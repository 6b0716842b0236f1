"""The door through which a user's own class becomes an `Agent`. Nothing behind it asks what an agent has."""

import copy
from dataclasses import is_dataclass, replace
from typing import Any

from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.data.trees import own_copy
from gym_demogrid.errors import DemoGridError

_METHODS = ("learn", "will_play", "reset", "act", "took", "rewarded", "batch_policy", "get_weights", "set_weights")


class PlainAgent(Agent):
    """An object that subclasses nothing. What it lacks is as in `Agent`."""

    def __init__(self, setup: Setup, plain: Any) -> None:
        self.setup, self._plain = setup, plain
        vars(self).update({name: getattr(plain, name) for name in _METHODS if hasattr(plain, name)})

    settings = property(lambda self: getattr(self._plain, "settings", None))
    uses_demos = property(lambda self: getattr(self._plain, "uses_demos", True))  # type: ignore[assignment]
    chosen = property(lambda self: getattr(self._plain, "chosen", {}))  # type: ignore[assignment]


def as_agent(thing: Any, setup: Setup) -> Agent:
    return thing if isinstance(thing, Agent) else PlainAgent(setup, thing)


def check_agent_class(kind: Any, name: str) -> None:
    for method in ("learn", "act"):
        if not callable(getattr(kind, method, None)):
            raise DemoGridError(f"{name} is not an agent: it has no {method} method")


def declared(kind: Any, name: str) -> Any:
    """One of the class attributes of `Agent`, as this class has it."""
    return getattr(kind, name, vars(Agent)[name])


def can_go_without_demos(kind: Any) -> bool:
    """Our learners all can. A user's class that says that it needs them is taken at its word."""
    ours = any(base.__module__.startswith("gym_demogrid.") and base is not Agent for base in kind.__mro__)
    return not declared(kind, "only_clones") and (ours or not declared(kind, "needs_demos"))


def hooks_of(kind: Any) -> type[Agent]:
    """The class to ask for `check_fits` and the other class methods, which a plain class lacks."""
    return kind if issubclass(kind, Agent) else Agent


def full_settings(kind: Any, overrides: dict[str, Any]) -> dict[str, Any]:
    return settings_as_dict(getattr(kind, "check_settings", dict)(overrides), overrides)


def settings_as_dict(settings: Any, overrides: dict[str, Any]) -> dict[str, Any]:
    """The overrides stand for settings of any other form."""
    return dict(vars(settings) if is_dataclass(settings) else settings if isinstance(settings, dict) else overrides)


def build_agent(kind: Any, setup: Setup, overrides: dict[str, Any]) -> Agent:
    """Its spaces are copies, and so is all that a user's agent is given: no run can change another's."""
    if kind.__module__.startswith("gym_demogrid."):  # Ours only read demonstrations, which may be large.
        setup = replace(setup, source=copy.deepcopy(setup.source))
    else:
        setup = replace(setup, source=copy.deepcopy(setup.source), demos=copy.deepcopy(setup.demos))
    overrides = {name: own_copy(value) for name, value in overrides.items()}
    return as_agent(kind(setup, **overrides), setup)


def start_from(agent: Agent, weights: dict[str, Any]) -> None:
    agent.set_weights(copy.deepcopy(weights))
    agent.is_continued = True
