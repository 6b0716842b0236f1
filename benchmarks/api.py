"""The runner's three entry points. `planning/options.py` declares their options, and docs/benchmarks.md lists them."""

from collections.abc import Iterable
from typing import Any

from gym_demogrid.benchmarks.launch.runner import carry_out
from gym_demogrid.benchmarks.planning.options import Options, Use, checked
from gym_demogrid.benchmarks.planning.plan import make_plan
from gym_demogrid.benchmarks.planning.study_file import find_study, overridden, read_study
from gym_demogrid.benchmarks.report.results import Results
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import FilePath


def bench(
    envs: Any = None, agents: Any = None, seeds: int | Iterable[int] | str | None = None, **options: Any
) -> Results:
    """Train and evaluate each agent on each env with each seed.

    Args:
        envs: Ids, or functions that return an env. By default, the env that `demos` are from, or else DemoGrid-v0.
        agents: Names, or classes of your own. "LABEL=NAME" enters an agent under another label.
            By default, some that fit the env, each with its control.
        seeds: How many, counting from 0, the seeds themselves, or "auto".
        options: Those of `demogrid bench`, such as `demos`, `controls`, `steps`, `wrappers`, `success` and `out`.
    """
    return carry_out(make_plan(Options.of(Use.BENCH, envs=envs, agents=agents, seeds=seeds, **options)))


def study(name: FilePath, **options: Any) -> Results:
    """Run a shipped study, or a TOML file. With `out`, the same call continues it. See docs/studies.md.

    `options` replace the study's own, and `agents` picks some of its labels.
    """
    return carry_out(make_plan(overridden(read_study(find_study(name)), checked(Use.STUDY, options))), resumable=True)


def compare(envs: Any, policies: Any, seeds: int | Iterable[int] = 100, **options: Any) -> Results:
    """Play each fixed policy for one episode from each reset seed.

    Args:
        envs: As in `bench`. None stands for the env of the first saved policy.
        policies: Functions of an observation, or names: "random", "demonstrator", "feedback",
            "module:function" or a saved policy's path, each with an optional "LABEL=" in front.
    """
    given = Options.of(Use.COMPARE, envs=envs, policies=policies, seeds=seeds, **options)
    if not given.policies:
        raise DemoGridError("name at least one policy")
    return carry_out(make_plan(given.changed(title="Fixed policies on the same seeds")))
