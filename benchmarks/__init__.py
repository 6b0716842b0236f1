"""The runner that compares agents, its reports, and the `demogrid` command."""

from typing import TYPE_CHECKING

from gym_demogrid.lazy import lazy_names

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.results import Results
    from gym_demogrid.benchmarks.runner import bench, compare, study

__all__ = ["Results", "bench", "compare", "study"]

# Loaded on first use, so that `demogrid --help` stays quick.
__getattr__ = lazy_names(__name__, Results="results", bench="runner", compare="runner", study="runner")
