"""What the single and vector recorders share: tapes that end up in a file, however the program ends."""

import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

from gym_demogrid.data.appender import Appender
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.replaying import Stream
from gym_demogrid.data.tape import Tape
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import FilePath


class Recording:
    """One tape for each env. Steps still on a tape are saved at exit, Ctrl-C included."""

    def __init__(self, path: FilePath, tapes: list[Tape], keep: Callable[[Episode], Any] | None) -> None:
        self.appender, self.tapes, self.keep = Appender(path, tapes[0].source), tapes, keep
        self.streams = [Stream() for _ in tapes]
        weakref.finalize(self, _save_leftovers, self.appender, tapes, keep)
        _LIVE.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy records from its next reset. The episode in progress is the original's to save."""
        tapes = [Tape(tape.source, tape.referee, tape.info_keys) for tape in self.tapes]
        return Recording, (self.appender.path, tapes, self.keep)

    def finish(self, lane: int) -> None:
        """Hand the tape's episode to the appender. Writing is a separate step, since it can fail."""
        _hand_over(self.appender, self.tapes[lane], self.keep)

    def close(self) -> None:
        _hand_over_all(self.appender, self.tapes, self.keep)
        self.appender.flush()


_LIVE: weakref.WeakSet[Recording] = weakref.WeakSet()


def _leave_to_the_parent() -> None:
    """What was played before a fork is the parent's to save. The child saves only an episode that it plays on."""
    for recording in _LIVE:
        recording.appender.unsaved.clear()
        recording.streams = [Stream() for _ in recording.tapes]
        for tape in recording.tapes:
            tape.inherited_rows = len(tape.rows)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_to_the_parent)


def _hand_over(appender: Appender, tape: Tape, keep: Callable[[Episode], Any] | None) -> None:
    try:
        episode = tape.episode()
        if episode is not None and (keep is None or keep(episode)):
            appender.hold(episode, tape)
    except DemoGridError:  # It can never be stored, and must not block the episodes after it.
        tape.rows.clear()
        raise
    tape.rows.clear()


def _hand_over_all(appender: Appender, tapes: list[Tape], keep: Callable[[Episode], Any] | None) -> None:
    for tape in tapes:
        _hand_over(appender, tape, keep)


def _save_leftovers(appender: Appender, tapes: list[Tape], keep: Callable[[Episode], Any] | None) -> None:
    _hand_over_all(appender, tapes, keep)
    if appender.unsaved:
        appender.flush()
