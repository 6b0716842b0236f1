"""What one env's runs say of each agent that uses demonstrations, in plain words."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gym_demogrid.baselines.adapter import can_go_without_demos, declared
from gym_demogrid.benchmarks.analysis import verdicts as v
from gym_demogrid.benchmarks.analysis.answers import CANNOT_TELL
from gym_demogrid.benchmarks.analysis.effects import Effect, rough
from gym_demogrid.benchmarks.analysis.intervals import Estimate, as_seen
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.planning.options import AUTO, Options

MOST_RIVALS_NAMED = 3
OWN_LEVEL = "the demonstrations"
CLONE, NO_CONTROL = "clone", "no control"


class Finding(NamedTuple):
    summary: Summary
    agent: str
    word: str  # An answer, or why there is none.
    headline: str
    details: list[str]
    verdict: v.Verdict | None  # None for a clone.


def ranking(summary: Summary) -> str:
    """Which agent has the highest return, if that can be told."""
    scores = {agent: as_seen(summary.values(agent, "mean_return")) for agent in summary.finished}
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
    return f"Cannot tell which ends best: {best} is not clear of {named}."


def findings(summary: Summary, effects: Sequence[Effect], options: Options) -> Iterator[Finding]:
    """Those with an effect come first."""
    own = {effect.agent: effect for effect in effects if effect.summary is summary}
    users = [agent for agent, runs in summary.finished.items() if runs[0].uses_demos]
    for agent in sorted(users, key=lambda agent: agent not in own):
        trains = any(run.env_steps for run in summary.finished[agent])
        verdict, second = _second_question(summary, agent) if trains else (None, [])
        if effect := own.get(agent):
            more = effect.final.word == CANNOT_TELL and options.seeds != AUTO
            details = [*effect.details, *second]
            if more:
                details = [*(d for d in details if d != v.SYMPTOMS["noisy"]), "More seeds may settle it: --seeds auto."]
            yield Finding(summary, agent, effect.final.word, effect.headline, details, verdict)
        elif any(effect.control == agent for effect in own.values()):
            continue  # It is there to be measured against.
        elif trains:
            yield Finding(summary, agent, NO_CONTROL, _how_to_add_a_control(summary, agent, options), second, verdict)
        else:
            yield Finding(summary, agent, CLONE, _between_random_and_teacher(summary, agent), [], None)


def _how_to_add_a_control(summary: Summary, agent: str, options: Options) -> str:
    if not can_go_without_demos(summary.trials[agent].contestant.agent_class()):
        return f"It says that it needs demonstrations, so name another agent as its control: --controls {agent}=OTHER."
    how = f"run: {options.command} --controls" if options.command else "pass controls=True."
    return f"Nothing here says whether the demonstrations helped. To find out, {how}"


def _between_random_and_teacher(summary: Summary, agent: str) -> str:
    problem, figure = summary.problem, summary.bounds.figure
    mean, floor = float(summary.values(agent, "mean_return").mean()), summary.floor
    teacher = float(summary.values(agent, "demo_return").mean())
    if not problem.demos_are_comparable or not teacher > floor:
        also = f", and its teacher {figure(teacher)}" if problem.demos_are_comparable and math.isfinite(teacher) else ""
        return f"It scores {figure(mean)}, where random play gets {figure(floor)}{also}."
    where = ", from the training start" if problem.starts else ""
    share = f"{(mean - floor) / (teacher - floor):.0%} of the way"
    ends = f"from random play ({figure(floor)}) to its teacher ({figure(teacher)}{where})"
    return f"It scores {figure(mean)}: {share} {ends}."


def _second_question(summary: Summary, agent: str) -> tuple[v.Verdict, list[str]]:
    learner, (level, name) = _scores(summary, agent), _level(summary, agent)
    verdict = v.judge(learner, level, summary.floor, summary.optimum)
    figure, trial = summary.bounds.figure, summary.trials[agent]
    budget, ends = trial.problem.budget, figure(learner.final.mean)
    if verdict.kind == v.DID_NOT_LEARN:
        usual = declared(
            trial.contestant.agent_class(), "usual_task_steps" if summary.problem.training.is_task else "usual_steps"
        )
        longer = max(10 * budget.amount, usual if usual and budget.unit == "steps" else 0)
        text = f"It did not learn: it ends at {ends}, and random play gets {figure(summary.floor)}."
        return verdict, [f"{text} Try --{budget.unit} {longer}."]
    if verdict.kind == v.STILL_IMPROVING:
        return verdict, [f"It is still improving, at {ends}. Try --{budget.unit} {3 * budget.amount}."]
    if level is None:
        return verdict, [name]
    advice = declared(trial.contestant.agent_class(), "advice")
    # Only an agent that starts from the demonstrations has anything to drop from.
    symptoms = [symptom for symptom in verdict.symptoms if symptom != "drop" or symptom in advice]
    told = [f"{v.SYMPTOMS[symptom]} {advice.get(symptom, '')}".strip() for symptom in symptoms]
    return verdict._replace(symptoms=symptoms), [_against_level(summary, verdict, learner, level, name), *told]


def _level(summary: Summary, agent: str) -> tuple[v.Scores | None, str]:
    """The demonstrations' level and its name, or None and why there is none."""
    problem = summary.trials[agent].problem
    if any(run.cut_episodes for run in summary.finished[agent]) or not problem.demos_are_comparable:
        return None, "Its return and the demonstrations' are from different envs or limits, so they cannot be compared."
    if problem.recorded and not problem.recorded.demos.has_rewards:
        return None, "The demonstrations have no rewards, so their level is not known."
    if problem.starts:  # They were not demonstrated, so a table of the demonstrated actions stands for them.
        frozen = next((a for a in summary.finished if summary.trials[a].contestant.name == "frozen"), None)
        if frozen is None:
            return None, "To learn whether it passes the demonstrations on these starts, add the frozen agent."
        return v.Scores(as_seen(summary.values(frozen, "mean_return")), len(summary.finished[frozen])), frozen
    if problem.recorded is None:
        returns, lengths = (as_seen(summary.values(agent, name)) for name in ("demo_return", "demo_successful_length"))
        return v.Scores(returns, len(summary.finished[agent]), length=lengths), OWN_LEVEL
    # Recorded demonstrations are the same for every seed, so what is uncertain is their few episodes.
    returns = as_seen(whole := problem.recorded.whole_returns)
    lengths = as_seen([len(episode) for episode in problem.recorded.demos if episode.success])
    return v.Scores(returns, len(whole), length=lengths), OWN_LEVEL


