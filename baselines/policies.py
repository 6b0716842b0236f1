"""Fixed policies by name, for recording and comparing."""

from pathlib import Path
from typing import Any

from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.baselines.fixed import DemonstratorAgent, RandomAgent
from gym_demogrid.baselines.saving import open_policy
from gym_demogrid.data.source import Source, same_wrappers
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.playing import as_policy
from gym_demogrid.recipes.differences import described_differences
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.naming import import_object


def follow_the_pole(observation: Any) -> int:
    """For CartPole: push right when the pole's angle plus its angular velocity is positive."""
    return int(observation[2] + observation[3] > 0)


_BUILT_IN: dict[str, Any] = {"random": RandomAgent, "demonstrator": DemonstratorAgent, "feedback": follow_the_pole}


def policy_path(name: str, folder: Path = Path()) -> Path | None:
    path = folder / Path(name).expanduser()
    return path if name not in _BUILT_IN and (path.is_file() or path.suffix == ".policy") else None


def find_policy(name: str, folder: Path = Path(), agent: Any = None) -> Any:
    """A built-in name, a saved policy's path from `folder`, or "module:function"."""
    if path := policy_path(name, folder):
        return open_policy(path, agent)[1]
    if ":" not in name:
        return _BUILT_IN[one_of("policy", name, [*_BUILT_IN, "module:function", "FILE.policy"])]
    policy = import_object(name)
    if not callable(policy):
        raise DemoGridError(f"{name} is not a function from an observation to an action")
    return policy


def trained_on(policy: Any) -> Source | None:
    return policy.setup.source if isinstance(policy, Agent) else None


def check_policy(policy: Any, env: Env, transfer: bool) -> list[str]:
    """Returns how the env differs from the policy's own. Its score there is true, if it sees what it always saw."""
    here = Source.of(env)
    if policy is follow_the_pole and here.observation_space.shape != (4,):
        raise DemoGridError(f"the feedback policy is for CartPole, not {here}")
    return [] if (source := trained_on(policy)) is None else check_trained_on(source, env, transfer)


def check_trained_on(source: Source, env: Env, transfer: bool) -> list[str]:
    here = Source.of(env)
    source.check_fits(here.observation_space, here.action_space, "the policy")
    if source.is_known and not (transfer or same_wrappers(source.wrappers, here.wrappers)):
        raise DemoGridError(
            f"the policy was trained on {source}, and the env is {here}. Name its wrappers with --wrapper, or, "
            "if you mean to play it all the same, add --transfer (transfer=True)"
        )
    differs = described_differences(source, env) or not same_wrappers(source.wrappers, here.wrappers)
    return [f"was trained on {source}"] if differs else []


class FixedPolicy(Agent):
    """Any policy as an agent that needs no budget."""

    uses_demos = False

    def __init__(self, setup: Setup, policy: Any) -> None:
        super().__init__(setup)
        if isinstance(policy, type):
            policy = policy(setup) if issubclass(policy, Agent) else policy()
        vars(self).update(as_policy(policy)._asdict())
