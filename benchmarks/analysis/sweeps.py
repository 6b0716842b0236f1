"""Scores against one swept variable at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gym_demogrid.benchmarks.analysis.intervals import UNKNOWN, Estimate
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.analysis.tables import Table
from gym_demogrid.benchmarks.notation import describe, qualified


class Sweep(NamedTuple):
    """A series is one agent, with any other swept variables held. Its points are by value, or by "" if the
    variable does not touch that agent.
    """

    env: str
    variable: str
    values: list[str]
    series: dict[str, dict[str, tuple[Summary, str]]]

    def scores(self, name: str, column: str) -> list[Estimate]:
        points = self.series[name]
        found = (points.get(value) or points.get("") for value in self.values)
        return [point[0].score(point[1], column) if point else UNKNOWN for point in found]

    def table(self) -> Table:
        bounds = next(iter(next(iter(self.series.values())).values()))[0].bounds
        rows = ([name, *(score.text(bounds) for score in self.scores(name, "mean_return"))] for name in self.series)
        table = [[f"Held-out return, by {self.variable}", *self.values], *rows]
        return table if len(self.values) <= len(self.series) else list(map(list, zip(*table, strict=True)))


def sweeps(summaries: Sequence[Summary]) -> Iterator[Sweep]:
    by_env: dict[str, list[tuple[Summary, str, dict[str, str]]]] = {}
    for summary in summaries:
        for agent in summary.finished:
            swept = summary.problem.swept | summary.trials[agent].contestant.swept
            by_env.setdefault(summary.problem.env, []).append((summary, agent, swept))
    for env, points in by_env.items():
        for variable in dict.fromkeys(name for _, _, swept in points for name in swept):
            values = dict.fromkeys(swept[variable] for _, _, swept in points if variable in swept)
            sweep = Sweep(env, variable, list(values), {})
            for summary, agent, swept in points:
                held = describe({name: value for name, value in swept.items() if name != variable})
                name = qualified(summary.trials[agent].contestant.family, held)
                sweep.series.setdefault(name, {})[swept.get(variable, "")] = summary, agent
            yield sweep
