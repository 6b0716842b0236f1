"""DAgger (Ross et al., 2011), on imitation's BC."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import Pace, TrainingEnv
from gym_demogrid.baselines.cloning.bc import BehaviourCloning
from gym_demogrid.baselines.settings import ranged
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.trees import snapshot, stack
from gym_demogrid.seeding import Stream


class DAgger(BehaviourCloning):
    """The clone drives, the teacher says at each step what it would have done, and the clone is fitted again.

    imitation's own trainer passes each round through a format that drops Dict observations, and cannot tell a
    teacher with a memory what was really done. So the rounds are played here.
    """

    @dataclass(frozen=True)
    class Settings(BehaviourCloning.Settings):
        rounds: int = ranged(5, 1, 10_000)
        beta: float = ranged(0.0, 0, 1)  # The chance that the teacher's action is the one taken.

    needs_teacher = True
    usual_steps, pace = 10_000, Pace(15, 3e-4)

    def learn(self, env: TrainingEnv, steps: int) -> None:
        assert self.setup.demos is not None
        s, demos = self.settings, list(self.setup.demos)
        self._teacher, self._rng = env.teacher(), Stream.EXPLORATION.of(self.setup.seed)
        self.fit()
        for round_ in range(1, s.rounds + 1):
            while env.progress < round_ / s.rounds:
                demos.append(self._labelled_episode(env, round_ / s.rounds))
            self.is_continued = True
            self.fit(Demos.unchecked(demos, self.setup.source))
        self.settle(env)

    def _labelled_episode(self, env: TrainingEnv, until: float) -> Episode:
        """Its actions are the teacher's, whichever were taken."""
        observation, teacher, ended = env.reset()[0], self._teacher, False
        teacher.reset()
        seen, labels = list[Any](), list[Any]()
        while not ended and env.progress < until:
            seen.append(snapshot(observation))
            labels.append(snapshot(action := teacher.act(observation)))
            if self._rng.random() >= self.settings.beta:
                teacher.took(action := self.act(observation))
            observation, reward, terminated, truncated, _ = env.step(action)
            teacher.rewarded(reward)
            ended = terminated or truncated
        return Episode(stack(env.observation_space, seen), stack(env.action_space, labels), np.zeros(len(labels)))
