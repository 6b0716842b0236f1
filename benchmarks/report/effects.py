"""The one figure that the report opens with."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gym_demogrid.benchmarks.analysis.answers import CANNOT_TELL, HELPS, HURTS, MARGIN, NO_DIFFERENCE
from gym_demogrid.benchmarks.analysis.effects import Effect
from gym_demogrid.benchmarks.analysis.intervals import INTERVAL
from gym_demogrid.benchmarks.report.style import short

ANSWER_COLOURS = {HELPS: "#00805e", HURTS: "#c44e00", NO_DIFFERENCE: "#3b6ea5", CANNOT_TELL: "#6b7280"}
MOST_DRAWN = 30


def effect_plot(effects: Sequence[Effect]) -> Figure | None:
    """Narrow, with its labels inside, so that it can be read on a phone."""
    drawn = [effect for effect in effects if effect.seeds][:MOST_DRAWN]
    if not drawn:
        return None
    figure = Figure(figsize=(5, 0.8 + 0.5 * len(drawn)), layout="constrained")
    axes, several = figure.subplots(), len({effect.summary.problem.name for effect in drawn}) > 1
    axes.axvspan(-MARGIN, MARGIN, color="#eceef2", linewidth=0)
    axes.axvline(0, color="#9aa1ad", linewidth=0.8)
    reach = 2 * MARGIN
    for row, effect in enumerate(drawn):
        difference, colour = effect.final.difference, ANSWER_COLOURS[effect.final.word]
        mean, low, high = (value / effect.summary.bounds.span for value in difference[:3])
        axes.plot(
            [low, high],
            [row, row],
            color=colour,
            linewidth=2.5,
            linestyle="-" if difference.kind == INTERVAL else (0, (1, 0.7)),
        )
        axes.plot(mean, row, "o", color=colour, markersize=7)
        where = f", {effect.summary.problem.name}" if several else ""
        label = f"{short(effect.agent + where, 44)}: {effect.final.word}"
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.85}
        axes.text(0.005, row - 0.22, label, color=colour, transform=axes.get_yaxis_transform(), bbox=backing)
        reach = max(reach, *(abs(value) for value in (mean, low, high) if not math.isnan(value)))
    axes.set(xlim=(-1.1 * reach, 1.1 * reach), ylim=(len(drawn) - 0.6, -0.65), yticks=[])
    axes.set_xlabel("final return against the control, as a share of the span")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params(axis="x", nbins=6)
    axes.spines["left"].set_visible(False)
    axes.grid(False)
    return figure
