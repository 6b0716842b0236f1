"""The episodes of one sitting: stepping, undoing, saving and discarding them, whoever acts and whenever."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from gym_demogrid.data.appender import Appender
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import same, snapshot
from gym_demogrid.files import FilePath
from gym_demogrid.playing import Step, as_policy, play
from gym_demogrid.recipes.layers import Env, class_names
from gym_demogrid.recipes.recipe import Recipe

PERSON, POLICY = 0, 1
_STEPS_TRIED = 25


def replays(recipe: Recipe, action: Any) -> bool:
    """Whether a short episode goes the same way again after another. A copy is tried, to leave the real env fresh."""

    def tried(env: Env, seed: int) -> list[Any]:
        first = snapshot(env.reset(seed=seed)[0])
        steps = islice(play(env, as_policy(lambda _: snapshot(action)), first), _STEPS_TRIED)
        return [first, *(snapshot(step[:4]) for _, step in steps)]

    try:
        with recipe.make() as env:
            first, _, again = (tried(env, seed) for seed in (0, 1, 0))
        # The walker's physics keeps traces of earlier episodes, which a short one may not show.
        return same(first, again) and "BipedalWalker" not in class_names(env)
    except Exception:  # Such as a simulator that allows one copy. Play goes on without undo.
        return False


class Session:
    """Each episode is on disk before the next begins. `close` saves a partial one as cut."""

    def __init__(
        self,
        env: Env,
        path: FilePath,
        seeds: Iterator[int],
        episodes: int | None = None,
        tape: Tape | None = None,
        policy: Any = None,
        can_undo: bool = True,
    ) -> None:
        self.env, self.wanted, self.has_policy, self.can_undo = env, episodes, policy is not None, can_undo
        self._seeds, self._policy = seeds, as_policy(policy or (lambda observation: None))
        self._tape = tape or Tape.of(env)
        self._appender = Appender(path, self._tape.source)
        self._just_saved: bytes | None = None  # The last episode's record, until the next has a step.
        self.saved, self.begun, self.news = 0, 0, ""
        self.moves = 0  # Resets and steps of the env, which tell when its picture is out of date.
        self.outcomes: list[str] = []
        self._begin()

    @property
    def steps(self) -> int:
        return len(self._tape.rows) - 1

    @property
    def finished(self) -> bool:
        return self.saved == self.wanted

    def _begin(self) -> None:
        self._seed, self.episode_return = next(self._seeds), 0.0
        self._tape.begin(*self._reset(), self._seed)
        self._actors: list[int] = []
        self.begun += 1

    def _reset(self) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=self._seed)
        self.moves += 1
        self._policy.will_play(self.env)
        self._policy.reset()
        self._ask_policy(observation)
        return observation, info

    def _ask_policy(self, observation: Any) -> None:
        """At every step, so that its memory keeps up, and ahead of time, so that no key has to wait for it."""
        self._proposal = snapshot(self._policy.act(snapshot(observation)))

    def _advance(self, action: Any) -> Step:
        observation, reward, terminated, truncated, _ = step = self.env.step(snapshot(action))
        self.moves += 1
        self._policy.took(action)
        self._policy.rewarded(float(reward))
        if not (terminated or truncated):
            self._ask_policy(observation)
        return step

    def step(self, action: Any = None) -> None:
        """With no action, the policy's."""
        self._actors.append(POLICY if action is None else PERSON)
        action = self._proposal if action is None else action
        _, reward, terminated, truncated, _ = step = self._advance(action)
        self._tape.add(action, *step)
        self.episode_return += float(reward)
        self._just_saved, self.news = None, ""
        if terminated or truncated:
            self._end()
        elif self.steps >= self._tape.longest:
            self._end("The episode was too long for one record, and was saved as cut.")

    def undo(self, steps: int) -> None:
        """Play the episode again without its last steps, which works on any env that a seed determines."""
        rows = self._tape.rows
        if not self.steps:
            self.news = "Nothing to undo."
            return
        del rows[max(1, len(rows) - steps) :], self._actors[len(rows) - 1 :]
        repeats = same(self._reset()[0], rows[0][0]) and all(
            same(self._advance(action)[:4], (observation, reward, False, False))
            for observation, action, reward, *_ in rows[1:]
        )
        self.episode_return, self.news = sum(row[2] for row in rows), "Undone."
        if not repeats:
            self.can_undo = False
            self._end("This env does not repeat itself, so it cannot undo. The episode was saved as cut.")

    @property
    def can_discard_last(self) -> bool:
        return self._just_saved is not None

    def discard(self) -> None:
        """The episode in progress or, before its first step, the one that has just ended."""
        if self._just_saved is None:
            self._begin()
            self.news = "Discarded."
        elif self._appender.take_back(self._just_saved):
            self.saved, self._just_saved, self.news = self.saved - 1, None, "Discarded the last episode."
            self.outcomes.pop()
        else:
            self._just_saved, self.news = None, "The last episode stays: the file has been added to since."

    def _end(self, news: str = "") -> None:
        self._save()
        self._begin()
        self.news = news

    def _save(self) -> None:
        if (episode := self._tape.episode()) is not None:
            if self.has_policy:
                episode.actors = np.array(self._actors[: len(episode)], np.uint8)
            self._just_saved = self._appender.hold(episode, self._tape)
            self._appender.flush()
            self.saved += 1
            verdict = "cut, " if episode.cut else {True: "success, ", False: "no success, ", None: ""}[episode.success]
            self.outcomes.append(f"{verdict}return {episode.total_reward:.4g}")

    def close(self) -> None:
        self._save()
        self._appender.write()  # A second try, if a write has failed.
