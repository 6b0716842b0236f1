"""A person's game, whichever screen it is on: one key press is one step."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym

from gym_demogrid.data.appender import Appender
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import same, snapshot
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.offers import grid_inside

# The letters give way if the key map uses them.
CONTROLS = {"u": "undo", "backspace": "undo", "x": "discard", "delete": "discard", "q": "quit", "escape": "quit"}
_GRID_KEYS = (("up", "w"), ("down", "s"), ("left", "a"), ("right", "d"), ("space", "e"))
_KNOWN_ARROWS = {
    "CartPole": {"left": 0, "right": 1},
    "MountainCar": {"left": 0, "down": 1, "right": 2},
    "Acrobot": {"left": 0, "down": 1, "right": 2},
    "FrozenLake": {"left": 0, "down": 1, "right": 2, "up": 3},
    "CliffWalking": {"up": 0, "right": 1, "down": 2, "left": 3},
    "Taxi": {"down": 0, "up": 1, "right": 2, "left": 3, "p": 4, "d": 5},
    "LunarLander": {"down": 0, "left": 1, "up": 2, "right": 3},
    "MiniGrid": {"left": 0, "right": 1, "up": 2, "p": 3, "d": 4, "space": 5},
    "DemoGrid-DeepSea": {"left": 0, "right": 1},
}


def key_map(env: gym.Env[Any, Any], given: Mapping[str, Any]) -> dict[str, int]:
    """The given keys, or else the usual ones for this env. Digits always choose an action by its number."""
    space = env.action_space
    if not isinstance(space, gym.spaces.Discrete):
        raise DemoGridError(f"the keyboard needs discrete actions; this env has {space}")
    first, last = int(space.start), int(space.start + space.n) - 1
    name = env.spec.name if env.spec else ""
    usual = next((keys for prefix, keys in _KNOWN_ARROWS.items() if name.startswith(prefix)), {})
    if not usual and grid_inside(env):
        usual = {key: action for action, keys in enumerate(_GRID_KEYS[: last + 1]) for key in keys}
    chosen = {
        key.lower(): whole_number(f"the action for key {key}", action, first, last)
        for key, action in (given or usual).items()
    }
    return chosen | {str(digit): digit for digit in range(10) if first <= digit <= last and str(digit) not in chosen}


class Session:
    """Each episode is saved the moment it ends, and the next begins. `close` saves a partial one as cut."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        path: FilePath,
        keys: dict[str, int],
        seeds: Iterator[int],
        episodes: int | None,
        tape: Tape | None = None,
    ) -> None:
        self.env, self.keys, self.seeds, self.wanted = env, keys, seeds, episodes
        self.tape = tape or Tape.of(env)
        self.appender = Appender(path, self.tape.source)
        self.saved, self.news, self.over = 0, "", False
        self._begin()

    def _begin(self) -> None:
        self.seed = next(self.seeds)
        self.tape.begin(*self.env.reset(seed=self.seed), self.seed)

    def press(self, key: str) -> None:
        if key in self.keys:
            self._step(self.keys[key])
        elif CONTROLS.get(key) == "undo":
            self._undo()
        elif CONTROLS.get(key) == "discard":
            self._begin()
            self.news = "Discarded."
        elif CONTROLS.get(key) == "quit":
            self.over = True

    def _step(self, action: int) -> None:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.tape.add(action, observation, reward, terminated, truncated, info)
        self.news = ""
        if terminated or truncated:
            self._save()
            self.over = self.saved == self.wanted
            self._begin()

    def _undo(self) -> None:
        """Play the episode again without its last step, which works on any env that a seed determines."""
        rows = self.tape.rows
        if len(rows) == 1:
            self.news = "Nothing to undo."
            return
        observation = self.env.reset(seed=self.seed)[0]
        for _, action, *_ in rows[1:-1]:
            observation = self.env.step(action)[0]
        rows.pop()
        self.news = "Undone."
        if not same(snapshot(observation), rows[-1][0]):
            self._save()
            self._begin()
            self.news = "This env does not repeat itself, so it cannot undo. The episode was saved as cut."

    def _save(self) -> None:
        if (episode := self.tape.episode()) is not None:
            self.appender.hold(episode, self.tape)
            self.appender.flush()
            self.saved += 1
            verdict = {True: "Success", False: "No success", None: "Ended"}[episode.success]
            self.news = f"{verdict}: return {episode.total_reward:.4g} in {len(episode)} steps. Next episode."

    def close(self) -> None:
        self._save()
        self.appender.write()  # A second try, if a write has failed.

    def status_lines(self) -> list[str]:
        by_action: dict[int, list[str]] = {}
        for key, action in self.keys.items():
            by_action.setdefault(action, []).append(key)
        moves = "  ".join("/".join(keys) for _, keys in sorted(by_action.items()))
        controls = {job: key for key, job in reversed(CONTROLS.items()) if key not in self.keys}
        so_far = sum(row[2] for row in self.tape.rows)
        return [
            f"Saved: {self.saved}{f' of {self.wanted}' if self.wanted else ''}   Return so far: {so_far:.4g}",
            self.news,
            f"Act: {moves}",
            "   ".join(f"{controls[job]}: {job}" for job in ("undo", "discard", "quit") if job in controls),
        ]
