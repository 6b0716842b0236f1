"""The runner that compares agents, its reports, and the `demogrid` command."""

from typing import TYPE_CHECKING

from gym_demogrid.lazy import lazy_names

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.api import bench, compare, study
    from gym_demogrid.benchmarks.report.results import Results

__all__ = ["Results", "bench", "compare", "study"]

# Loaded on first use, so that `demogrid --help` stays quick.
__getattr__ = lazy_names(__name__, Results="report.results", bench="api", compare="api", study="api")
