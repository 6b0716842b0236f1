"""From the agents or fixed policies that a user names to contestants."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from gymnasium import spaces

from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.adapter import check_agent_class, full_settings, hooks_of
from gym_demogrid.baselines.agent import Agent
from gym_demogrid.baselines.policies import FixedPolicy, find_policy
from gym_demogrid.baselines.registry import CLONE_SUFFIX, find_agent, is_built_in, is_installed
from gym_demogrid.baselines.saving import SavedPolicy
from gym_demogrid.baselines.settings import merged
from gym_demogrid.benchmarks.notation import fraction
from gym_demogrid.benchmarks.planning.demo_buffers import as_demo_mixer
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
    if any(problem.recorded and not problem.recorded.demos.has_rewards for problem in problems):
        return "bc", "sb3:PPO", "sb3:PPO+bc"
    if all(problem.training.is_task for problem in problems):
        return "bc-recurrent", "demo-ppo"
    actions = [Actions(problem.source.action_space) for problem in problems]
    if all(isinstance(each.space, spaces.Discrete) for each in actions):
        numbered = all(isinstance(problem.source.observation_space, spaces.Discrete) for problem in problems)
        clone = "bc" if is_installed("bc") else "bc-recurrent"
        return *(("frozen", "q", "q-demo-init") if numbered else ()), clone, "dqn", "dqn-demos"
    if all(isinstance(each.space, spaces.Box) and each.is_bounded for each in actions):
        return "bc", "sb3:SAC", "sb3:SAC+demos"
    return "bc", "sb3:PPO", "sb3:PPO+bc"


def addressed(settings: Mapping[str, dict[str, Any]], labels: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By label. A key may go on into a table, as in "sb3:PPO.policy_kwargs", or leave out the only agent's label."""
    found: dict[str, dict[str, Any]] = {}
    for key, own in settings.items():
        label = max((each for each in labels if f"{key}.".startswith(f"{each}.")), key=len, default="")
        table = key[len(label) :].lstrip(".")
        named = {f"{table}.{name}".lstrip("."): value for name, value in own.items()}
        if not label and named:
            if key and not key.partition(".")[0].endswith("_kwargs"):
                one_of("agent in the settings:", key, labels)
            if len(labels) > 1:
                name, value = next(iter(named.items()))
                raise DemoGridError(f"say which agent {name} is for: --set AGENT.{name}={value}")
        found.setdefault(label or labels[0], {}).update(named)
    return found


def contestants_of(options: Options, start: SavedPolicy | None = None) -> list[Contestant]:
    if not options.policies:
        return _agents(options, start)
    return [
        Contestant(
            name, {"policy": find_policy(name, options.study_folder) if given is None else given}, FixedPolicy, label
        )
        for label, (name, given) in labelled(options.policies).items()
    ]


def agent_of(start: SavedPolicy) -> str:
    if not is_built_in(start.name):
        raise DemoGridError(
            f"the policy to start from is a {start.name!r}. If you trust that code, name it as the agent"
        )
    return re.sub(re.escape(CLONE_SUFFIX), "", start.name, flags=re.IGNORECASE)


def has_setting(kind: Any, name: str, value: Any) -> bool:
    try:
        return issubclass(kind, Agent) and bool(kind.check_settings({name: value}))
    except DemoGridError:
        return False


def _inherited(contestant: Contestant, start: SavedPolicy) -> Contestant:
    """With those of the saved policy's settings that it has."""
    if CLONE_SUFFIX in contestant.name.lower():
        raise DemoGridError(f"it cannot start both from a clone and from a saved policy; leave out {CLONE_SUFFIX}")
    kind, stored = contestant.agent_class(), start.settings
    if start.name != contestant.name:
        safe = hooks_of(kind).settings_from_file(stored)
        stored = {name: stored[name] for name, value in safe.items() if has_setting(kind, name, value)}
    return replace(contestant, settings=start._replace(settings=stored).settings_for(kind, contestant.settings))


def _agents(options: Options, start: SavedPolicy | None) -> list[Contestant]:
    """One for each agent and each combination of its swept settings."""
    agents, contestants = labelled(options.agents), list[Contestant]()
    settings = addressed(options.settings, list(agents))
    for label in (path[1] for path in options.sweep if path[0] == "settings"):
        one_of("agent in the settings:", label, agents)
    for label, (name, given) in agents.items():
        check_agent_class(find_agent(name, given), name)
        swept = {path[2]: values for path, values in options.sweep.items() if path[:2] == ("settings", label)}
        if len(contestants) + math.prod(map(len, swept.values())) > MAX_AGENTS:
            raise DemoGridError(f"that is more than {MAX_AGENTS:,} agents and swept settings, the limit")
        for values in product(*swept.values()):
            chosen = dict(zip(swept, values, strict=True))
            own = merged({}, {key: fraction(value) for key, value in {**settings.get(label, {}), **chosen}.items()})
            contestant = Contestant(name, own, given, label, {key: str(value) for key, value in chosen.items()})
            try:
                contestant = as_demo_mixer(contestant)
                contestants.append(contestant := _inherited(contestant, start) if start else contestant)
                full_settings(contestant.agent_class(), contestant.settings)
            except DemoGridError as error:
                raise DemoGridError(f"{contestant.label}: {error}") from None
    return contestants
