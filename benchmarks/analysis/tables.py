"""The tables that the terminal and the report both show."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gym_demogrid.benchmarks.analysis.effects import rough
from gym_demogrid.benchmarks.analysis.intervals import INTERVAL, seeds_range
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.trial.bar import Bar
from gym_demogrid.benchmarks.trial.run import SUCCESS_BAR

Table = list[list[str]]  # The first row is the heading.
SPENT = ("Training return", "Steps", "CPU seconds")


def overview(summaries: Sequence[Summary]) -> Table:
    """With several envs, each agent's median over seeds on each: success, or else return."""
    if len({summary.problem.env for summary in summaries}) < 2:
        return []
    agents = list(dict.fromkeys(agent for summary in summaries for agent in summary.by_agent))
    rows = ([summary.problem.name, *(_median_score(summary, agent) for agent in agents)] for summary in summaries)
    return [["Median over seeds", *agents], *rows]


def _median_score(summary: Summary, agent: str) -> str:
    if not (runs := summary.by_agent.get(agent)):
        return "-"
    success = np.median(summary.values(agent, "success_rate"))
    return (
        summary.bounds.figure(float(np.median([run.mean_return for run in runs])))
        if np.isnan(success)
        else f"{success:.1%}"
    )


def facts(summary: Summary) -> list[str]:
    problem = summary.problem
    about_the_env = [f"time limit {limit:,}"] if (limit := problem.evaluation.time_limit) else []
    about_the_env += [f"success: {rule}"] if (rule := problem.recipe.success.text) else []
    if summary.title != str(problem.source) != problem.env:
        about_the_env.insert(0, f"env {problem.source}")
    if problem.evaluation is not problem.training:
        about_the_env.insert(0, f"evaluated on {problem.evaluation.source}")
    if not problem.trains:
        return ["one episode from each reset seed", *about_the_env]
    figure, demo_return, by_budget = summary.bounds.figure, summary.demo_return, dict[str, list[str]]()
    for agent, runs in summary.finished.items():
        if runs[0].env_steps:
            by_budget.setdefault(runs[0].budget, []).append(agent)
    if len(by_budget) > 1:
        facts = [f"budget {budget} for {', '.join(agents)}" for budget, agents in by_budget.items()]
    else:
        facts = [f"budget {budget}" for budget in by_budget]
    if not math.isnan(demo_return):
        scripted = "from the teacher" if problem.teacher else f"scripted (error rate {problem.error_rate:g})"
        origin = scripted if problem.script else "recorded"
        facts.append(f"demonstrations: {problem.demo_count} {origin}, mean return {figure(demo_return)}")
    count = problem.evaluation_episodes
    where = " on held-out seeds" if problem.evaluation.follows_seeds else ""
    where = f" from {len(problem.starts)} starts" if problem.starts else where
    facts += [f"evaluation: {count} episode{'s' * (count > 1)}{where}", *about_the_env]
    if summary.optimum is not None:
        facts.append(f"optimum {figure(summary.optimum)}")
    if summary.scale:
        facts.append(f"random play {figure(summary.random_return)}")
    for agent, trial in summary.trials.items():
        if trial.problem.demo_count != problem.demo_count:
            facts.append(f"{agent} has {trial.problem.demo_count} demonstrations")
    return facts


def _seeds(summary: Summary, agent: str) -> str:
    failed = summary.failure_counts[agent]
    return f"{len(summary.by_agent[agent])}{f' ({failed} failed)' if failed else ''}"


def _mean(summary: Summary, agent: str, column: str, show: Callable[[float], str]) -> str:
    mean = seeds_range(summary.values(agent, column)).mean
    return "-" if math.isnan(mean) else show(mean)


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 10 else f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}"


