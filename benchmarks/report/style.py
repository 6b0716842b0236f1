"""What the report's figures share."""

import io
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gym_demogrid.benchmarks.analysis.intervals import Estimate
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.trial.run import Run

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and six more.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#6B4C9A", "#8C6D31", "#B2182B", "#1B3A4B", "#7FA61A", "#8A8A8A"),
)
WIDTH = 11
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A label from the user stays text.
    "svg.hashsalt": "demogrid",
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
}


def drawn_agents(summary: Summary) -> list[tuple[str, list[Run], str]]:
    """As many as there are colours."""
    return [(agent, runs, colour) for (agent, runs), colour in zip(summary.finished.items(), COLOURS, strict=False)]


def panels(count: int, per_row: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    rows = -(-count // per_row)
    figure = Figure(figsize=(WIDTH, height * rows), layout="constrained")
    every = iter(figure.subplots(rows, per_row, squeeze=False, **shared).flat)
    used = list(islice(every, count))
    for spare in every:
        spare.remove()
    return figure, used


def band(axes: Any, places: Sequence[float], estimates: Sequence[Estimate], colour: str, **line: Any) -> Any:
    mean, low, high = np.array([estimate[:3] for estimate in estimates]).T
    axes.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)
    return axes.plot(places, mean, color=colour, linewidth=1.8, **line)[0]


def short(label: str, longest: int = 40) -> str:
    return label if len(label) <= longest else f"{label[: longest - 1]}…"


def add_legend(figure: Figure, handles: Mapping[str, Any], place: Any = "outside right upper", ncols: int = 1) -> None:
    if handles:
        figure.legend(handles.values(), [short(name, 60) for name in handles], loc=place, ncols=ncols, frameon=False)


def svg_of(figure: Figure) -> bytes:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
