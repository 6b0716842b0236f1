"""Behavioural cloning."""

from typing import Any

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.registry import find_agent
from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.errors import whole_number
from gym_demogrid.files import FilePath


def clone(demos: Demos | FilePath, seed: int = 0, **settings: Any) -> Any:
    """`bc`, trained with no env. It acts greedily. Save it with `save_policy(path, policy, "bc", settings)`."""
    loaded = as_demos(demos)
    setup = Setup(loaded.source, Demos(loaded, loaded.source), whole_number("seed", seed, 0, 2**32 - 1))
    policy = find_agent("bc")(setup, **settings)
    policy.fit()
    return policy
