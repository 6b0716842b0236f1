"""Each agent against its control: whether the demonstrations help, and what they are worth in env steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.benchmarks.analysis.answers import (
    CANNOT_TELL,
    HELPS,
    HURTS,
    MARGIN,
    NO_DIFFERENCE,
    Answer,
    Paired,
    answers,
)
from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.analysis.verdicts import LEARNED

SLIGHT = 0.01  # Of the span of returns.
OVER_TRAINING = {HELPS: "ahead", HURTS: "behind", NO_DIFFERENCE: "level", CANNOT_TELL: CANNOT_TELL}
COLUMNS = (
    *("env", "condition", "agent", "control", "seeds", "difference", "low", "high", "answer", "interval", "margin"),
    *("training_difference", "training_low", "training_high", "training_answer", "training_interval"),
    *("target_return", "agent_steps", "control_steps", "steps_saved", "steps_ratio", "control_budget_steps"),
)


class Worth(NamedTuple):
    """When each mean curve first comes within the margin of the agent's final return. Infinite if it never does."""

    target: float
    agent_steps: float
    control_steps: float
    control_budget: float

    @property
    def ratio(self) -> float:
        return self.control_steps / self.agent_steps if self.agent_steps else math.nan


@dataclass(frozen=True)
class Effect:
    summary: Summary
    agent: str
    control: str
    seeds: int
    final: Answer
    training: Answer

    @property
    def margin(self) -> float:
        return MARGIN * self.summary.bounds.span

    @property
    def worth(self) -> Worth | None:
        """None where the agent has not learned, or the curves cannot tell."""
        summary, labels = self.summary, (self.agent, self.control)
        if not (self.seeds and all(summary.curves[label].has_shape for label in labels)):
            return None
        target = float(summary.values(self.agent, "mean_return").mean())
        if target < summary.floor + LEARNED * summary.bounds.span:
            return None
        ours, theirs = (_steps_to(summary, label, target - self.margin) for label in labels)
        return Worth(target, ours, theirs, float(summary.values(self.control, "env_steps").mean()))

    def row(self) -> dict[str, Any]:
        problem, final, training, worth = (
            self.summary.problem,
            self.final.difference,
            self.training.difference,
            self.worth,
        )
        steps = [math.nan] * 6
        if worth:
            found = worth.agent_steps, worth.control_steps, worth.control_steps - worth.agent_steps, worth.ratio
            steps = [
                worth.target,
                *(value if math.isfinite(value) else math.nan for value in found),
                worth.control_budget,
            ]
        values = (
            *(problem.env, problem.condition, self.agent, self.control, self.seeds),
            *(*final[:3], self.final.word, final.kind, self.margin),
            *(*training[:3], OVER_TRAINING[self.training.word], training.kind),
            *steps,
        )
        return dict(zip(COLUMNS, values, strict=True))

    @property
    def headline(self) -> str:
        bounds, difference = self.summary.bounds, self.final.difference
        if not self.seeds:
            return f"No seed finished for both it and {self.control}."
        within = f", to within {bounds.figure(self.margin, self.margin)}" if self.final.word == NO_DIFFERENCE else ""
        seeds = f"{self.seeds:,} seed{'s' * (self.seeds > 1)}"
        slight = self.final.word in (HELPS, HURTS) and abs(difference.mean) < SLIGHT * bounds.span
        text = f"Final return {difference.text(bounds, '+')} against {self.control}{within}, over {seeds}."
        return f"{text} That is too little to matter." if slight else text

    @property
    def details(self) -> list[str]:
        summary, lines = self.summary, []
        if self.training.word != CANNOT_TELL:
            amount = self.training.difference.text(summary.bounds, "+")
            lines.append(f"Over training it is {OVER_TRAINING[self.training.word]}: {amount}.")
        if worth := self.worth:
            lines.append(self._worth_text(worth))
        if failed := summary.failure_counts[self.agent] + summary.failure_counts[self.control]:
            lines.append(f"{failed:,} of their runs failed, and those seeds are left out.")
        return lines

    def _worth_text(self, worth: Worth) -> str:
        level, ours, theirs = (
            self.summary.bounds.figure(worth.target),
            rough(worth.agent_steps),
            rough(worth.control_steps),
        )
        reached = f"It nears {level} in {ours} steps" if worth.agent_steps else f"It starts near {level}"
        if math.isinf(worth.control_steps):
            return f"{reached}; {self.control} never gets there in its {rough(worth.control_budget)} steps."
        saved = worth.control_steps - worth.agent_steps
        ratio = f"{worth.ratio:.2g}x as many, " if 0 < worth.ratio < 100 else ""
        settled = self.training.word in (HELPS, HURTS) or self.final.word in (HELPS, HURTS)
        value = f"so the demonstrations {'save' if saved >= 0 else 'cost'} {rough(abs(saved))} steps"
        return f"{reached}; {self.control} needs {theirs}: {ratio}{value if settled else 'which may be chance'}."


def rough(steps: float) -> str:
    """To two digits."""
    return f"{float(f'{steps:.2g}'):,.0f}"


def _steps_to(summary: Summary, label: str, level: float) -> float:
    curves = summary.curves[label]
    steps, returns = np.nanmean(curves.values("env_steps"), axis=1), curves.returns_from(summary.floor).mean(axis=1)
    if not (reached := np.flatnonzero(returns >= level)).size:
        return math.inf
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(level, returns[around], steps[around]))


def _paired(summary: Summary, labels: tuple[str, str], values: Sequence[np.ndarray]) -> Paired:
    """`values` has one for each of an agent's runs, or else none at all."""
    ours, theirs = (
        dict(zip((run.seed for run in summary.by_agent[label]), own, strict=True))
        if len(own) == len(summary.by_agent[label])
        else {}
        for label, own in zip(labels, values, strict=True)
    )
    shared = [seed for seed in ours if seed in theirs]
    return Paired(
        np.array([ours[seed] for seed in shared]), np.array([theirs[seed] for seed in shared]), summary.bounds
    )


def effects(summaries: Sequence[Summary], sequential: bool) -> list[Effect]:
    """They are judged together, so that several comparisons do not raise the chance of a false answer."""
    compared = [
        (summary, (agent, control))
        for summary in summaries
        for agent, runs in summary.finished.items()
        if runs[0].uses_demos and (control := summary.trials[agent].contestant.control or "") in summary.by_agent
    ]
    finals = [_paired(s, pair, [s.values(label, "mean_return") for label in pair]) for s, pair in compared]
    curves = [_paired(s, pair, [s.throughout(label) for label in pair]) for s, pair in compared]
    return [
        Effect(summary, *pair, len(paired.ours), final, training)
        for (summary, pair), paired, final, training in zip(
            compared, finals, answers(finals, sequential), answers(curves, sequential), strict=True
        )
    ]
