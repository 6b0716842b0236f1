"""Figures of what happens over training, and over a sweep."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from gym_demogrid.benchmarks.analysis.curves import middle_half
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.analysis.sweeps import Sweep
from gym_demogrid.benchmarks.report.style import COLOURS, add_legend, band, drawn_agents, panels, short
from gym_demogrid.tasks.task import HardEnv

SWEPT_SCORES = {
    "mean_return": "Held-out return",
    "success_rate": "Held-out success",
    "throughout": "Mean of the held-out curve",
    "early": "Early training return",
}


def _unit(summary: Summary) -> str:
    units = {summary.trials[agent].problem.budget.unit for agent, curves in summary.curves.items() if curves}
    return units.pop() if len(units) == 1 else "steps"


def _places(summary: Summary, agent: str) -> list[float]:
    curves, own_unit = summary.curves[agent], summary.trials[agent].problem.budget.unit
    return list(curves.marks if own_unit == _unit(summary) else np.nanmean(curves.values("env_steps"), axis=1))


def _over_training(axes: Any, title: str, summary: Summary) -> None:
    longest = max(_places(summary, agent)[-1] for agent, curves in summary.curves.items() if curves)
    axes.set(title=title, xlim=(0, longest or 1), xlabel=f"training {_unit(summary)}")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def learning_curves(summary: Summary) -> Figure | None:
    if not any(summary.curves.values()):
        return None
    figure, (held_out, training) = panels(2, 2, 4.0)
    legend = {}
    for agent, _, colour in drawn_agents(summary):
        if curves := summary.curves[agent]:
            band(training, _places(summary, agent), curves.along("train_return"), colour)
            legend[agent] = band(held_out, _places(summary, agent), curves.along("mean_return"), colour)
        else:
            mean = summary.values(agent, "mean_return").mean()
            legend[agent] = held_out.axhline(mean, color=colour, linestyle="--", linewidth=1.6)
    if summary.optimum is not None:
        legend["optimum "] = held_out.axhline(summary.optimum, color="black", linestyle=":", linewidth=1.4)
    _over_training(held_out, "Held-out return", summary)
    _over_training(training, "Training return, with exploration", summary)
    add_legend(figure, legend)
    return figure


def stage_curves(summary: Summary) -> Figure | None:
    names = list(task.stages) if isinstance(task := summary.env.unwrapped, HardEnv) else []
    if not any(curves and (names or np.nansum(curves.values("mean_stage"))) for curves in summary.curves.values()):
        return None
    figure, (axes,) = panels(1, 1, 3.2)
    legend = {}
    for agent, _, colour in drawn_agents(summary):
        if curves := summary.curves[agent]:
            legend[agent] = band(axes, _places(summary, agent), curves.along("mean_stage"), colour)
    if names:
        axes.set_yticks(range(len(names) + 1), ["none", *names])
    _over_training(axes, "Mean stage reached", summary)
    add_legend(figure, legend)
    return figure


def value_curves(summary: Summary) -> Figure | None:
    """A bandit learner's estimates, against the exact values that they should approach."""
    learners = [(agent, runs) for agent, runs, _ in drawn_agents(summary) if summary.exact_values(agent) is not None]
    if not learners:
        return None
    figure, every = panels(len(learners), 2, 3.4, sharey=True)
    legend = {}
    for axes, (agent, runs) in zip(every, learners, strict=True):
        longest = max(runs, key=lambda run: len(run.curve))
        estimates = np.array([run.estimates for run in runs if len(run.curve) == len(longest.curve)])
        exact: Any = summary.exact_values(agent)
        for action, (name, colour) in enumerate(zip(summary.action_names, COLOURS, strict=False)):
            points = middle_half(estimates[..., action].T)
            legend[name] = band(axes, [point.spent for point in longest.curve], points, colour)
            axes.axhline(exact[action], color=colour, linestyle=":", linewidth=1.4)
        _over_training(axes, short(agent), summary)
    add_legend(figure, legend)
    return figure


def sweep_curves(sweep: Sweep) -> Figure:
    names = list(sweep.series)[: len(COLOURS)]
    scores = {column: [sweep.scores(name, column) for name in names] for column in SWEPT_SCORES}
    known = {c: rows for c, rows in scores.items() if any(not math.isnan(s.mean) for row in rows for s in row)}
    figure, every = panels(max(len(known), 1), max(len(known), 1), 3.8)
    legend, places = {}, range(len(sweep.values))
    for axes, (column, rows) in zip(every, known.items(), strict=False):
        for name, row, colour in zip(names, rows, COLOURS, strict=False):
            look: dict[str, Any] = {"linestyle": "--"} if "" in sweep.series[name] else {"marker": "o", "markersize": 4}
            legend[name] = band(axes, places, row, colour, **look)
        stride = len(places) // 12 + 1
        labels = [short(value, 16) for value in sweep.values[::stride]]
        axes.set_xticks(places[::stride], labels, rotation=45 if len("".join(labels)) > 22 else 0)
        axes.set(title=SWEPT_SCORES[column], xlabel=sweep.variable)
    longest = max(map(len, legend), default=1)
    add_legend(figure, legend, "outside lower center", ncols=max(1, 120 // (min(longest, 60) + 8)))
    return figure
