"""Running trials in worker processes, so that one that crashes takes no other with it."""

import math
import os
import shutil
import signal
import struct
import tempfile
import threading
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from gym_demogrid.benchmarks.launch.progress import Status, Watch
from gym_demogrid.benchmarks.trial.meter import Meter
from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.data.deferred import pickled_by_path
from gym_demogrid.interrupts import STOP_SIGNALS, hangups_blocked

# One thread a run: results then do not depend on the number of jobs, and jobs do not fight over cores.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

# loky would restart a worker whose memory grows, with a warning of a leak. Ours grows by loading torch and a replay.
_WORKER_ENV = {**ONE_THREAD, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
_STATUS = struct.Struct("<qdqd")  # A trial's number, and its `Status`.
_trials: list[tuple[Trial, Path | None]] = []
_current: list[tuple[int, Meter]] = []


def _start_worker(trials: list[tuple[Trial, Path | None]], status_file: Path) -> None:
    _trials[:] = trials
    for number in (signal.SIGINT, *STOP_SIGNALS):  # The parent handles these, and stops its workers.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_keep_in_touch, args=(os.getppid(), status_file), daemon=True).start()


def _keep_in_touch(parent: int, status_file: Path) -> None:
    """A file holds no lock that a killed worker could take with it."""
    while os.getppid() == parent:
        for number, meter in list(_current):
            with suppress(OSError), open(status_file, "r+b") as file:
                file.write(_STATUS.pack(number, *Status.of(meter)))
        time.sleep(0.5)
    shutil.rmtree(status_file.parent, ignore_errors=True)
    os._exit(1)  # After a kill, a worker would otherwise train on for nobody.


def _run(number: int) -> Run:
    trial, progress_file = _trials[number]
    try:
        return trial.run(progress_file, started=lambda meter: _current.append((number, meter)))
    finally:
        _current.clear()


def _status_in(path: Path, number: int) -> Status:
    with suppress(OSError, struct.error):
        written_for, *status = _STATUS.unpack(path.read_bytes())
        if written_for == number:
            return Status(*status)
    return Status(0.0, 0, math.nan)


def run_in_processes(
    trials: dict[Trial, Path | None], workers: int, watch: Watch | None = None
) -> Generator[tuple[Trial, Any]]:
    """Yield each trial with its run, or with the error if its process died. Order varies.

    Each worker is a pool of its own, because a death breaks a whole pool. The trials are sent to it once, together,
    since many share their demonstrations.
    """
    pools: list[ProcessPoolExecutor | None] = [None] * workers
    running: dict[Future[Any], tuple[int, int, Trial]] = {}
    waiting, folder = enumerate(trials), Path(tempfile.mkdtemp(prefix="demogrid-"))

    def start_next(slot: int) -> None:
        for number, trial in waiting:
            # loky's helper processes inherit the block, and so outlive a closed terminal.
            with hangups_blocked(), pickled_by_path():
                if (pool := pools[slot]) is None:
                    (status_file := folder / str(slot)).touch()
                    sent = list(trials.items()), status_file
                    pool = pools[slot] = ProcessPoolExecutor(
                        1, initializer=_start_worker, initargs=sent, env=_WORKER_ENV
                    )
                running[pool.submit(_run, number)] = slot, number, trial
            return

    if watch is not None:
        watch.under_way = lambda: {t: _status_in(folder / str(slot), n) for slot, n, t in list(running.values())}
    try:
        for slot in range(workers):
            start_next(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, _, trial = running.pop(future)
                error = future.exception()
                if isinstance(error, BrokenProcessPool):
                    pools[slot] = None
                start_next(slot)
                yield trial, error or future.result()
    finally:
        with ThreadPoolExecutor(workers) as closers:  # A worker that has loaded torch is slow to exit.
            for pool in filter(None, pools):
                closers.submit(pool.shutdown, kill_workers=bool(running))
        shutil.rmtree(folder, ignore_errors=True)
