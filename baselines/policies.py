"""Fixed policies by name, for recording and comparing."""

from pathlib import Path
from typing import Any

from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.baselines.fixed import DemonstratorAgent, RandomAgent
from gym_demogrid.baselines.registry import import_object
from gym_demogrid.baselines.saving import load_policy
from gym_demogrid.errors import DemoGridError, one_of


def follow_the_pole(observation: Any) -> int:
    """For CartPole: push right when the pole's angle plus its angular velocity is positive."""
    return int(observation[2] + observation[3] > 0)


_BUILT_IN: dict[str, Any] = {"random": RandomAgent, "demonstrator": DemonstratorAgent, "feedback": follow_the_pole}


def find_policy(name: str, folder: Path = Path(), agent: Any = None) -> Any:
    """A built-in name, a saved policy's path from `folder`, or "module:function"."""
    path = folder / Path(name).expanduser()
    if name not in _BUILT_IN and (path.is_file() or path.suffix == ".policy"):
        return load_policy(path, agent)
    if ":" not in name:
        return _BUILT_IN[one_of("policy", name, [*_BUILT_IN, "module:function", "FILE.policy"])]
    policy = import_object(name)
    if not callable(policy):
        raise DemoGridError(f"{name} is not a function from an observation to an action")
    return policy


def ready_policy(policy: Any, setup: Setup) -> Any:
    """What `find_policy` found, built for this env or checked against it."""
    if isinstance(policy, type):
        return policy(setup) if issubclass(policy, Agent) else policy()
    if hasattr(policy, "setup"):
        policy.setup.source.check_fits(setup.observation_space, setup.action_space, "the policy")
    if policy is follow_the_pole and setup.observation_space.shape != (4,):
        raise DemoGridError(f"the feedback policy is for CartPole, not {setup.source}")
    return policy


class FixedPolicy(Agent):
    """Any policy as an agent that learns nothing."""

    uses_demos = False

    def __init__(self, setup: Setup, policy: Any) -> None:
        super().__init__(setup)
        self.policy = ready_policy(policy, setup)
        self.act = getattr(self.policy, "act", self.policy)  # type: ignore[method-assign]
        for name in ("reset", "rewarded"):
            if hasattr(self.policy, name):
                setattr(self, name, getattr(self.policy, name))
