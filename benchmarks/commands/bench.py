"""Compare agents. With no arguments, the quick comparison on DemoGrid-v0."""

import argparse
import os
import re
import time
from itertools import count as count_from
from pathlib import Path
from typing import Any

from gym_demogrid.benchmarks.commands.arguments import add_env_options, add_overwrite, assignment, count, env_kwargs
from gym_demogrid.errors import DemoGridError


def seeds(text: str) -> int | range:
    if not (match := re.fullmatch(r"(\d+)(?:-(\d+))?", text)):
        raise argparse.ArgumentTypeError(f"expected a count such as 5, or a range such as 10-14, not {text!r}")
    return range(int(match[1]), int(match[2]) + 1) if match[2] else int(match[1])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add(
        "--env",
        **many,
        metavar="ID",
        help="default: the env of --demos, or DemoGrid-v0; MODULE:ID imports first; hard-eight is all eight",
    )
    add("--agent", **many, metavar="NAME", help="see `demogrid list`; also sb3:PPO, module:Class and LABEL=NAME")
    add("--seeds", type=seeds, default=5, metavar="N|A-B", help="default: 5, which is 0-4")
    add("--steps", type=count, metavar="N", help="the budget of each run; default: 50,000")
    add("--episodes", type=count, metavar="N", help="the budget in episodes instead; default on DemoGrid-v0: 500")
    add("--demos", metavar="FILE", help="recorded demonstrations; default: the env's demonstrator records some")
    add("--demo-episodes", type=count, metavar="N", help="how many demonstrations to record or use")
    add("--error-rate", type=float, metavar="P", help="of the scripted demonstrator")
    add("--set", **many, type=assignment, default=[], metavar="AGENT.NAME=VALUE", help="override agents' settings")
    add_env_options(parser)
    add("--eval-episodes", type=count, metavar="N", help="episodes in the final evaluation")
    add("--stop-at", type=float, metavar="P", help="end a run at the first checkpoint with this success rate")
    add("--jobs", type=count, metavar="N", help="worker processes; default: one for each core")
    add("--out", metavar="DIR", help="default: a new folder under results/")
    add_overwrite(parser)
    add("--debug", action="store_true", help="run in this process and stop at the first error, with its traceback")


def _settings(assignments: list[tuple[str, Any]], agents: list[str]) -> dict[str, dict[str, Any]]:
    settings: dict[str, dict[str, Any]] = {}
    for path, value in assignments:
        agent, _, name = path.rpartition(".")
        if not agent and len(agents) > 1:
            raise DemoGridError(f"say which agent {name} is for: --set AGENT.{name}={value}")
        settings.setdefault(agent or agents[0].rpartition("=")[0] or agents[0], {})[name] = value
    return settings


def _new_folder() -> Path:
    stamp = time.strftime(f"%Y-%m-%d-%H%M%S-{os.getpid()}")  # Two commands may start in the same second.
    folders = (Path("results", f"{stamp}-{number}" if number > 1 else stamp) for number in count_from(1))
    return next(folder for folder in folders if not folder.exists())


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.runner import QUICK_AGENTS, bench

    agents, out = options.agent or list(QUICK_AGENTS), Path(options.out or _new_folder())
    passed_on = (
        "steps",
        "episodes",
        "demos",
        "demo_episodes",
        "error_rate",
        "eval_episodes",
        "stop_at",
        "jobs",
        "overwrite",
        "debug",
    )
    results = bench(
        options.env,
        agents,
        options.seeds,
        env_kwargs=env_kwargs(options),
        settings=_settings(options.set, agents),
        out=out,
        **{name: getattr(options, name) for name in passed_on},
    )
    results.show()
    print(f"Report: {out / 'report.html'}\nRows:   {out / 'results.csv'}")
    if results.failures:
        print(f"Errors: {out / 'errors.txt'}")
    return 1 if results.failures else 0
