"""How often the answers are wrong, and how often the intervals cover, on pools of runs whose truth is known.

`python -m gym_demogrid.benchmarks.analysis.calibration [FOLDER]` prints the tables of docs/answers.md.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.benchmarks.analysis.across_tasks import draw_counts
from gym_demogrid.benchmarks.analysis.answers import HELPS, HURTS, LOOKS, Answer, Paired, answers, next_look
from gym_demogrid.benchmarks.analysis.intervals import INTERVAL, Bounds, Estimate, estimate
from gym_demogrid.benchmarks.planning.options import USUAL_SEEDS

POOL_SEEDS, DRAWS, SEED_COUNTS = range(1000, 1400), 10_000, (5, 10, 20)


class Pool(NamedTuple):
    """The scores of an agent and its control, by seed. `floor` is random play's."""

    ours: np.ndarray
    theirs: np.ndarray
    floor: float
    optimum: float | None = None

    def paired(self, ours: np.ndarray, theirs: np.ndarray) -> Paired:
        """With no more knowledge of the bounds than the runner would have."""
        worst, best = min(self.floor, ours.min(), theirs.min()), max(ours.max(), theirs.max(), self.floor)
        exact = self.optimum is not None
        return Paired(ours, theirs, Bounds(worst, best if self.optimum is None else max(best, self.optimum), exact))


def synthetic_pools(rng: np.random.Generator, size: int = 4000) -> dict[str, Pool]:
    def twice(draw: Callable[[], np.ndarray], floor: float = 0.0) -> Pool:
        return Pool(draw(), draw(), floor)

    return {
        "Normal": twice(lambda: rng.normal(3, 1, size)),
        "Two-valued, 50% against 20%": Pool(1.0 * (rng.random(size) < 0.5), 1.0 * (rng.random(size) < 0.2), 0),
        "Two-valued, 90% against always": Pool(1.0 * (rng.random(size) < 0.9), np.ones(size), 0),
        "5% failures, in slight noise": Pool(
            rng.normal(1, 0.01, size) * (rng.random(size) < 0.95), rng.normal(1, 0.01, size), 0
        ),
        "Heavy-tailed: Student's t, 2 degrees": twice(lambda: rng.standard_t(2, size)),
        "Heavy-tailed: log-normal against 1": Pool(rng.lognormal(0, 1, size), np.ones(size), 0),
    }


REAL: dict[str, dict[str, Any]] = {
    "Open grid, q-demo-init (rare failures)": {"agents": ["q-demo-init", "q"]},
    "Open grid, frozen against q": {"agents": ["frozen", "q"]},
    "Slip 0.2, q-demo-init (rare failures)": {"agents": ["q-demo-init", "q"], "env_kwargs": {"slip": 0.2}},
    "KeyDoor, q-demo-init": {"envs": "DemoGrid-KeyDoor-v0", "agents": ["q-demo-init", "q"], "steps": 46_000},
    "FrozenLake, q at two rates": {
        "envs": "FrozenLake-v1",
        "agents": ["fast=q", "q"],
        "steps": 20_000,
        "settings": {"fast": {"learning_rate": 0.5}},
    },
    "CartPole, dqn at two rates": {
        "envs": "CartPole-v1",
        "agents": ["fast=dqn", "dqn"],
        "steps": 2000,
        "eval_episodes": 5,
        "settings": {"fast": {"learning_rate": 5e-3}},
    },
}


def real_pool(options: dict[str, Any], seeds: range = POOL_SEEDS) -> Pool:
    from gym_demogrid.benchmarks.api import bench

    (summary,) = bench(seeds=seeds, curve_episodes=0, progress=False, **options).summaries
    ours, theirs = (summary.values(agent, "mean_return") for agent in summary.finished)
    return Pool(ours, theirs, summary.random_return, summary.optimum)


def until_clear(pool: Pool, ours: np.ndarray, theirs: np.ndarray) -> tuple[Answer, int]:
    seeds = LOOKS[0]
    while True:
        (answer,) = answers([pool.paired(ours[:seeds], theirs[:seeds])], sequential=True)
        if (more := next_look(answer, seeds)) is None:
            return answer, seeds
        seeds = more


def _bootstrap(values: np.ndarray, counts: np.ndarray) -> Estimate:
    """rliable's interval for a mean on one task: the percentiles of resampled means."""
    low, high = np.quantile(counts @ values / len(values), [0.025, 0.975]).tolist()
    return Estimate(values.mean(), low, high, INTERVAL)


