"""Running jobs in worker processes, so that one that crashes takes no other with it."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

Job = TypeVar("Job")

# One thread a run: results then do not depend on the number of jobs, and jobs do not fight over cores.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

_shared: Any = None


def _start_worker(shared: Any) -> None:
    global _shared
    _shared = shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and stops its workers.
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    """After a kill, a worker would otherwise train on for nobody."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _call(function: Callable[[Any, Any], Any], job: Any) -> Any:
    return function(_shared, job)


def run_jobs(
    function: Callable[[Any, Job], Any], shared: Any, jobs: Iterable[Job], workers: int
) -> Generator[tuple[Job, Any], None, None]:
    """Yield each job with `function(shared, job)`, or with the error if its process died. Order varies.

    Each worker is a pool of its own, because a death breaks a whole pool. `shared` is sent to it once.
    """
    pools: list[ProcessPoolExecutor | None] = [None] * workers
    running: dict[Future[Any], tuple[int, Job]] = {}
    waiting = iter(jobs)

    def start_next(slot: int) -> None:
        for job in waiting:
            pool = pools[slot] = pools[slot] or ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(shared,), env=ONE_THREAD
            )
            running[pool.submit(_call, function, job)] = slot, job
            return

    try:
        for slot in range(workers):
            start_next(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, job = running.pop(future)
                error = future.exception()
                if isinstance(error, BrokenProcessPool):
                    pools[slot] = None
                start_next(slot)
                yield job, error or future.result()
    finally:
        with ThreadPoolExecutor(workers) as closers:  # A worker that has loaded torch is slow to exit.
            for pool in filter(None, pools):
                closers.submit(pool.shutdown, kill_workers=bool(running))
