"""The verdicts of one env's runs, in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

from gymnasium.spaces import Discrete

from gym_demogrid.benchmarks.analysis import verdicts as v
from gym_demogrid.benchmarks.analysis.intervals import estimate
from gym_demogrid.benchmarks.analysis.summary import Summary

DEMO_SETTINGS = ("demo_ratio", "cloning_weight")  # What may differ between a learner and its control.
MOST_RIVALS_NAMED = 3
OWN_LEVEL = "the demonstrations"
AGAINST_CONTROL = {
    v.HIGHER: "ends higher",
    v.LOWER: "ends lower",
    v.FASTER: "is ahead over training as a whole",
    v.SLOWER: "is behind over training as a whole",
    v.NO_DIFFERENCE: "ends the same",
    v.CANNOT_TELL: "may be better or worse: cannot tell",
}


class Finding(NamedTuple):
    agent: str
    verdict: v.Verdict
    text: str

    @property
    def advice(self) -> list[str]:
        return [v.ADVICE[symptom] for symptom in self.verdict.symptoms]


def ranking(summary: Summary) -> str:
    """Which agent has the highest return, if that can be told."""
    scores = {agent: summary.estimate(agent, "mean_return") for agent in summary.finished}
    if len(scores) < 2:
        return ""
    best = max(scores, key=lambda agent: scores[agent].mean)
    if min(map(len, summary.finished.values())) < v.FEWEST_SEEDS:
        return f"Cannot tell which ends best with under {v.FEWEST_SEEDS} seeds. {best} has the highest mean return."
    rivals = [agent for agent, score in scores.items() if agent != best and not scores[best].above(score)]
    if not rivals:
        return f"{best} has the highest return, clear of every other."
    unnamed = len(rivals) - MOST_RIVALS_NAMED
    named = ", ".join(rivals[:MOST_RIVALS_NAMED]) + (f" and {unnamed} more" if unnamed > 0 else "")
    return f"Cannot tell which ends best: the interval of {best} overlaps that of {named}."


def findings(summary: Summary) -> Iterator[Finding]:
    """One for each agent that uses the demonstrations."""
    problem = summary.problem
    # Where states recur, a table of the demonstrated actions is their level. Elsewhere it knows almost nothing.
    tabular = isinstance(problem.source.observation_space, Discrete) or problem.starts
    frozen = next((a for a in summary.finished if tabular and summary.trials[a].contestant.name == "frozen"), None)
    frozen_level = v.Scores(summary.estimate(frozen, "mean_return"), len(summary.finished[frozen])) if frozen else None
    for agent, runs in summary.finished.items():
        if not runs[0].uses_demos or agent == frozen:
            continue
        if frozen is None and problem.starts:
            text = "The evaluation has other starts than the demonstrations. Add the frozen agent to stand for them."
            yield Finding(agent, v.Verdict(v.CANNOT_TELL, False, [], []), text)
            continue
        if (frozen is None and not problem.demos_are_comparable) or any(run.cut_episodes for run in runs):
            text = "Its return and the demonstrations' are from different envs or limits, so they cannot be compared."
            yield Finding(agent, v.Verdict(v.CANNOT_TELL, False, [], []), text)
            continue
        learner, control = _scores(summary, agent), _control(summary, agent)
        level = frozen_level or _own_level(summary, agent)
        verdict = v.judge(
            learner, level, _scores(summary, control) if control else None, summary.random_return, summary.optimum
        )
        text = _against_level(verdict, learner, level, frozen or OWN_LEVEL)
        yield Finding(agent, verdict, text + _against_control(verdict, control))


def _own_level(summary: Summary, agent: str) -> v.Scores:
    """Recorded demonstrations are the same for every seed, so what is uncertain is their few episodes."""
    if (recorded := summary.trials[agent].problem.recorded) is None:
        returns, lengths = (summary.estimate(agent, name) for name in ("demo_return", "demo_successful_length"))
        return v.Scores(returns, len(summary.finished[agent]), length=lengths)
    whole = [episode for episode in recorded.demos if not episode.cut]
    lengths = estimate([len(episode) for episode in whole if episode.success])
    return v.Scores(estimate(recorded.whole_returns), len(whole), length=lengths)


def _scores(summary: Summary, agent: str) -> v.Scores:
    curves = summary.curves[agent]
    return v.Scores(
        summary.estimate(agent, "mean_return"),
        len(summary.finished[agent]),
        curves.along("mean_return"),
        curves.mean_over("mean_return"),
        summary.estimate(agent, "train_return"),
        summary.estimate(agent, "successful_length"),
    )


def _control(summary: Summary, agent: str) -> str | None:
    """The same learner, or its subclass or base, with the same settings and budget and no demonstrations."""
    ours, our_class = summary.finished[agent][0], summary.trials[agent].contestant.agent_class()
    for other in summary.controls:
        theirs, their_class = summary.finished[other][0], summary.trials[other].contestant.agent_class()
        shared = {name: value for name, value in theirs.settings.items() if name not in DEMO_SETTINGS}
        related = issubclass(our_class, their_class) or issubclass(their_class, our_class)
        if related and theirs.budget == ours.budget and shared.items() <= ours.settings.items():
            return other
    return None


def _against_level(verdict: v.Verdict, learner: v.Scores, level: v.Scores, name: str) -> str:
    if verdict.quicker:
        steps = f"{learner.length.mean:.0f} steps against {level.length.mean:.0f}"
        return f"It matches {name} at {learner.final.mean:.3f}, and succeeds in {steps}."
    scores = f"It ends at {learner.final.text()}, against {level.final.text()} for {name}"
    if verdict.kind != v.CANNOT_TELL:
        return f"{scores}, so it {'passes' if verdict.kind == v.SPRINGBOARD else 'does not pass'} their level."
    if "noisy" in verdict.symptoms:
        return f"{scores}, and the intervals overlap."
    lacking = "seeds" if learner.seeds < v.FEWEST_SEEDS or name != OWN_LEVEL else "whole demonstrations"
    return f"{scores}. A verdict takes at least {v.FEWEST_SEEDS} {lacking}."


def _against_control(verdict: v.Verdict, control: str | None) -> str:
    if control is None:
        return ""
    told = " and ".join(AGAINST_CONTROL[name] for name in verdict.against_control if name != v.EASY)
    easy = f" The task is easy: {control} passes that level too." if v.EASY in verdict.against_control else ""
    return f" Beside {control}, which has no demonstrations, it {told}.{easy}"