def false_answers(pool: Pool, seeds: int | None, draws: int, rng: np.random.Generator) -> float:
    """How often the agent against itself gets "helps" or "hurts". None is "auto"."""
    found = (
        answers([pool.paired(first, second)])[0] if seeds else until_clear(pool, first, second)[0]
        for first, second in rng.choice(pool.ours, (draws, 2, seeds or LOOKS[-1]))
    )
    return sum(answer.word in (HELPS, HURTS) for answer in found) / draws


def _bootstrap_false_answers(pool: Pool, seeds: int, draws: int, rng: np.random.Generator) -> float:
    counts = draw_counts(seeds, 2000, rng)
    found = (_bootstrap(first - second, counts) for first, second in rng.choice(pool.ours, (draws, 2, seeds)))
    return sum(each.low > 1e-9 or each.high < -1e-9 for each in found) / draws


def power(pool: Pool, seeds: int, draws: int, rng: np.random.Generator, effect: float = 1.2) -> float:
    """The agent against itself, shifted by `effect` standard deviations of the difference."""
    shift = effect * np.sqrt(2) * pool.ours.std()
    drawn = rng.choice(pool.ours, (draws, 2, seeds))
    return float(np.mean([answers([pool.paired(first + shift, second)])[0].word == HELPS for first, second in drawn]))


class Coverage(NamedTuple):
    labelled: float  # The share of draws that got a 95% interval, and not the seeds' range.
    covered: float  # The share of those that hold the truth; NaN if there are few.
    bootstrap: float


def coverage(pool: Pool, seeds: int, draws: int, rng: np.random.Generator, of_difference: bool) -> Coverage:
    values = pool.ours - pool.theirs if of_difference else pool.ours
    counts, ours, theirs = draw_counts(seeds, 2000, rng), [], []

    def holds(found: Estimate) -> bool:
        return bool(found.low - 1e-9 <= values.mean() <= found.high + 1e-9)

    for rows in rng.integers(len(values), size=(draws, seeds)):
        pair = pool.paired(pool.ours[rows], pool.theirs[rows])
        found = answers([pair])[0].difference if of_difference else estimate(pair.ours, pair.bounds)
        ours += [holds(found)] if found.kind == INTERVAL else []
        theirs.append(holds(_bootstrap(values[rows], counts)))
    return Coverage(len(ours) / draws, float(np.mean(ours)) if len(ours) >= 50 else np.nan, float(np.mean(theirs)))


def _tables(pools: dict[str, Pool], rng: np.random.Generator) -> Iterator[list[str]]:
    yield ["Pool", "Worst of 2 to 40 seeds", "auto", "Bootstrap, 5 seeds", "10", "20", f"Found at {USUAL_SEEDS} seeds"]
    for name, pool in pools.items():
        shares = (
            max(false_answers(pool, seeds, DRAWS, rng) for seeds in (*range(2, 13), 15, 20, 30, 40)),
            false_answers(pool, None, DRAWS, rng),
            *(_bootstrap_false_answers(pool, seeds, DRAWS, rng) for seeds in SEED_COUNTS),
            power(pool, USUAL_SEEDS, DRAWS, rng),
        )
        yield [name, *(f"{share:.1%}" for share in shares)]
    for of_difference in (True, False):
        yield []
        yield ["Difference" if of_difference else "One agent's mean", *(f"{n} seeds" for n in SEED_COUNTS), "Bootstrap"]
        for name, pool in pools.items():
            found = [coverage(pool, seeds, DRAWS, rng, of_difference) for seeds in SEED_COUNTS]
            ours = (
                "range" if np.isnan(each.covered) else f"{each.covered:.0%} of {each.labelled:.0%}" for each in found
            )
            yield [name, *ours, ", ".join(f"{each.bootstrap:.0%}" for each in found)]


def _kept_pool(path: Path, options: dict[str, Any]) -> Pool:
    """The runs take minutes, so their scores are kept."""
    if not path.exists():
        pool = real_pool(options)
        np.savez(
            path,
            ours=pool.ours,
            theirs=pool.theirs,
            ends=[pool.floor, np.nan if pool.optimum is None else pool.optimum],
        )
    with np.load(path) as kept:
        floor, optimum = kept["ends"].tolist()
        return Pool(kept["ours"], kept["theirs"], floor, None if np.isnan(optimum) else optimum)


def main(folder: Path, seed: int = 1) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    real = {name: _kept_pool(folder / f"pool-{at}.npz", options) for at, (name, options) in enumerate(REAL.items())}
    for row in _tables(real | synthetic_pools(rng), rng):
        print(f"| {' | '.join(row)} |" if row else "", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "results/calibration"))
