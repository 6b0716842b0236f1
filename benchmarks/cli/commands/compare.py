"""Play fixed policies on the same seeds. With no arguments, two on CartPole."""

import argparse
from typing import Any

from gym_demogrid.benchmarks.cli.arguments import add_options
from gym_demogrid.benchmarks.cli.running import conclude, runner_options
from gym_demogrid.benchmarks.planning.options import Use, names_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, *names_for(Use.COMPARE))


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.baselines.policies import policy_path
    from gym_demogrid.benchmarks.api import compare
    from gym_demogrid.benchmarks.planning.study_file import find_study, read_study

    usual = read_study(find_study("policy-data"))
    has_saved = any(policy_path(name.rpartition("=")[2].strip()) for name in options.policies or ())
    on_usual_env = tuple(options.envs) == usual.envs if options.envs else not has_saved
    defaults: dict[str, Any] = (
        {"envs": usual.envs, "policies": usual.policies} if on_usual_env else {"envs": None, "policies": ()}
    )
    if on_usual_env and not options.wrappers:
        defaults["axes"] = usual.axes
    return conclude(compare(**defaults | runner_options(options, Use.COMPARE)))
