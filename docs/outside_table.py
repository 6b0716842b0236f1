"""Prints the table of docs/outside.md from a results.csv of `demogrid study outside`."""

import math
import sys
from pathlib import Path
from statistics import median

from result_tables import Row, rows, table

from gym_demogrid.benchmarks.planning.study_file import find_study, read_study
from gym_demogrid.benchmarks.trial.bar import Bar

HEADING = ("Task", "Demos", "Bar", "Learner", "Its clone", "Its final policy", "Its time", "Best peer's time", "Ratio")


def score(bar: Bar, row: Row) -> float:
    return bar.value(float(row["mean_return"]), float(row["success_rate"] or math.nan))


def shown(bar: Bar, value: float) -> str:
    return f"{value:.0%}" if bar.measure == "success" else f"{value:.0f}"


def seconds(row: Row) -> float:
    """A run that never solved its task counts at all the time that it had."""
    return float(row["cpu_seconds_to_solved"] or row["train_cpu_seconds"])


def duration(time: float) -> str:
    return "never" if math.isinf(time) else f"{time:.1f} s" if time < 10 else f"{time:.0f} s"


def race(ours: float, peers: list[Row]) -> tuple[str, str, float]:
    """Where the peer with the least time never solved it, that time and the ratio are lower bounds."""
    best = min(peers, key=seconds)
    solved, ratio = bool(best["cpu_seconds_to_solved"]), seconds(best) / ours
    time = f"{duration(seconds(best))}, `{best['agent']}`" if solved else f"over {duration(seconds(best))}"
    return time, f"{'' if solved else 'over '}{ratio:.1f}x", ratio


def outside(path: Path) -> tuple[str, float]:
    """The table, and the median ratio over the tasks that have peers."""
    lines, ratios = [], []
    for name, task in read_study(find_study("outside")).tasks.items():
        runs, bar = rows(path, env=name, status="ok"), task.solved
        ours = [row for row in runs if row["agent"].startswith("demo-")]
        clones = [row for row in runs if row["agent"].endswith("-clone")]
        if not (ours and clones):
            continue
        clone, final = (shown(bar, median(score(bar, row) for row in each)) for each in (clones, ours))
        time = median(float(row["cpu_seconds_to_solved"] or math.inf) for row in ours)
        cells = [name, str(task.demo_episodes), shown(bar, bar.least), f"`{ours[0]['agent']}`", clone, f"**{final}**"]
        cells.append(duration(time))
        if peers := [row for row in runs if ":" in row["agent"]]:
            *words, ratio = race(time, peers)
            ratios.append(ratio)
        lines.append([*cells, *(words if peers else ("", ""))])
    return table(HEADING, lines), median(ratios)


if __name__ == "__main__":
    written, ratio = outside(Path(sys.argv[1]))
    print(f"{written}\n\nThe median ratio is {ratio:.1f}x.")
