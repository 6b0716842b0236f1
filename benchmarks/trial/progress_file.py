"""The file from which a long run continues after an interruption."""

import os
import time
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gym_demogrid.baselines.training_state import arrays_of, restored
from gym_demogrid.errors import DemoFileError
from gym_demogrid.files import new_file

SECONDS_VARIABLE = "DEMOGRID_CHECKPOINT_SECONDS"
LARGEST_SHARE_OF_TIME = 1 / 20


class ProgressFile:
    def __init__(self, path: Path) -> None:
        self.path, self.period = path, float(os.environ.get(SECONDS_VARIABLE, 30))
        self.waiting_to_load, self.next_save = path.exists(), time.monotonic() + self.period

    @property
    def due(self) -> bool:
        return self.waiting_to_load or time.monotonic() >= self.next_save

    def load_or_save(self, parts: Sequence[Any]) -> None:
        started = time.monotonic()
        (self._load if self.waiting_to_load else self._save)(parts)
        now, self.waiting_to_load = time.monotonic(), False
        self.next_save = now + max(self.period, (now - started) / LARGEST_SHARE_OF_TIME)

    def _load(self, parts: Sequence[Any]) -> None:
        try:
            with np.load(self.path, allow_pickle=False) as arrays:
                for at, part in enumerate(parts):
                    restored(str(at), part, arrays)
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise DemoFileError(f"{self.path} is damaged ({error}). Delete it to start this run again") from None

    def _save(self, parts: Sequence[Any]) -> None:
        arrays: dict[str, Any] = dict(pair for at, part in enumerate(parts) for pair in arrays_of(str(at), part))
        try:
            with new_file(self.path, overwrite=True) as file:
                np.savez(file, **arrays)
        except OSError as error:  # A full disk should not also cost the training so far.
            warnings.warn(f"could not save a checkpoint, so an interruption would lose more: {error}", stacklevel=1)
