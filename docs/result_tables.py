"""Prints the tables of README.md and docs/results.md that come from the rows in docs/results/."""

import csv
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import mean, median

import gymnasium as gym

from gym_demogrid.registration import HARD_EIGHT

Row = dict[str, str]


def rows(source: str | Path, **wanted: str) -> list[Row]:
    """Of a file, or of the committed one with that name."""
    path = source if isinstance(source, Path) else Path(__file__).parent / "results" / f"{source}.csv"
    with open(path, encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def numbers(runs: list[Row], column: str) -> list[float]:
    return [float(run[column]) for run in runs]


def table(heading: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    first, *others = (f"| {' | '.join(cells)} |" for cells in (heading, *lines))
    return "\n".join([first, "|---" * len(heading) + "|", *others])


def success(runs: list[Row]) -> str:
    return f"{median(numbers(runs, 'success_rate')):.1%}"


def each_seed(runs: list[Row]) -> str:
    return ", ".join(f"{100 * share:.1f}" for share in numbers(runs, "success_rate"))


def steps(runs: list[Row]) -> str:
    return f"{max(numbers(runs, 'env_steps')) / 1e6:.1f}M"


def time(runs: list[Row]) -> str:
    seconds = max(numbers(runs, "train_cpu_seconds"))
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:.0f} min"


def lengths(runs: list[Row]) -> str:
    return " / ".join(f"{median(numbers(runs, f'{whose}successful_length')):.0f}" for whose in ("", "demo_"))


def by_task(columns: dict[str, tuple[str, Callable[[list[Row]], str]]], *footer: Sequence[str]) -> str:
    lines = (
        [env.split("-")[1], *(show(rows("hard-eight", env=env, agent=agent)) for agent, show in columns.values())]
        for env in HARD_EIGHT
    )
    return table(["Task", *columns], [*lines, *footer])


def headline() -> str:
    agents = "demo-ppo", "r2d3", "bc-recurrent"
    runs = [rows("hard-eight", agent=agent) for agent in agents]
    return by_task(
        {f"`{agent}`": (agent, success) for agent in agents},
        ["*Most env steps*", *map(steps, runs[:2]), "none"],
        ["*Longest run, on one core*", *map(time, runs)],
        ["*Seeds*", *(str(len(each) // len(HARD_EIGHT)) for each in runs)],
    )


def demo_ppo() -> str:
    full = {"Steps": steps, "Success": success, "Each seed": each_seed, "Steps in a success: its / theirs": lengths}
    less = {"No symmetries": "no-symmetries", "3 demonstrations": "three-demos", "1 demonstration†": "one-demo"}
    return by_task(
        {name: ("demo-ppo", show) for name, show in full.items()} | {name: (a, success) for name, a in less.items()}
    )


def baselines() -> str:
    agents = "demonstrator", "bc", "bc-recurrent", "dqn", "r2d2", "dqfd", "r2d3"
    return by_task({f"`{agent}`": (agent, success) for agent in agents} | {"Its steps": ("r2d3", steps)})


def gauntlet() -> str:
    counts = "2", "4", "8", "16"

    def line(agent: str) -> list[str]:
        shares = (mean(numbers(rows("gauntlet-rooms", agent=agent, rooms=n), "success_rate")) for n in counts)
        return [f"`{agent}`", time(rows("frontier", env="Gauntlet", agent=agent)), *(f"{s:.1%}" for s in shares)]

    return table(["Agent", "Training", *(f"{n} rooms" for n in counts)], map(line, ("demo-ppo", "bc-recurrent")))


def frontier() -> str:
    runs = [run for run in rows("frontier") if run["env"] != "Gauntlet"]
    return table(
        ["Task", "Steps", "Training", "Success"],
        ([run["env"], *(show([run]) for show in (steps, time, success))] for run in runs),
    )


def demo_ratio() -> str:
    ratios = "0", "1/256", "1/64", "1/16", "1/8", "1/4", "1/2"
    shares = [numbers(rows("demo-ratio", agent=f"r2d3 (demo_ratio={ratio})"), "success_rate") for ratio in ratios]
    ends = (f"{100 * min(each):.0f}, {100 * max(each):.0f}" for each in shares)
    return table(["Ratio", *ratios], [["Success", *(f"{mean(s):.0%}" for s in shares)], ["Worst and best seed", *ends]])


def ceiling() -> str:
    def line(row: Row) -> list[str]:
        agent, is_low, _ = row["agent"].partition("-low-epsilon")
        effect = row["effect_answer"] and f"{row['effect_answer']}: {float(row['effect_difference']):.3f}"
        return [
            f"`{agent}`, epsilon 0.1" if is_low else f"`{agent}`",
            f"{float(row['mean']):.3f} [{float(row['low']):.3f}, {float(row['high']):.3f}]",
            effect,
            "" if agent == "frozen" else f"{float(row['early']):.2f}",
        ]

    heading = "Agent", "Held-out return", "Against its control", "Training return, first 25 episodes"
    return table(heading, map(line, rows("tabular", study="ceiling")))


def sweep(study: str, variable: str, *agents: str) -> str:
    """The last of the agents also has its mean over training."""

    def line(agent: str, column: str = "mean") -> list[str]:
        return [f"{number:.3f}" for number in numbers(runs_of(agent), column)]

    def runs_of(agent: str) -> list[Row]:
        return [row for row in rows("tabular", study=study) if row["agent"].split()[0] == agent]

    values = (float((row["condition"] or row["agent"]).split("=")[1].rstrip(")")) for row in runs_of(agents[-1]))
    return table(
        [f"`demogrid study {study}`: {variable}", *(f"{value:g}" for value in values)],
        [*([f"`{a}`", *line(a)] for a in agents), [f"`{agents[-1]}`, throughout", *line(agents[-1], "throughout")]],
    )


def policy_data() -> str:
    def line(row: Row) -> list[str]:
        average, middle, least, most = (f"{float(row[name]):g}" for name in ("mean", "median", "least", "most"))
        return [f"`{row['agent']}`", average, middle, f"{least} to {most}"]

    return table(["Policy", "Mean", "Median", "Range"], map(line, rows("tabular", study="policy-data")))


def bandit() -> str:
    """Its values are exact, so they need no rows."""
    lines = []
    for colours, reward in (("different", "strict"), ("independent", "strict"), ("independent", "partial")):
        env = gym.make("DemoGrid-TransformBandit-v0", transforms=6, colours=colours, reward=reward).unwrapped
        lines.append([f"Reward: {reward}, colours {colours}", *(f"{value:.3f}" for value in env.action_values)])
    frequencies = ["Frequency, which `instructed` learns", *(f"{share:.3f}" for share in env.frequencies)]
    return table(["", *env.action_names], [frequencies, *lines])


SWEEPS = (
    partial(sweep, "demo-quality", "error rate", "frozen", "q-demo-init"),
    partial(sweep, "demo-quantity", "episodes", "frozen", "q-demo-init"),
    partial(sweep, "guidance", "bonus", "q-guided"),
)
TABLES = {
    "README.md": [headline],
    "docs/results.md": [ceiling, *SWEEPS, policy_data, bandit, demo_ratio, demo_ppo, baselines, gauntlet, frontier],
}

if __name__ == "__main__":
    print(*(make() for page in TABLES.values() for make in page), sep="\n\n")
