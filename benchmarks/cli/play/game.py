"""When a step is taken and whose it is, on whichever screen: the clock, the commands and the take-over."""

import math
import time
from collections.abc import Callable, Iterable

import numpy as np

from gym_demogrid.benchmarks.cli.play.controls import DEFAULT_ACTION_KEY, FIRM, Controls, Held
from gym_demogrid.benchmarks.cli.play.pace import FASTEST, SLOWEST, Pace
from gym_demogrid.benchmarks.cli.play.session import Session

# A key gives way if an action uses it.
_COMMANDS = {
    "pause": ("p", "enter", "pad-start"),
    "slower": ("-", "[-]"),
    "faster": ("+", "=", "[+]"),
    "take over": ("tab", "pad-y"),
    "undo": ("u", "backspace"),
    "discard": ("x", "delete", "pad-back"),
    "quit": ("q", "escape"),
}
_WORDS = {"-": "minus", "+": "plus"}
_SPEED_FACTOR = 1.25
_HASTE = 0.25  # Of a frame. A new press brings its step this much forward, so that none waits a whole frame.
_LONGEST_CATCH_UP = 0.1  # Seconds. Time lost beyond this is not made up for with a burst of steps.


def _wrapped(entries: Iterable[str], width: int) -> list[str]:
    lines: list[str] = []
    for entry in entries:
        if lines and len(joined := f"{lines[-1]}   {entry}") <= width:
            lines[-1] = joined
        else:
            lines.append(entry)
    return lines


