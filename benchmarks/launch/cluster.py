"""Running a plan's jobs on a Ray cluster, whose nodes share no disk with this machine."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from gym_demogrid import __version__
from gym_demogrid.baselines.cluster import connect
from gym_demogrid.baselines.registry import is_built_in
from gym_demogrid.benchmarks.planning.plan import Entry, Job, Plan
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.data.source import env_creator
from gym_demogrid.errors import DemoGridError, require

RETRIES = 3  # After a worker or its node dies.


def _execute(plan: Plan, job: Job, version: str) -> Run:
    import gym_demogrid

    if gym_demogrid.__version__ != version:
        raise DemoGridError(f"a node has gym-demogrid {gym_demogrid.__version__}, and this machine has {version}")
    return plan.execute(job)


def _self_contained(entry: Entry) -> Entry:
    """With the user's classes in place of their names, which a node could not import."""
    problem, contestant, spec = entry.problem, entry.contestant, entry.problem.spec
    if isinstance(spec.entry_point, str) and not spec.entry_point.startswith("gym_demogrid."):
        problem = replace(problem, spec=replace(spec, entry_point=env_creator(spec)))
    if not is_built_in(contestant.name):
        contestant = replace(contestant, given_class=contestant.agent_class())
    return entry._replace(problem=problem, contestant=contestant)


def _users_modules() -> Iterator[ModuleType]:
    """Those from the working folder, other than installed packages."""
    here = Path.cwd()
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if file and name == module.__name__ and not name.startswith(("gym_demogrid", "__")):
            top = name.partition(".")[0]
            if Path(file).is_relative_to(here / top) or Path(file) == here / f"{top}.py":
                yield module


def run_on_ray(plan: Plan, jobs: Iterable[Job], address: str) -> Generator[tuple[Job, Any], None, None]:
    """Yield each job with its run, or with the error if it could not be carried out. Order varies."""
    with ExitStack() as cleanup:
        joined_before, ray = require("ray", "ray").is_initialized(), connect(address)
        if not joined_before:
            cleanup.callback(ray.shutdown)
        entries = list(map(_self_contained, plan.entries))
        for module in _users_modules():
            ray.cloudpickle.register_pickle_by_value(module)
            cleanup.callback(ray.cloudpickle.unregister_pickle_by_value, module)
        shared = ray.put(replace(plan, entries=entries))
        task = ray.remote(num_cpus=1, max_retries=RETRIES)(_execute)
        running: dict[Any, Job] = {}
        cleanup.callback(lambda: [ray.cancel(ref, force=True) for ref in running])
        waiting = iter(jobs)
        while True:
            # More than the cluster can take at once, so that an autoscaler sees the demand.
            room = 4 * max(1, int(ray.cluster_resources().get("CPU", 0))) - len(running)
            running |= {task.remote(shared, job, __version__): job for job in islice(waiting, max(room, 0))}
            if not running:
                return
            (ref,), _ = ray.wait(list(running))
            job = running.pop(ref)
            try:
                outcome = ray.get(ref)
            except ray.exceptions.RayError as error:
                outcome = getattr(error, "cause", None) or error
            yield job, outcome
