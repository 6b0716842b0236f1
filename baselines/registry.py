"""Agents by name."""

from importlib import import_module
from typing import Any, NamedTuple

from gym_demogrid.errors import one_of, require
from gym_demogrid.recipes.naming import import_object


class BuiltIn(NamedTuple):
    path: str  # Its module in this package, and its class.
    extra: str | None
    about: str


AGENTS = {
    "random": BuiltIn("fixed:RandomAgent", None, "Uniformly random actions"),
    "demonstrator": BuiltIn("fixed:DemonstratorAgent", None, "The env's scripted demonstrator"),
    "frozen": BuiltIn("tabular.agents:Frozen", None, "The most often demonstrated action in each state"),
    "q": BuiltIn("tabular.agents:QLearning", None, "Tabular Q-learning"),
    "q-demo-init": BuiltIn("tabular.agents:QDemoInit", None, "Q-learning with demonstrated actions starting high"),
    "q-guided": BuiltIn("tabular.agents:QGuided", None, "Q-learning with a decaying bonus on demonstrated actions"),
    "bc": BuiltIn("cloning.bc:BehaviourCloning", "imitation", "imitation's behavioural cloning"),
    "bc-recurrent": BuiltIn("cloning.bc_recurrent:RecurrentCloning", "baselines", "Cloning with an LSTM"),
    "dqn": BuiltIn("off_the_shelf.sb3:Dqn", "baselines", "stable-baselines3's DQN"),
    "dqn-demos": BuiltIn("off_the_shelf.sb3:DqnDemos", "baselines", "That DQN with demonstrations in its replay"),
    "r2d3": BuiltIn("r2d3.agent:R2D3", "baselines", "Recurrent Q-learning with demonstration replay"),
    "r2d2": BuiltIn("r2d3.agent:R2D2", "baselines", "R2D3 without demonstrations"),
    "dqfd": BuiltIn("r2d3.agent:DQfD", "baselines", "R2D3 without memory"),
    "demo-ppo": BuiltIn("ppo.agent:DemoPPO", "baselines", "Recurrent PPO with a fading cloning term"),
    "sample-average": BuiltIn("tabular.bandits:SampleAverage", None, "The mean reward of each action, for bandits"),
    "instructed": BuiltIn("tabular.bandits:Instructed", None, "Counts the actions that the bandit names as right"),
}
SB3_PREFIX = "sb3:"


def is_built_in(name: str) -> bool:
    return name in AGENTS or name.startswith(SB3_PREFIX)


def find_agent(name: str) -> Any:
    """The class behind a built-in name, "sb3:ALGORITHM" or "module:Class"."""
    if name.startswith(SB3_PREFIX):
        require("stable_baselines3", "baselines")
        return import_module(f"{__package__}.off_the_shelf.sb3").algorithm_agent(name.removeprefix(SB3_PREFIX))
    if ":" in name:
        return import_object(name)
    path, extra, _ = AGENTS[one_of("agent", name, AGENTS)]
    if extra is not None:
        require("imitation" if extra == "imitation" else "stable_baselines3", extra)
    module, _, class_name = path.partition(":")
    return vars(import_module(f"{__package__}.{module}"))[class_name]
