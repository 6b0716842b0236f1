"""report.html: one file that opens offline."""

import base64
import platform
import warnings
from collections.abc import Callable
from importlib import metadata, resources
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib as mpl
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from gym_demogrid.benchmarks.analysis import tables
from gym_demogrid.benchmarks.analysis.across_tasks import across_tasks
from gym_demogrid.benchmarks.analysis.findings import ranking
from gym_demogrid.benchmarks.report.board import policy_arrows
from gym_demogrid.benchmarks.report.clips import clips_of
from gym_demogrid.benchmarks.report.curves import learning_curves, stage_curves, sweep_curves, value_curves
from gym_demogrid.benchmarks.report.distributions import return_histograms, visit_maps
from gym_demogrid.benchmarks.report.effects import ANSWER_COLOURS, effect_plot
from gym_demogrid.benchmarks.report.style import COLOURS, STYLE, svg_of

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.report.results import Results

PACKAGES = ("gym-demogrid", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "imitation")
MOST_FIGURES = 36  # Each takes about a third of a second.
SECTION_FIGURES: dict[str, Callable[[Any], Figure | None]] = {  # In the order that they claim that allowance.
    "values": value_curves,
    "curves": learning_curves,
    "stages": stage_curves,
    "arrows": policy_arrows,
    "visits": visit_maps,
    "returns": return_histograms,
}


class Report(NamedTuple):
    html: str
    figures: dict[str, bytes]  # SVG, by the name of its file.


def versions() -> str:
    found = (
        f"{name} {installed.version}" for name in PACKAGES for installed in list(metadata.distributions(name=name))[:1]
    )
    return ", ".join([f"Python {platform.python_version()}", *found])


def _draw(results: Results) -> tuple[dict[str, bytes], bool]:
    """The figures, and whether any may be left out."""
    wanted: list[tuple[str, Any, Any]] = [
        (f"sweep-{at}", sweep_curves, sweep) for at, sweep in enumerate(results.sweeps, 1)
    ]
    wanted.insert(0, ("effects-1", effect_plot, results.all_effects))
    for kind, draw in SECTION_FIGURES.items():
        wanted += [(f"{kind}-{at}", draw, summary) for at, summary in enumerate(results.summaries, 1)]
    figures: dict[str, bytes] = {}
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, with its own fonts.
        for name, draw, subject in wanted:
            if len(figures) == MOST_FIGURES:
                return figures, True
            if figure := draw(subject):
                figures[name] = svg_of(figure)
    return figures, False


def render_report(results: Results) -> Report:
    figures, cut_short = _draw(results)
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    html = environment.from_string(template).render(
        results=results,
        options=results.plan.options,
        figures={name: base64.b64encode(svg).decode() for name, svg in figures.items()},
        cut_short=cut_short,
        clips=clips_of(results.summaries),
        most_drawn=len(COLOURS),
        across_tasks=across_tasks(results.summaries),
        tables=tables,
        answer_colours=ANSWER_COLOURS,
        ranking=ranking,
        versions=versions(),
    )
    return Report(html, figures)
