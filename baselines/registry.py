"""Agents by name."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from gym_demogrid.errors import DemoGridError, one_of, require
from gym_demogrid.recipes.naming import import_object, path_of


class BuiltIn(NamedTuple):
    path: str  # Its module in this package, and its class.
    extra: str | None
    about: str
    control: str | None = None  # The same learner without demonstrations, where that has a name.


AGENTS = {
    "random": BuiltIn("fixed:RandomAgent", None, "Uniformly random actions"),
    "demonstrator": BuiltIn("fixed:DemonstratorAgent", None, "The env's scripted demonstrator"),
    "frozen": BuiltIn("tabular.agents:Frozen", None, "The most often demonstrated action in each state"),
    "q": BuiltIn("tabular.agents:QLearning", None, "Tabular Q-learning"),
    "q-demo-init": BuiltIn("tabular.agents:QDemoInit", None, "Q-learning with demonstrated actions starting high", "q"),
    "q-guided": BuiltIn(
        "tabular.agents:QGuided", None, "Q-learning with a decaying bonus on demonstrated actions", "q"
    ),
    "bc": BuiltIn("cloning.bc:BehaviourCloning", "imitation", "imitation's behavioural cloning"),
    "bc-recurrent": BuiltIn("cloning.bc_recurrent:RecurrentCloning", "baselines", "Cloning with an LSTM"),
    "dqn": BuiltIn("off_the_shelf.sb3:Dqn", "baselines", "stable-baselines3's DQN"),
    "dqn-demos": BuiltIn(
        "off_the_shelf.with_demos:DqnDemos", "baselines", "That DQN with demonstrations in its replay", "dqn"
    ),
    "r2d3": BuiltIn("r2d3.agent:R2D3", "baselines", "Recurrent Q-learning with demonstration replay", "r2d2"),
    "r2d2": BuiltIn("r2d3.agent:R2D2", "baselines", "R2D3 without demonstrations"),
    "dqfd": BuiltIn("r2d3.agent:DQfD", "baselines", "R2D3 without memory"),
    "demo-ppo": BuiltIn("ppo.agent:DemoPPO", "baselines", "Recurrent PPO with a fading cloning term"),
    "demo-td3": BuiltIn("td3.agent:DemoTD3", "baselines", "TD3 from a clone, for continuous actions"),
    "imitation:DAgger": BuiltIn("cloning.dagger:DAgger", "imitation", "imitation's BC, corrected by a teacher"),
    "imitation:GAIL": BuiltIn("off_the_shelf.gail:Gail", "imitation", "imitation's GAIL, on PPO"),
    "imitation:SQIL": BuiltIn("off_the_shelf.sqil:Sqil", "imitation", "imitation's SQIL, on DQN or SAC"),
    "sample-average": BuiltIn("tabular.bandits:SampleAverage", None, "The mean reward of each action, for bandits"),
    "instructed": BuiltIn("tabular.bandits:Instructed", None, "Counts the actions that the bandit names as right"),
}
_LIBRARIES = {"baselines": "stable_baselines3", "imitation": "imitation"}
SB3_PREFIX, IMITATION_PREFIX = "sb3:", "imitation:"
DEMOS_SUFFIX, CLONE_SUFFIX = "+demos", "+bc"


def is_built_in(name: str) -> bool:
    return name in AGENTS or name.startswith((SB3_PREFIX, IMITATION_PREFIX))


def is_installed(name: str) -> bool:
    """Whether the library that a built-in agent needs is there."""
    extra = "baselines" if name.startswith(SB3_PREFIX) else AGENTS[name].extra
    return extra is None or find_spec(_LIBRARIES[extra]) is not None


def named_control(name: str) -> str | None:
    if "+" in name:
        return name.partition("+")[0]
    return AGENTS[name].control if name in AGENTS else None


def is_algorithm(kind: Any) -> bool:
    """Whether it is one of SB3's, found out without importing that."""
    return isinstance(kind, type) and any(path_of(base).endswith("base_class:BaseAlgorithm") for base in kind.__mro__)


def _off_the_shelf() -> Any:
    require("stable_baselines3", "baselines")
    return import_module(f"{__package__}.off_the_shelf.names")


def find_agent(name: str, given: Any = None) -> Any:
    """The class behind a built-in name, "sb3:ALGORITHM" or "module:Class". `given` is that class, if it is at hand."""
    plain, *added = name.split("+")
    kind = given or class_named(plain)
    if given and not is_algorithm(given):
        return given
    suffixes = frozenset(one_of("suffix", f"+{word.lower()}", (DEMOS_SUFFIX, CLONE_SUFFIX)) for word in added)
    if is_algorithm(kind):
        return _off_the_shelf().agent_for(kind, suffixes)
    if suffixes:
        raise DemoGridError(
            f"{min(suffixes)} goes after an SB3 algorithm, as in sb3:SAC{min(suffixes)}, and not {plain}"
        )
    return kind


def class_named(name: str) -> Any:
    if name.startswith(SB3_PREFIX):
        return _off_the_shelf().algorithm_named(name.removeprefix(SB3_PREFIX))
    if name.startswith(IMITATION_PREFIX):
        by_lower = {each.lower(): each for each in AGENTS} | {"imitation:bc": "bc"}
        name = by_lower.get(name.lower(), name)
    elif ":" in name:
        return import_object(name)
    path, extra, *_ = AGENTS[one_of("agent", name, AGENTS)]
    module, _, class_name = path.partition(":")
    if extra is None:
        return vars(import_module(f"{__package__}.{module}"))[class_name]
    require(_LIBRARIES[extra], extra)
    return vars(require(f"{__package__}.{module}", extra))[class_name]
