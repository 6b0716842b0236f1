"""report.html: one file that opens offline."""

import base64
import platform
from importlib import metadata, resources
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined

from gym_demogrid.benchmarks.curves import learning_curves

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.results import Results

PACKAGES = ("gym-demogrid", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "imitation")


def versions() -> str:
    found = (
        f"{name} {installed.version}" for name in PACKAGES for installed in list(metadata.distributions(name=name))[:1]
    )
    return ", ".join([f"Python {platform.python_version()}", *found])


def render_report(results: "Results") -> str:
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    figures = [base64.b64encode(learning_curves(summary)).decode() for summary in results.summaries]
    return environment.from_string(template).render(results=results, figures=figures, versions=versions())
