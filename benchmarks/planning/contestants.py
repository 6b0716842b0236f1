"""From the agents or fixed policies that a user names to contestants."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from gymnasium import spaces

from gym_demogrid.baselines.adapter import check_agent_class, full_settings
from gym_demogrid.baselines.policies import FixedPolicy, find_policy
from gym_demogrid.baselines.registry import find_agent, is_installed
from gym_demogrid.benchmarks.notation import fraction
from gym_demogrid.benchmarks.planning.options import Options
from gym_demogrid.benchmarks.trial.contestant import Contestant
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.recipes.naming import named, path_of

MAX_AGENTS = 1000


def labelled(entries: Iterable[Any]) -> dict[str, tuple[str, Any]]:
    """By label: a name, and the class or function itself if that was given in place of a name."""
    found: dict[str, tuple[str, Any]] = {}
    for entry in entries:
        if isinstance(entry, str):
            label, _, name = entry.rpartition("=")
            label, given = label.strip() or name.strip(), None
        else:
            label, name, given = named(entry).__name__, path_of(entry), entry
        if label in found:
            raise DemoGridError(f"{label} is entered twice; give one a label of its own with LABEL={name}")
        found[label] = name.strip(), given
    if not found:
        raise DemoGridError("name at least one agent")
    return found


def usual_agents(problems: Sequence[Problem]) -> tuple[str, ...]:
    """Of those that fit every env, the ones that are installed. If none is, the first will name its extra."""
    fitting = _fitting_agents(problems)
    return tuple(filter(is_installed, fitting)) or fitting


def _fitting_agents(problems: Sequence[Problem]) -> tuple[str, ...]:
    """A clone, and learners that use demonstrations, each after its control."""
    actions = [problem.source.action_space for problem in problems]
    if all(problem.training.is_task for problem in problems):
        return "bc-recurrent", "demo-ppo"
    if all(isinstance(space, spaces.Discrete) and space.start == 0 for space in actions):
        numbered = all(isinstance(problem.source.observation_space, spaces.Discrete) for problem in problems)
        clone = "bc" if is_installed("bc") else "bc-recurrent"
        return *(("frozen", "q", "q-demo-init") if numbered else ()), clone, "dqn", "dqn-demos"
    if all(isinstance(space, spaces.Box) and space.is_bounded() for space in actions):
        return "bc", "sb3:SAC", "sb3:SAC+demos"
    return ("bc",)


def contestants_of(options: Options) -> list[Contestant]:
    if not options.policies:
        return _agents(options)
    return [
        Contestant(
            name, {"policy": find_policy(name, options.study_folder) if given is None else given}, FixedPolicy, label
        )
        for label, (name, given) in labelled(options.policies).items()
    ]


def _agents(options: Options) -> list[Contestant]:
    """One for each agent and each combination of its swept settings."""
    agents, settings, contestants = labelled(options.agents), dict(options.settings), list[Contestant]()
    if unaddressed := settings.pop("", None):
        (label, *others), (name, value) = agents, next(iter(unaddressed.items()))
        if others:
            raise DemoGridError(f"say which agent {name} is for: --set AGENT.{name}={value}")
        settings[label] = settings.get(label, {}) | unaddressed
    for label in (*settings, *(path[1] for path in options.sweep if path[0] == "settings")):
        one_of("agent in the settings:", label, agents)
    for label, (name, given) in agents.items():
        check_agent_class(kind := given or find_agent(name), name)
        swept = {path[2]: values for path, values in options.sweep.items() if path[:2] == ("settings", label)}
        if len(contestants) + math.prod(map(len, swept.values())) > MAX_AGENTS:
            raise DemoGridError(f"that is more than {MAX_AGENTS:,} agents and swept settings, the limit")
        for values in product(*swept.values()):
            chosen = dict(zip(swept, values, strict=True))
            own = {key: fraction(value) for key, value in {**settings.get(label, {}), **chosen}.items()}
            contestants.append(Contestant(name, own, given, label, {key: str(value) for key, value in chosen.items()}))
            try:
                full_settings(kind, own)
            except DemoGridError as error:
                raise DemoGridError(f"{contestants[-1].label}: {error}") from None
    return contestants
