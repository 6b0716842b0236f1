"""The runner that compares agents, its reports, and the `demogrid` command."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.results import Results
    from gym_demogrid.benchmarks.runner import bench

__all__ = ["Results", "bench"]

# Loaded on first use, so that `demogrid --help` stays quick.
_LAZY = {"Results": "results", "bench": "runner"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
