"""A study's finished runs, each in a file named by everything that decides it. See docs/file-formats.md."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from gym_demogrid import __version__
from gym_demogrid.baselines.adapter import full_settings
from gym_demogrid.benchmarks.launch.fingerprints import Fingerprints, digest
from gym_demogrid.benchmarks.report.folder import RUNS, STUDY_MARK
from gym_demogrid.benchmarks.trial.meter import CurvePoint
from gym_demogrid.benchmarks.trial.run import Run, Shown
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.data.codec import MALFORMED, decode, encode
from gym_demogrid.files import WouldOverwriteError, clear_drafts, new_file
from gym_demogrid.recipes.scoring import Score

VERSION = 2
_OUR_FILE = re.compile(r"[0-9a-f]{32}-\d+\.(run|progress)")


def _names(trials: Sequence[Trial]) -> Iterator[str]:
    fingerprint, digests = Fingerprints(), dict[tuple[int, int], str]()
    for trial in trials:
        problem, contestant = trial.problem, trial.contestant
        if (key := (id(problem), id(contestant))) not in digests:
            kind = contestant.agent_class()
            settings = full_settings(kind, contestant.settings) if problem.trains else contestant.settings
            modules = [fingerprint.of_module(name) for name in (*problem.training.modules, *problem.evaluation.modules)]
            decisive = [[vars(problem)[item.name] for item in fields(problem)], contestant.label, kind, settings]
            decisive += [contestant.gets_demos]
            digests[key] = digest([VERSION, __version__, modules, fingerprint(decisive)]).hex()
        yield f"{digests[key]}-{trial.seed}"


class RunStore:
    def __init__(self, out: Path, trials: Sequence[Trial], overwrite: bool) -> None:
        """A folder is continued only if these trials include every run in it, so that no result is lost."""
        self.folder, self.names = out / RUNS, dict(zip(trials, _names(trials), strict=True))
        wanted = set(self.names.values())
        stale = [path for path in self.folder.glob("*") if _OUR_FILE.fullmatch(path.name) and path.stem not in wanted]
        if (others := sum(path.suffix == ".run" for path in stale)) and not overwrite:
            raise WouldOverwriteError(
                f"{out} holds {others:,} finished runs with other settings, seeds, demonstrations or code. "
                "Choose another folder, or ask to overwrite them"
            )
        self.folder.mkdir(exist_ok=True)
        (out / STUDY_MARK).touch()
        clear_drafts(self.folder)
        for path in stale:
            path.unlink()

    def progress_file(self, trial: Trial) -> Path:
        return self.folder / f"{self.names[trial]}.progress"

    def finished(self) -> Iterator[tuple[Trial, Run]]:
        """A file that a power cut left unreadable only means that its run is repeated."""
        for trial, name in self.names.items():
            with suppress(FileNotFoundError, *MALFORMED):
                run = Run(**decode((self.folder / f"{name}.run").read_bytes()))
                run.episodes = [Score(*episode) for episode in run.episodes]
                run.curve = [CurvePoint(*point) for point in run.curve]
                run.shown = run.shown and Shown(*run.shown)
                yield trial, run

    def add(self, trial: Trial, run: Run) -> None:
        """A run that failed is not kept, so that the next command tries it again."""
        if run.status == "ok":
            lists = {"episodes": list(map(list, run.episodes)), "curve": list(map(list, run.curve))}
            worth_a_sync = run.train_seconds > 1
            with new_file(self.folder / f"{self.names[trial]}.run", overwrite=True, durable=worth_a_sync) as file:
                file.write(encode(vars(run) | lists))
            self.progress_file(trial).unlink(missing_ok=True)
