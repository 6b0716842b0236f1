"""Playing an agent on episodes that it does not learn from."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import Agent, BatchPolicy
from gym_demogrid.benchmarks.trial.allowance import Way
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.run import Shown
from gym_demogrid.benchmarks.trial.tables import TableForm
from gym_demogrid.benchmarks.trial.traces import MOST_VISITS
from gym_demogrid.data.trees import snapshot, stack
from gym_demogrid.lanes import Lanes, Reset, make_lanes
from gym_demogrid.playing import play
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.recipes.scoring import Score, Scorekeeper
from gym_demogrid.recipes.statistics import Statistics

MOST_COMPILED_LANES, MOST_OTHER_LANES = 128, 32


class Evaluator:
    """It keeps its envs from one call to the next, since some take seconds to make."""

    def __init__(self, recipe: Recipe, statistics: Statistics, longest: int, follows_seeds: bool) -> None:
        self._recipe, self._statistics, self._longest = recipe, statistics, longest
        self.env = self._make_env()
        # Fresh copies of an env that ignores its seed might all play the same episode.
        self._at_once = (MOST_COMPILED_LANES if compiled_form(self.env) else MOST_OTHER_LANES) if follows_seeds else 0
        self._scored = Scorekeeper(self.env, recipe.success)
        self._tables = TableForm.of(self.env, recipe.success)
        self._lanes: dict[int, Lanes] = {}

    @classmethod
    def of(cls, problem: Problem, statistics: Statistics) -> Evaluator:
        return cls(problem.recipe.for_evaluation, statistics, problem.longest_episode, problem.evaluation.follows_seeds)

    def _make_env(self) -> Env:
        return self._statistics.attach(self._recipe.make(), frozen=True)

    def way(self, agent: Agent) -> Way:
        if self._tables and agent.action_table() is not None:
            return Way.COMPILED
        return Way.TOGETHER if self._at_once and agent.batch_policy(1) is not None else Way.ONE_BY_ONE

    def play(
        self, agent: Agent, resets: Sequence[Reset], seen: list[Any] | None = None, until_cut: bool = False
    ) -> list[Score]:
        """`seen` gets the observations of the first episodes. With `until_cut`, one that never ends is the last."""
        if self._tables and seen is None and (actions := agent.action_table()) is not None:
            return self._tables.play(actions, resets)
        scores: list[Score] = []
        together = self._at_once > 0
        while len(scores) < len(resets) and not (until_cut and scores and scores[-1].cut):
            group = resets[len(scores) : len(scores) + self._at_once]
            if together and (policy := agent.batch_policy(len(group))) is not None:
                scores += self._play_together(policy, group)
            else:
                together = False
                scores.append(self._play_one(agent, resets[len(scores)], seen))
        for reset in resets if together else ():
            if seen is not None and len(seen) < MOST_VISITS:
                self._play_one(agent, reset, seen)
        return scores

    def _play_one(self, agent: Agent, reset: Reset, seen: list[Any] | None) -> Score:
        observation = self._scored.reset(seed=reset.seed, options=reset.options)[0]
        trail = [snapshot(observation)]
        room = 0 if seen is None else MOST_VISITS - len(seen)
        for _, step in islice(play(self._scored, agent, observation), self._longest):
            if len(trail) <= room:
                trail.append(snapshot(step[0]))
        if seen is not None:
            seen += trail[:-1]  # Those that it acted on.
        return self._scored.score()

    def shown(self, agent: Agent, reset: Reset) -> Shown:
        observation = self._scored.reset(seed=reset.seed, options=reset.options)[0]
        actions = [action for action, _ in islice(play(self._scored, agent, observation), self._longest)]
        return Shown(*reset, stack(self.env.action_space, actions), len(actions), self._scored.score().episode_return)

    def _play_together(self, policy: BatchPolicy, resets: Sequence[Reset]) -> list[Score]:
        count = len(resets)
        if count not in self._lanes:
            self._lanes[count] = make_lanes(self._make_env, count, self._recipe.success)
        lanes, scores = self._lanes[count], dict[int, Score]()
        observations, rewards = lanes.reset(resets), np.zeros(count)
        for _ in range(self._longest):
            observations, rewards, _, _ = lanes.step(policy(observations, rewards))
            scores |= {lane: lanes.score(lane) for lane in lanes.ended.nonzero()[0].tolist() if lane not in scores}
            if len(scores) == count:
                break
        return [scores.get(lane) or lanes.score(lane) for lane in range(count)]

    def close(self) -> None:
        self.env.close()
        for lanes in self._lanes.values():
            lanes.close()