def _scores(summary: Summary, agent: str) -> v.Scores:
    curves, curve = summary.curves[agent], []
    # A run too short for a held-out curve still has its training returns.
    values = curves.returns_from(summary.floor) if curves.has_shape else curves.values("train_return")
    gain = as_seen(curves.mean_over(values, 0.75) - curves.mean_over(values, 0.5, 0.75))
    if curves.has_shape:
        reach = 2 * values.std(axis=1) / np.sqrt(max(values.shape[1] - 1, 1)) if values.shape[1] > 1 else math.nan
        mean = values.mean(axis=1)
        curve = [Estimate(*point) for point in np.transpose([mean, mean - reach, mean + reach]).tolist()]
    final, training, length = (
        as_seen(summary.values(agent, name)) for name in ("mean_return", "train_return", "successful_length")
    )
    return v.Scores(final, len(summary.finished[agent]), curve, gain, training, length)


def _against_level(summary: Summary, verdict: v.Verdict, learner: v.Scores, level: v.Scores, name: str) -> str:
    ours, theirs = (summary.bounds.figure(scores.final.mean) for scores in (learner, level))
    if verdict.quicker:
        steps = f"{rough(learner.length.mean)} steps against {rough(level.length.mean)}"
        return f"They are a springboard: it matches their return, {ours}, and succeeds in {steps}."
    if verdict.kind == v.SPRINGBOARD:
        return f"It levels off at {ours}, past {name} at {theirs}: a springboard."
    if verdict.kind == v.CEILING:
        where = "below" if level.final.above(learner.final) else "at"
        return f"It levels off at {ours}, {where} the level of {name}, {theirs}: a ceiling."
    text = f"It ends at {ours}, against {theirs} for {name}."
    if "noisy" in verdict.symptoms:
        return f"{text} Springboard or ceiling: the intervals overlap."
    if min(learner.seeds, level.seeds) >= v.FEWEST_SEEDS:
        return f"{text} The run is too short to show whether it has levelled off."
    lacking = "seeds" if learner.seeds < v.FEWEST_SEEDS or name != OWN_LEVEL else "whole demonstrations"
    return f"{text} Springboard or ceiling takes at least {v.FEWEST_SEEDS} {lacking}."
