"""Agents by name."""

from importlib import import_module
from typing import Any

from gym_demogrid.errors import DemoGridError, one_of, require

# Name: (module and class, the extra that it needs).
AGENTS = {
    "random": ("fixed:RandomAgent", None),
    "demonstrator": ("fixed:DemonstratorAgent", None),
    "frozen": ("tabular:Frozen", None),
    "q": ("tabular:QLearning", None),
    "q-demo-init": ("tabular:QDemoInit", None),
    "q-guided": ("tabular:QGuided", None),
    "bc": ("bc:BehaviourCloning", "imitation"),
    "bc-recurrent": ("bc_recurrent:RecurrentCloning", "baselines"),
    "dqn": ("sb3_agents:Dqn", "baselines"),
    "dqn-demos": ("sb3_agents:DqnDemos", "baselines"),
    "r2d3": ("r2d3:R2D3", "baselines"),
    "r2d2": ("r2d3:R2D2", "baselines"),
    "dqfd": ("r2d3:DQfD", "baselines"),
}
SB3_PREFIX = "sb3:"


def is_built_in(name: str) -> bool:
    return name in AGENTS or name.startswith(SB3_PREFIX)


def import_object(path: str) -> Any:
    """What "module:name" names."""
    module, _, name = path.partition(":")
    try:
        return getattr(import_module(module), name)
    except Exception as error:  # The module is the user's, and importing it runs it.
        raise DemoGridError(f"cannot load {path}: {type(error).__name__}: {error}") from error


def find_agent(name: str) -> Any:
    """The class behind a built-in name, "sb3:ALGORITHM" or "module:Class"."""
    if name.startswith(SB3_PREFIX):
        require("stable_baselines3", "baselines")
        return import_module(f"{__package__}.sb3_agents").algorithm_agent(name.removeprefix(SB3_PREFIX))
    if ":" in name:
        return import_object(name)
    path, extra = AGENTS[one_of("agent", name, AGENTS)]
    if extra is not None:
        require("imitation" if extra == "imitation" else "stable_baselines3", extra)
    module, _, class_name = path.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), class_name)
