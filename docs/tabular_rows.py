"""Runs the quick studies, and writes docs/results/tabular.csv: a row for each agent and condition, over its seeds."""

import csv
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from gym_demogrid.benchmarks import study

STUDIES = "ceiling", "demo-quality", "demo-quantity", "guidance", "policy-data"
COLUMNS = "study condition agent seeds mean low high median least most throughout early".split()  # noqa: SIM905
OF_AN_EFFECT = "answer", "difference"


def rows_of(name: str) -> Iterator[list[object]]:
    with TemporaryDirectory() as folder:
        results = study(name, out=folder)
    effects = {(each["condition"], each["agent"]): each for each in results.effects()}
    for summary in results.summaries:
        condition = summary.problem.condition
        for agent, runs in summary.finished.items():
            returns, effect = [run.mean_return for run in runs], effects.get((condition, agent), {})
            final = *summary.score(agent, "mean_return")[:3], median(returns), min(returns), max(returns)
            training = (summary.score(agent, part).mean for part in ("throughout", "early"))
            yield [name, condition, agent, len(runs), *final, *training, *map(effect.get, OF_AN_EFFECT)]


if __name__ == "__main__":
    with open(Path(__file__).parent / "results/tabular.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*COLUMNS, *(f"effect_{column}" for column in OF_AN_EFFECT)])
        for name in STUDIES:
            writer.writerows(rows_of(name))
