"""The env and the policy that `record` and `play` are asked for."""

import argparse
from typing import TYPE_CHECKING, Any

from gym_demogrid.benchmarks.cli.arguments import recipe_of
from gym_demogrid.errors import DemoGridError

if TYPE_CHECKING:
    from gym_demogrid.recipes.recipe import Recipe


def recipe_for(options: argparse.Namespace, policy: Any) -> Recipe:
    """A saved policy brings its wrappers, and their statistics."""
    from gym_demogrid.baselines.policies import trained_on

    known = trained_on(policy)
    return recipe_of(options, options.env, known if known and known.wrappers else None)


def ready(policy: Any, options: argparse.Namespace, env: Any, seed: int, error_rate: float = 0.0) -> Any:
    """A `policy` of None is the env's demonstrator."""
    from gym_demogrid.baselines import Setup
    from gym_demogrid.baselines.policies import FixedPolicy, check_policy
    from gym_demogrid.data.source import Source
    from gym_demogrid.demonstrators import demonstrator_on
    from gym_demogrid.recipes.offers import grid_inside
    from gym_demogrid.seeding import seed_globals

    if policy is None:
        if not grid_inside(env):
            raise DemoGridError(f"{options.env} has no scripted demonstrator; give --policy, or use `demogrid play`")
        return demonstrator_on(env, error_rate, seed)
    if error_rate:
        raise DemoGridError("--error-rate belongs to the scripted demonstrator; it cannot be used with --policy")
    for note in check_policy(policy, env, bool(options.transfer)):
        print(f"Note: the policy {note}.")
    ready = FixedPolicy(Setup(Source.of(env), seed=seed), policy)
    seed_globals(seed % 2**32)
    return ready
