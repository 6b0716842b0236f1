"""From an algorithm, or its name, to the class of its agent."""

from functools import cache
from typing import Any

import stable_baselines3
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from gym_demogrid.baselines.agent import Pace
from gym_demogrid.baselines.off_the_shelf.forms import is_kind_of
from gym_demogrid.baselines.off_the_shelf.sb3 import Sb3Agent
from gym_demogrid.baselines.off_the_shelf.with_demos import MixesDemos, StartsCloned
from gym_demogrid.baselines.registry import CLONE_SUFFIX, DEMOS_SUFFIX
from gym_demogrid.errors import DemoGridError, one_of, require
from gym_demogrid.wrappers.sb3 import PrioritizedDQN

STOCK = ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")
CONTRIB = ("ARS", "CrossQ", "MaskablePPO", "QRDQN", "RecurrentPPO", "TQC", "TRPO")
_SECONDS_A_STEP = {"CrossQ": 6e-2, "TQC": 1e-2, "SAC": 7e-3, "TD3": 7e-3, "RecurrentPPO": 6e-3, "QRDQN": 5e-3}


def algorithm_named(given: str) -> Any:
    names = (*STOCK, "PrioritizedDQN", *CONTRIB)
    name = {each.upper(): each for each in names}.get(given.upper()) or one_of("SB3 algorithm", given, names)
    if name not in CONTRIB:
        return vars(stable_baselines3).get(name, PrioritizedDQN)
    contrib = vars(require("sb3_contrib", "contrib"))
    if name not in contrib:
        raise DemoGridError(f"sb3-contrib {contrib['__version__']} has no {name}. It is in the one for Gymnasium 1.x")
    return contrib[name]


@cache
def _plain_agent(algorithm: Any) -> type[Sb3Agent]:
    """SB3's own defaults apply."""
    own: dict[str, Any] = {"algorithm": algorithm, "uses_demos": issubclass(algorithm, PrioritizedDQN)}
    own["needs_rewards"] = own["uses_demos"]
    is_known = algorithm.__module__.partition(".")[0] in ("stable_baselines3", "sb3_contrib", "gym_demogrid")
    own["__module__"] = __name__ if is_known else algorithm.__module__  # A study notices a change to that module.
    if seconds := next((each for name, each in _SECONDS_A_STEP.items() if is_kind_of(algorithm, name)), None):
        own["pace"] = Pace(0.1, seconds)
    if is_kind_of(algorithm, "DQN", "QRDQN"):
        if is_known or algorithm.__init__ is stable_baselines3.DQN.__init__:
            own["defaults"] = {"learning_starts": 100}  # As today. It was 50,000 in SB3 2.2.
    else:
        own["usual_steps"] = 20_000 if issubclass(algorithm, OffPolicyAlgorithm) else 100_000
    return type(algorithm.__name__, (Sb3Agent,), own)


@cache
def agent_for(algorithm: Any, suffixes: frozenset[str]) -> type[Sb3Agent]:
    plain = _plain_agent(algorithm)
    if DEMOS_SUFFIX in suffixes and (not issubclass(algorithm, OffPolicyAlgorithm) or plain.uses_demos):
        raise DemoGridError(
            f"{DEMOS_SUFFIX} mixes them into a plain replay buffer, which {plain.__name__} has not. Try {CLONE_SUFFIX}"
        )
    fronts = [kind for suffix, kind in ((CLONE_SUFFIX, StartsCloned), (DEMOS_SUFFIX, MixesDemos)) if suffix in suffixes]
    own = {"__module__": plain.__module__, "extras": {name: v for kind in fronts for name, v in kind.extras.items()}}
    return type("".join([plain.__name__, *sorted(suffixes)]), (*fronts, plain), own) if fronts else plain
