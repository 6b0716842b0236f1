"""Play fixed policies on the same seeds. With no arguments, two on CartPole."""

import argparse

from gym_demogrid.benchmarks.cli.arguments import MANY, add_env_options, count, env_kwargs, seeds
from gym_demogrid.benchmarks.cli.running import add_runner_options, conclude, runner_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--env", **MANY, metavar="ID", help="default: CartPole-v1")
    add(
        "--policy",
        **MANY,
        metavar="NAME",
        help="random, demonstrator, feedback, module:function or a saved policy, each also as LABEL=NAME",
    )
    add("--seeds", type=seeds, default=100, metavar="N|A-B", help="reset seeds, one episode each; default: 100")
    add("--error-rate", type=float, metavar="P", help="of the demonstrator; default: 0")
    add("--axes", nargs=2, type=count, metavar=("X", "Y"), help="the places in a Box observation to draw visits on")
    add_env_options(parser)
    add_runner_options(parser)


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.api import compare
    from gym_demogrid.benchmarks.planning.study_file import find_study, read_study

    usual = read_study(find_study("policy-data"))
    on_usual_env = options.env in (None, usual.envs)
    axes = options.axes and {f"observation[{place}]": place for place in options.axes}
    results = compare(
        options.env or usual.envs,  # type: ignore[arg-type]
        options.policy or (usual.policies if on_usual_env else ()),
        options.seeds,
        env_kwargs=env_kwargs(options),
        error_rate=options.error_rate,
        axes=axes or (usual.axes if on_usual_env else None),
        **runner_options(options),
    )
    return conclude(results, options.out)
