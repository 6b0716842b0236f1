"""Running trials in worker processes, so that one that crashes takes no other with it."""

import os
import signal
import threading
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from gym_demogrid.benchmarks.trial.run import Run
from gym_demogrid.benchmarks.trial.trial import Trial
from gym_demogrid.interrupts import STOP_SIGNALS, hangups_blocked

# One thread a run: results then do not depend on the number of jobs, and jobs do not fight over cores.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

_trials: list[tuple[Trial, Path | None]] = []


def _start_worker(trials: list[tuple[Trial, Path | None]]) -> None:
    _trials[:] = trials
    for number in (signal.SIGINT, *STOP_SIGNALS):  # The parent handles these, and stops its workers.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    """After a kill, a worker would otherwise train on for nobody."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run(number: int) -> Run:
    trial, progress_file = _trials[number]
    return trial.run(progress_file)


def run_in_processes(trials: dict[Trial, Path | None], workers: int) -> Generator[tuple[Trial, Any], None, None]:
    """Yield each trial with its run, or with the error if its process died. Order varies.

    Each worker is a pool of its own, because a death breaks a whole pool. The trials are sent to it once, together,
    since many share their demonstrations.
    """
    pools: list[ProcessPoolExecutor | None] = [None] * workers
    running: dict[Future[Any], tuple[int, Trial]] = {}
    waiting = enumerate(trials)

    def start_next(slot: int) -> None:
        for number, trial in waiting:
            with hangups_blocked():  # loky's helper processes inherit that, and so outlive a closed terminal.
                pool = pools[slot] = pools[slot] or ProcessPoolExecutor(
                    1, initializer=_start_worker, initargs=(list(trials.items()),), env=ONE_THREAD
                )
                running[pool.submit(_run, number)] = slot, trial
            return

    try:
        for slot in range(workers):
            start_next(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, trial = running.pop(future)
                error = future.exception()
                if isinstance(error, BrokenProcessPool):
                    pools[slot] = None
                start_next(slot)
                yield trial, error or future.result()
    finally:
        with ThreadPoolExecutor(workers) as closers:  # A worker that has loaded torch is slow to exit.
            for pool in filter(None, pools):
                closers.submit(pool.shutdown, kill_workers=bool(running))
