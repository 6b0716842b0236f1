"""Figures of final returns, and of where episodes go."""

from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.report.board import draw_board
from gym_demogrid.benchmarks.report.style import drawn_agents, panels, short
from gym_demogrid.benchmarks.trial.traces import layout_of

BINS = 30


def _per_row(count: int) -> int:
    return max(count, 2) if count <= 4 else 3 if count <= 6 else 4


def return_histograms(summary: Summary) -> Figure | None:
    returns = {agent: (values := summary.returns(agent))[np.isfinite(values)] for agent, _, _ in drawn_agents(summary)}
    if not any(map(len, returns.values())):
        return None
    # Rounded, since returns that differ only in their last bits leave no room for bins.
    edges = np.histogram_bin_edges(np.concatenate(list(returns.values())).round(6), BINS)
    figure, every = panels(len(returns), _per_row(len(returns)), 2.0, sharex=True, sharey=True)
    for axes, (agent, _, colour) in zip(every, drawn_agents(summary), strict=True):
        counts = np.histogram(returns[agent].round(6), edges)[0]
        axes.stairs(counts / (counts.sum() or 1), edges, fill=True, color=colour)
        axes.set_title(short(agent, 30))
        axes.tick_params(labelbottom=True)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def visit_maps(summary: Summary) -> Figure | None:
    agents = drawn_agents(summary)
    shown = {run.seed: run.demo_visits for _, runs, _ in agents[::-1] for run in runs}
    trails: dict[str, Any] = {"Demonstrations ": shown.values()} | {
        a: [run.visits for run in runs] for a, runs, _ in agents
    }
    places = {
        name: np.concatenate(kept) for name, parts in trails.items() if (kept := [p for p in parts if p is not None])
    }
    if not places:
        return None
    shape = summary.problem.evaluation.board
    bins: Any
    if shape:
        bins = [np.arange(size + 1) - 0.5 for size in shape[::-1]]
    else:
        every_place = np.concatenate(list(places.values())).astype(float)
        bins = [np.histogram_bin_edges(column[np.isfinite(column)], 2 * BINS) for column in every_place.T]
    per_row = 4 if shape else _per_row(len(places))
    figure, every = panels(len(places), per_row, 2.7 if per_row > 2 else 3.8)
    for axes, (name, points) in zip(every, places.items(), strict=True):
        counts = np.histogram2d(points[:, 0], points[:, 1], bins)[0].T
        extent = (bins[0][0], bins[0][-1], bins[1][0], bins[1][-1])
        look = {"cmap": "YlGnBu", "norm": PowerNorm(0.5, vmin=0), "origin": "lower", "interpolation": "none"}
        axes.imshow(np.ma.masked_equal(counts, 0), extent=extent, aspect="equal" if shape else "auto", **look)
        axes.set_title(short(name, 30))
        if shape:
            draw_board(axes, shape, layout_of(summary.env))
        else:
            axes.set(**dict(zip(("xlabel", "ylabel"), summary.problem.axes, strict=True)))
    return figure