def _percent(share: float) -> str:
    """A tenth only where rounding would claim all or none."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.02 else f"{share:.0%}"


def main_table(summary: Summary) -> Table:
    if not summary.problem.trains:
        return _policy_table(summary)
    rows = [
        [
            agent,
            _seeds(summary, agent),
            summary.estimate(agent, "mean_return").text(summary.bounds),
            f"{summary.scaled(agent).mean():.2f}" if summary.scale and agent in summary.finished else "-",
            _mean(summary, agent, "success_rate", _percent),
            _mean(summary, agent, "train_return", summary.bounds.figure),
            _mean(summary, agent, "env_steps", "{:,.0f}".format),
            _mean(summary, agent, "train_cpu_seconds", _seconds),
        ]
        for agent in summary.by_agent
    ]
    heading = ["Agent", "Seeds", "Held-out return", "Scaled", "Success", *SPENT]
    if any(run.teacher_queries for run in summary.all_runs):
        heading.append("Teacher queries")
        rows = [[*row, _mean(summary, row[0], "teacher_queries", "{:,.0f}".format)] for row in rows]
    return [heading, *rows]


def _policy_table(summary: Summary) -> Table:
    rows = [["Policy", "Episodes", "Mean return [95%]", "Median", "Range", "Success"]]
    for agent in summary.finished:
        returns = summary.returns(agent)
        spread = f"{np.median(returns):g}", f"{returns.min():g} to {returns.max():g}"
        _, low, high, kind = summary.estimate(agent, "mean_return")
        ends = (summary.bounds.figure(end, (high - low) / 2) for end in (low, high))
        mean = f"{returns.mean():.2f} " + ("[{}, {}]".format(*ends) if kind == INTERVAL else "")
        rows.append(
            [agent, _seeds(summary, agent), mean.strip(), *spread, _mean(summary, agent, "success_rate", _percent)]
        )
    return rows


def value_table(summary: Summary) -> Table:
    """Bandit learners' final estimates, beside the exact values."""
    rows = []
    for agent, runs in summary.finished.items():
        if (exact := summary.exact_values(agent)) is not None:
            final = np.mean([run.estimates[-1] for run in runs], axis=0)
            rows += [[name, *(f"{value:.4f}" for value in row)] for name, row in ((agent, final), ("exact", exact))]
    return [["Final estimates", *summary.action_names], *rows] if rows else []


def learning_table(summary: Summary) -> Table:
    """How soon the agents that train succeed. Empty where neither the env nor the user says what success is."""
    if summary.problem.solved:
        return _solving_table(summary, summary.problem.solved)
    rows = []
    for agent, runs in summary.by_agent.items():
        if any(run.env_steps and not math.isnan(run.success_rate) for run in runs):
            reached = sum(not math.isnan(run.steps_to_75) for run in runs)
            passed = sum(run.final_25_success >= SUCCESS_BAR for run in runs)
            speed = _mean(summary, agent, "steps_to_75", rough), _mean(summary, agent, "cpu_seconds_to_75", _seconds)
            early = summary.score(agent, "early").text(summary.bounds)
            rows.append([agent, early, f"{reached} of {len(runs)}", *speed, f"{passed} of {len(runs)}"])
    heading = ["Agent", "Early return", "Reached 75%", "Steps to 75%", "CPU seconds to 75%", "Solved 75% of final 25"]
    return [heading, *rows] if rows else []


def _solving_table(summary: Summary, bar: Bar) -> Table:
    rows = [["Agent", f"Ended at {bar}", "Got there", "Steps to get there", "CPU seconds to get there"]]
    for agent, runs in summary.finished.items():
        ended = sum(bar.value(run.mean_return, run.success_rate) >= bar.least for run in runs)
        reached = sum(not math.isnan(run.steps_to_solved) for run in runs)
        steps = _mean(summary, agent, "steps_to_solved", "{:,.0f}".format)
        seconds = _mean(summary, agent, "cpu_seconds_to_solved", _seconds)
        rows.append([agent, f"{ended} of {len(runs)}", f"{reached} of {len(runs)}", steps, seconds])
    return rows


def start_table(summary: Summary) -> Table:
    starts = summary.problem.starts[: summary.problem.evaluation_episodes]
    rows = []
    for agent, runs in summary.by_agent.items():
        if runs:
            returns = np.array([[episode.episode_return for episode in run.episodes] for run in runs])
            rows.append(
                [agent, *(summary.bounds.figure(returns[:, at :: len(starts)].mean()) for at in range(len(starts)))]
            )
    return [["Agent", *map(str, starts)], *rows] if starts and rows else []
