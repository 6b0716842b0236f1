"""Running trials on a Ray cluster, whose nodes share no disk with this machine."""

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from gym_demogrid import __version__
from gym_demogrid.baselines.cluster import connect
from gym_demogrid.baselines.registry import class_named, is_built_in
from gym_demogrid.benchmarks.launch.own_code import is_users, source_file
from gym_demogrid.benchmarks.trial.contestant import Contestant
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.errors import DemoGridError, require

RETRIES = 3  # After a worker or its node dies.


def _run(problem: Problem, contestant: Contestant, seed: int, is_shown: bool, version: str) -> Run:
    import gym_demogrid

    if gym_demogrid.__version__ != version:
        raise DemoGridError(f"a node has gym-demogrid {gym_demogrid.__version__}, and this machine has {version}")
    return Trial(problem, contestant, seed, is_shown).run()


def _travelling_modules() -> Iterator[ModuleType]:
    """The user's, if they are in the working folder. Any other may be a whole library, which the nodes have too."""
    for name, module in list(sys.modules.items()):
        path, top = source_file(module), Path.cwd() / name.partition(".")[0]
        in_the_folder = path and (path.is_relative_to(top) or path == top.with_name(f"{top.name}.py"))
        if path and in_the_folder and is_users(name, path) and name == module.__name__ != "__main__":
            yield module


def run_on_ray(trials: list[Trial], address: str) -> Generator[tuple[Trial, Any]]:
    """Yield each trial with its run, or with the error if it could not be carried out. Order varies."""
    with ExitStack() as cleanup:
        joined_before, ray = require("ray", "ray").is_initialized(), connect(address)
        if not joined_before:
            cleanup.callback(ray.shutdown)
        # A node could not import the user's classes by their names.
        problems = {each: replace(each, recipe=each.recipe.without_names()) for each in {t.problem for t in trials}}
        contestants = {
            id(each): each
            if is_built_in(each.name)
            else replace(each, given_class=each.given_class or class_named(each.name.partition("+")[0]))
            for each in {id(trial.contestant): trial.contestant for trial in trials}.values()
        }
        for module in _travelling_modules():
            ray.cloudpickle.register_pickle_by_value(module)
            cleanup.callback(ray.cloudpickle.unregister_pickle_by_value, module)
        sent_problems = {problem: ray.put(portable) for problem, portable in problems.items()}
        sent_contestants = {key: ray.put(portable) for key, portable in contestants.items()}
        task = ray.remote(num_cpus=1, max_retries=RETRIES)(_run)
        running: dict[Any, Trial] = {}
        cleanup.callback(lambda: [ray.cancel(ref, force=True) for ref in running])
        waiting = iter(trials)
        while True:
            # More than the cluster can take at once, so that an autoscaler sees the demand.
            room = 4 * max(1, int(ray.cluster_resources().get("CPU", 0))) - len(running)
            for trial in islice(waiting, max(room, 0)):
                sent = sent_problems[trial.problem], sent_contestants[id(trial.contestant)], trial.seed
                running[task.remote(*sent, trial.is_shown, __version__)] = trial
            if not running:
                return
            (ref,), _ = ray.wait(list(running))
            trial = running.pop(ref)
            try:
                outcome = ray.get(ref)
            except ray.exceptions.RayError as error:
                outcome = getattr(error, "cause", None) or error
            yield trial, outcome