class Game:
    """Tell it of each change to the keys with `feel`, and call `tick` when `seconds_to_step` have passed."""

    def __init__(
        self, session: Session, controls: Controls, pace: Pace, now: Callable[[], float] = time.monotonic
    ) -> None:
        self.session, self.controls, self.pace, self.now = session, controls, pace, now
        self.fps, self._has_clock = pace.fps, pace.real_time or session.has_policy
        self._held: dict[str, float] = {}
        self._unspent: dict[str, float] = {}  # Pressed since the last step, so that the shortest tap gets one.
        self._paused_at: float | None = None
        self._has_quit = self._taken_over = self._keys_drive = False
        self._legend = controls.legend()
        if controls.means_default(DEFAULT_ACTION_KEY) and (session.has_policy or not pace.real_time):
            self._legend.append("period: default action")
        self._count_down()

    def _count_down(self) -> None:
        self._starts_at = self._due = self._game_time() + self.pace.countdown
        self._unspent.clear()

    def _game_time(self) -> float:
        return self.now() if self._paused_at is None else self._paused_at

    @property
    def paused(self) -> bool:
        return self._paused_at is not None

    @property
    def _clock_steps(self) -> bool:
        return self.pace.real_time or (self.session.has_policy and not self._taken_over)

    @property
    def _countdown_left(self) -> float:
        return max(0.0, self._starts_at - self._game_time()) if self._clock_steps else 0.0

    @property
    def over(self) -> bool:
        """After the last episode there is one more countdown, in which it can be discarded."""
        return self._has_quit or (self.session.finished and not (self.paused or self._countdown_left))

    @property
    def press_waits(self) -> bool:
        return bool(self._unspent)

    @property
    def seconds_to_step(self) -> float:
        """Negative when it is late, and infinite when only a key can bring one."""
        if self.paused or not self._clock_steps:
            return math.inf
        return self._due - self.now() - (_HASTE / self.fps if self.press_waits else 0)

    def tick(self) -> None:
        if self.seconds_to_step > 0 or self.over:
            return
        self._due = max(self._due, self.now() - _LONGEST_CATCH_UP) + 1 / self.fps
        held = self._held | {key: strength for key, strength in self._unspent.items() if key not in self._held}
        self._keys_drive = self.pace.real_time and self.controls.engaged(held)
        self._step(held if self._keys_drive or self._taken_over or not self.session.has_policy else None)

    def _step(self, held: Held | None) -> None:
        """The person's step, or with None the policy's."""
        session, begun = self.session, self.session.begun
        self._unspent.clear()
        action = None if held is None else self.controls.action(held, session.steps)
        if session.finished or (held is not None and action is None):
            return
        session.step(action)
        if session.begun != begun:
            self._begin_episode()

    def _begin_episode(self) -> None:
        self._taken_over = self._keys_drive = False
        self._count_down()

    def tap(self, key: str) -> None:
        self.feel({key: 1})
        self.feel({key: 0})

    def feel(self, changes: Held) -> None:
        """These keys are now pressed this far."""
        before = dict(self._held)
        pressed = [key for key, strength in changes.items() if strength >= FIRM > before.get(key, 0)]
        released = [key for key, strength in changes.items() if strength < FIRM <= before.get(key, 0)]
        older = {key: strength for key, strength in {**before, **changes}.items() if strength and key not in pressed}
        self._held = older | {key: changes[key] for key in pressed}
        for key in pressed:
            if not self.controls.uses(key):
                self._obey(next((name for name, keys in self._commands().items() if key in keys), None))
            elif not (self.pace.real_time and (self.paused or self._countdown_left)):
                self._unspent[key] = changes[key]
        if self.pace.real_time or not self._unspent:
            return
        self._take_over()
        if not self.controls.combines:
            self._step(self._held)
        elif any(map(self.controls.uses, released)):  # Only now is it clear which keys belong together.
            self._step(before)

    def _commands(self) -> dict[str, list[str]]:
        """Those that apply here, with their keys."""
        applies = dict.fromkeys(("pause", "slower", "faster"), self._has_clock)
        applies |= {"take over": self.session.has_policy, "undo": self.session.can_undo}
        return {
            name: [key for key in keys if not self.controls.uses(key)]
            for name, keys in _COMMANDS.items()
            if applies.get(name, True)
        }

    def _obey(self, command: str | None) -> None:
        match command:
            case "pause" if self.paused:
                self._resume()
            case "pause":
                self.pause()
            case "slower" | "faster":
                fps = self.fps * _SPEED_FACTOR if command == "faster" else self.fps / _SPEED_FACTOR
                self.fps = float(np.clip(fps, SLOWEST, FASTEST))
            case "take over" if self._taken_over:
                self._taken_over, self._due = False, max(self._due, self._game_time())
            case "take over":
                self._take_over()
            case "undo":
                self._undo()
            case "discard":
                self.session.discard()
                self._begin_episode()
            case "quit":
                self.quit()

    def _take_over(self) -> None:
        self._taken_over = True
        if not self.pace.real_time:  # The game waits for the person's turn, and handing back needs no countdown.
            self._paused_at, self._starts_at, self._due = None, -math.inf, self.now()

    def _undo(self) -> None:
        steps = self.session.steps
        self.session.undo(math.ceil(self.fps) if self.pace.real_time else 1)
        if steps and self.pace.real_time:
            self._count_down()
        elif steps:
            self._take_over()

    def pause(self) -> None:
        if self._clock_steps and not self.paused:
            self._paused_at = self.now()
            self._unspent.clear()

    def _resume(self) -> None:
        lost = self.now() - self._game_time()
        self._paused_at, self._starts_at, self._due = None, self._starts_at + lost, self._due + lost

    def quit(self) -> None:
        self._has_quit = True

    @property
    def banner(self) -> str:
        if self.paused:
            return "Paused"
        return "Done" if self.session.finished else str(math.ceil(self._countdown_left) or "")

    def status_lines(self, width: int) -> list[str]:
        session, commands = self.session, self._commands()
        counts = [f"Saved: {session.saved}" + f" of {session.wanted}" * bool(session.wanted)]
        counts += [f"Return: {session.episode_return:.4g}", *(f"Last: {last}" for last in session.outcomes[-1:])]
        state = [f"{self.fps:.3g} steps/s"] * self._has_clock
        if session.has_policy:
            state.append("You drive." if self._taken_over or self._keys_drive else "The policy drives.")
        if session.news:
            state.append(session.news)
        elif session.can_discard_last and commands["discard"]:
            state.append(f"{commands['discard'][0]} discards the last episode.")
        words = _WORDS | ({"take over": "hand back"} if self._taken_over else {})
        orders = [f"{words.get(keys[0], keys[0])}: {words.get(name, name)}" for name, keys in commands.items() if keys]
        return ["   ".join(counts), "   ".join(state), *_wrapped(self._legend, width), *_wrapped(orders, width)]
