"""A small world drawn as a board, and a policy's arrows on it."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.report.style import drawn_agents, panels, short
from gym_demogrid.benchmarks.trial.traces import layout_of
from gym_demogrid.engine import cells as c
from gym_demogrid.engine.tables import Tables

MARKERS = {c.APPLE: ("*", "#009E73"), c.HAZARD: ("X", "#D55E00"), c.DECOY: ("*", "#8A8A8A")}
MARKERS |= {c.KEY: ("P", "#E69F00"), c.DOOR: ("s", "#E69F00")}


def draw_board(axes: Any, shape: tuple[int, int], layout: np.ndarray | None) -> None:
    if layout is not None:
        kinds = c.kind_of(layout)
        axes.imshow(np.ma.masked_not_equal(kinds, c.WALL), cmap=ListedColormap(["#4a4f59"]), interpolation="none")
        for kind, (marker, colour) in MARKERS.items():
            rows, cols = np.nonzero(kinds == kind)
            if len(rows):
                axes.scatter(cols, rows, (90 / max(shape)) ** 2, colour, marker=marker, linewidths=0)
    axes.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5), xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#b8bdc7")


def stalls(tables: Tables, actions: np.ndarray) -> np.ndarray:
    """The states that a policy keeps coming back to, if no move goes astray: a bump into a wall, or a loop."""
    count = len(actions)
    states = np.arange(count)
    ends = tables.terminated[states, actions]
    following = np.append(np.where(ends, count, tables.next_state[states, actions]), count)
    for _ in range(count.bit_length()):  # After more steps than there are states, only loops are left.
        following = following[following]
    return np.isin(states, following)


def policy_arrows(summary: Summary) -> Figure | None:
    charted = [
        (a, kept) for a, runs, _ in drawn_agents(summary) if (kept := [r for r in runs if r.actions is not None])
    ]
    layout = layout_of(summary.env)
    if not charted or layout is None:
        return None
    tables, width = summary.env.get_wrapper_attr("tables"), layout.shape[1]
    cells = np.flatnonzero(tables.occupiable[: layout.size])  # Before any key is collected.
    rows, cols = np.divmod(cells, width)
    figure, every = panels(len(charted), 4, 2.7)
    for axes, (agent, runs) in zip(every, charted, strict=True):
        policies: Any = [run.actions for run in runs]
        stuck = np.array([stalls(tables, actions)[: layout.size] for actions in policies])
        shares = np.ma.masked_equal(stuck.mean(axis=0), 0).reshape(layout.shape)
        axes.imshow(shares, cmap="Reds", vmin=0, vmax=1.6, interpolation="none")
        actions = policies[0][cells]
        to_rows, to_cols = np.divmod(tables.next_state[cells, actions] % layout.size, width)
        bumps = (to_rows == rows) & (to_cols == cols)
        down, right = (
            np.where(bumps, c.ROW_STEP[actions], to_rows - rows),
            np.where(bumps, c.COL_STEP[actions], to_cols - cols),
        )
        colours = np.where(stuck[0, cells], "#c0000f", "#1d2129")
        axes.quiver(cols, rows, right, down, color=colours, angles="xy", units="xy", scale=1.7, width=0.07, pivot="mid")
        axes.set_title(short(agent, 30))
        draw_board(axes, layout.shape, layout)
    return figure
