"""Timing contenders fairly, and saying how they compare."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

Work = Callable[[], float]  # Does the work once, and returns how many units that was.

ROUNDS = 5
DEMOGRID = [sys.executable, "-m", "gym_demogrid.benchmarks"]


def median_rates(contenders: Mapping[str, Callable[[], float]], rounds: int, warm_up: bool = True) -> dict[str, float]:
    """Each contender returns its own rate. Turns alternate, so that drift hits all alike."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + warm_up):
        for name, measure in contenders.items():
            samples[name].append(measure())
    return {name: statistics.median(measured[warm_up:]) for name, measured in samples.items()}


def timed(work: Work) -> float:
    start = time.perf_counter()
    return work() / (time.perf_counter() - start)


def rates(contenders: Mapping[str, Work], rounds: int = ROUNDS, warm_up: bool = True) -> dict[str, float]:
    """Median units a second."""
    return median_rates({name: partial(timed, work) for name, work in contenders.items()}, rounds, warm_up)


def per_second(rate: float) -> str:
    return f"{rate / 1e6:.2f}M steps/s" if rate >= 1e6 else f"{rate / 1e3:.1f}k steps/s"


def versus(
    measured: Mapping[str, float],
    ours: str,
    peer: str,
    target: float | None = None,
    show: Callable[[float], str] = per_second,
) -> str:
    line = f"{ours}: {show(measured[ours])}"
    if peer not in measured:
        return f"{line}; {peer} is not installed"
    ratio = measured[ours] / measured[peer]
    verdict = "" if target is None else f" (target {target:g}x: {'met' if ratio >= target else 'MISSED'})"
    return f"{line}; {peer}: {show(measured[peer])}; {ratio:.2f}x{verdict}"


def peer(module: str) -> ModuleType | None:
    """Peers are optional installs."""
    return import_module(module) if find_spec(module) else None


def scaled(count: int, scale: float) -> int:
    return max(2, round(count * scale))
