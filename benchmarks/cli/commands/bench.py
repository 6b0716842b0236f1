"""Compare agents. With no arguments, the quick comparison on DemoGrid-v0."""

import argparse
from typing import Any

from gym_demogrid.benchmarks.cli.arguments import MANY, add_env_options, assignment, count, env_kwargs, seeds
from gym_demogrid.benchmarks.cli.running import add_runner_options, conclude, runner_options
from gym_demogrid.errors import DemoGridError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--env",
        **MANY,
        metavar="ID",
        help="default: the env of --demos, or DemoGrid-v0; MODULE:ID imports first; hard-eight is all eight",
    )
    add("--agent", **MANY, metavar="NAME", help="see `demogrid list`; also sb3:PPO, module:Class and LABEL=NAME")
    add("--seeds", type=seeds, default=5, metavar="N|A-B", help="default: 5, which is 0-4")
    add("--steps", type=count, metavar="N", help="the budget of each run; default: 50,000")
    add("--episodes", type=count, metavar="N", help="the budget in episodes instead; default on DemoGrid-v0: 500")
    add("--demos", metavar="FILE", help="a file or minari:ID; default: the env's demonstrator records some")
    add("--demo-episodes", type=count, metavar="N", help="how many demonstrations to record or use")
    add("--error-rate", type=float, metavar="P", help="of the scripted demonstrator")
    add("--set", **MANY, type=assignment, default=[], metavar="AGENT.NAME=VALUE", help="override agents' settings")
    add_env_options(parser)
    add("--eval-episodes", type=count, metavar="N", help="episodes in the final evaluation")
    add("--stop-at", type=float, metavar="P", help="end a run at the first checkpoint with this success rate")
    add_runner_options(parser)


def _settings(assignments: list[tuple[str, Any]], agents: list[str]) -> dict[str, dict[str, Any]]:
    settings: dict[str, dict[str, Any]] = {}
    for path, value in assignments:
        agent, _, name = path.rpartition(".")
        if not agent and len(agents) > 1:
            raise DemoGridError(f"say which agent {name} is for: --set AGENT.{name}={value}")
        settings.setdefault(agent or agents[0].rpartition("=")[0] or agents[0], {})[name] = value
    return settings


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.api import QUICK_AGENTS, bench

    agents = options.agent or list(QUICK_AGENTS)
    passed_on = ("steps", "episodes", "demos", "demo_episodes", "error_rate", "eval_episodes", "stop_at")
    results = bench(
        options.env,
        agents,
        options.seeds,
        env_kwargs=env_kwargs(options),
        settings=_settings(options.set, agents),
        **{name: getattr(options, name) for name in passed_on},
        **runner_options(options),
    )
    return conclude(results, options.out)
