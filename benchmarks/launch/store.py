"""A study's finished runs, each in a file named by everything that decides it. See docs/file-formats.md."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gym_demogrid import __version__
from gym_demogrid.baselines.registry import is_built_in
from gym_demogrid.benchmarks.launch.own_code import code_of
from gym_demogrid.benchmarks.planning.plan import Entry, Job, Plan
from gym_demogrid.benchmarks.report.folder import RUNS, STUDY_LOCK, check_folder
from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.side_by_side import Finished
from gym_demogrid.data.codec import MALFORMED, decode, encode, storable
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import WouldOverwriteError, new_file
from gym_demogrid.locking import try_lock

VERSION = 1


def _digest(value: Any) -> bytes:
    return hashlib.blake2b(encode(storable(value)), digest_size=16).digest()


def _problem_digest(problem: Problem) -> bytes:
    plain = {name: value for name, value in vars(problem).items() if name in problem.__dataclass_fields__}
    plain |= {
        "spec": code_of(problem.spec.entry_point),
        "source": {**problem.source.to_data(), "env_kwargs": sorted(problem.source.env_kwargs.items())},
        "budget": str(problem.budget),
        "recorded": [_digest(vars(episode)) for episode in problem.recorded or ()],
    }
    return _digest(plain)


def _contestant_digest(entry: Entry) -> bytes:
    contestant = entry.contestant
    settings = contestant.full_settings()
    settings = dict(vars(settings) if is_dataclass(settings) else settings)
    policy: Any = settings.get("policy")
    weights = policy.get_weights() if hasattr(policy, "setup") else None
    code = [] if is_built_in(contestant.name) else code_of(contestant.name)
    return _digest([contestant.label, contestant.name, sorted(settings.items()), code, weights, entry.stop_at])


class RunStore:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, problem_digest = folder, cache(_problem_digest)
        digests = [
            _digest([VERSION, __version__, problem_digest(entry.problem), _contestant_digest(entry)]).hex()
            for entry in plan.entries
        ]
        self.names = {job: f"{digests[job.entry]}-{job.seed}" for job in plan.jobs()}

    @classmethod
    @contextmanager
    def opened(cls, out: Path, plan: Plan, overwrite: bool) -> Iterator["RunStore"]:
        """A folder is continued only if this plan includes every run in it, so that no result is lost."""
        store = cls(out / RUNS, plan)
        check_folder(out, overwrite or (out / STUDY_LOCK).exists())
        store.folder.mkdir(parents=True, exist_ok=True)
        with open(out / STUDY_LOCK, "ab") as lock:
            if not try_lock(lock):
                raise DemoGridError(f"another study is running in {out}")
            wanted = set(store.names.values())
            others = [path for path in store.folder.glob("*.run") if path.stem not in wanted]
            if others and not overwrite:
                raise WouldOverwriteError(
                    f"{out} holds {len(others):,} finished runs with other settings, seeds, demonstrations or code. "
                    "Choose another folder, or ask to overwrite them"
                )
            stale = [path for path in store.folder.glob("*.progress") if path.stem not in wanted]
            for path in (*others, *stale, *store.folder.glob(".*.partial")):
                path.unlink(missing_ok=True)
            yield store

    def progress_file(self, job: Job) -> Path:
        return self.folder / f"{self.names[job]}.progress"

    def finished(self) -> Iterator[tuple[Job, Run]]:
        """A file that a power cut left unreadable only means that its run is repeated."""
        for job, name in self.names.items():
            with suppress(FileNotFoundError, *MALFORMED):
                run = Run(**decode((self.folder / f"{name}.run").read_bytes()))
                run.episodes = [Finished(*episode) for episode in run.episodes]
                run.curve = [CurvePoint(*point) for point in run.curve]
                yield job, run

    def add(self, job: Job, run: Run) -> None:
        """A run that failed is not kept, so that the next command tries it again."""
        if run.status == "ok":
            lists = {"episodes": list(map(list, run.episodes)), "curve": list(map(list, run.curve))}
            worth_a_sync = run.train_seconds > 1
            with new_file(self.folder / f"{self.names[job]}.run", overwrite=True, durable=worth_a_sync) as file:
                file.write(encode(vars(run) | lists))
            self.progress_file(job).unlink(missing_ok=True)
