"""Learning curves, drawn as SVG."""

import io
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from gym_demogrid.benchmarks.intervals import estimate
from gym_demogrid.benchmarks.run import Run
from gym_demogrid.benchmarks.summary import Summary

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and three more.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6B4C9A", "#8C6D31", "#B2182B")
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A label from the user stays text.
    "svg.hashsalt": "demogrid",
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
}


def curve(runs: list[Run], column: str) -> tuple[list[int], np.ndarray]:
    """The points of the budget, and the mean and interval at each. A run that stopped early holds its last value."""
    marks = sorted({point.spent for run in runs for point in run.curve})
    values = np.full((len(marks), len(runs)), np.nan)
    for at, run in enumerate(runs):
        for point in run.curve:
            if not np.isnan(value := getattr(point, column)):
                values[marks.index(point.spent) :, at] = value
    return marks, np.array([estimate(row) for row in values])


def learning_curves(summary: Summary) -> bytes:
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(11, 4.2), layout="constrained")
        held_out, training = figure.subplots(1, 2, sharex=True)
        legend = {}
        for at, (agent, runs) in enumerate(item for item in summary.by_agent.items() if item[1]):
            colour = COLOURS[at % len(COLOURS)]
            if any(run.curve for run in runs):
                for axes, column in ((training, "train_return"), (held_out, "mean_return")):
                    marks, estimates = curve([run for run in runs if run.curve], column)
                    (legend[agent],) = axes.plot(marks, estimates[:, 0], color=colour, linewidth=1.8)
                    axes.fill_between(marks, estimates[:, 1], estimates[:, 2], color=colour, alpha=0.15, linewidth=0)
            else:
                mean, low, high = summary.estimate(agent, "mean_return")
                legend[agent] = held_out.axhline(mean, color=colour, linestyle="--", linewidth=1.6)
                if not np.isnan(low):
                    held_out.axhspan(low, high, color=colour, alpha=0.07, linewidth=0)
        if summary.optimum is not None:
            legend["optimum "] = held_out.axhline(summary.optimum, color="black", linestyle=":", linewidth=1.4)
        for axes, title in ((held_out, "Held-out return"), (training, "Training return, with exploration")):
            axes.set_title(title, loc="left", fontweight="bold")
            axes.set_xlabel(f"training {summary.problem.budget.unit}")
            axes.set_xlim(0, summary.problem.budget.amount)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if legend:
            figure.legend(legend.values(), legend.keys(), loc="outside right upper", frameon=False)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
