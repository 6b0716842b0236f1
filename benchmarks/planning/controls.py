"""What each agent that uses demonstrations is set against: the same learner without them."""

from dataclasses import replace
from typing import Any

from gym_demogrid.baselines.adapter import can_go_without_demos, declared, full_settings
from gym_demogrid.baselines.registry import find_agent, named_control
from gym_demogrid.benchmarks.planning.contestants import has_setting
from gym_demogrid.benchmarks.planning.options import Options
from gym_demogrid.benchmarks.trial.contestant import DEMO_SETTINGS, Contestant, uses_demos
from gym_demogrid.errors import DemoGridError, one_of

_BUDGET = ("steps", "episodes", "stop_at", "stop_when_solved")
Own = dict[str, dict[str, Any]]  # Agents' own options, by the label that the user gave.


def with_controls(contestants: list[Contestant], options: Options, add: bool) -> tuple[list[Contestant], Own]:
    """Each with its `control` set, if it has one. With `add`, those that are missing follow their agents."""
    own, named = dict(options.per_agent), options.controls if isinstance(options.controls, dict) else {}
    labels = dict.fromkeys(name for each in contestants for name in (each.family, each.label))
    for agent, other in named.items():
        one_of("agent in controls:", agent, labels)
        one_of("control", other, [each.label for each in contestants if agent not in (each.family, each.label)])
    entered = [
        replace(each, gets_demos=False) if each.label in named.values() and not _needs_demos(each) else each
        for each in contestants
    ]
    plain, found = [each for each in entered if not _uses_demos(each)], list[Contestant]()
    for each in entered:
        budget = _budget(own, each)
        if control := named.get(each.label) or named.get(each.family):
            if _budget(own, next(o for o in entered if o.label == control)) != budget:
                raise DemoGridError(f"{each.label} and its control, {control}, must have the same budget")
        elif _uses_demos(each) and not declared(each.agent_class(), "only_clones"):
            control = next((o.label for o in plain if _budget(own, o) == budget and _same_learner(each, o)), None)
            if control is None and add and can_go_without_demos(each.agent_class()):
                plain.append(new := _new_control(each, {other.label for other in (*entered, *plain)}))
                own[new.family] = {k: v for k, v in own.get(each.family, {}).items() if k != "demo_episodes"}
                found += [replace(each, control=new.label), new]
                continue
        found.append(replace(each, control=control))
    return found, own


def _budget(own: Own, contestant: Contestant) -> list[Any]:
    return [own.get(contestant.family, {}).get(key) for key in _BUDGET]


def _needs_demos(contestant: Contestant) -> bool:
    return bool(declared(contestant.agent_class(), "needs_demos"))


def _settings(contestant: Contestant) -> dict[str, Any]:
    return full_settings(contestant.agent_class(), contestant.settings)


def _uses_demos(contestant: Contestant) -> bool:
    return contestant.gets_demos and uses_demos(contestant.agent_class(), _settings(contestant))


def _has_setting(kind: Any, name: str, value: Any) -> bool:
    return name not in DEMO_SETTINGS and has_setting(kind, name, value)


def _same_learner(ours: Contestant, theirs: Contestant) -> bool:
    """The same class, or its subclass or base, and the same in every setting that both have."""
    our_class, their_class = ours.agent_class(), theirs.agent_class()
    if not (issubclass(our_class, their_class) or issubclass(their_class, our_class)):
        return False
    our, their = ({k: v for k, v in _settings(each).items() if k not in DEMO_SETTINGS} for each in (ours, theirs))
    only_ours = {name: value for name, value in our.items() if name not in their}
    differs = (
        bool(only_ours) if our_class is their_class else any(_has_setting(their_class, *s) for s in only_ours.items())
    )
    return their.items() <= our.items() and not differs


def _new_control(agent: Contestant, taken: set[str]) -> Contestant:
    control = replace(agent, family=f"{agent.family}-control", gets_demos=False)
    if name := named_control(agent.name):
        kind = find_agent(name, agent.given_class)
        settings = {k: v for k, v in agent.settings.items() if _has_setting(kind, k, v)}
        swept = {k: v for k, v in agent.swept.items() if k.partition(".")[0] in settings}
        family = name if agent.family == agent.name and not settings and name not in taken else control.family
        control = Contestant(
            name, settings, agent.given_class, family, swept, gets_demos=not declared(kind, "uses_demos")
        )
    if control.label in taken:
        raise DemoGridError(f"{control.label} is taken, so {agent.label} cannot have a control of that name")
    return control
