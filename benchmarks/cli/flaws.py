"""What makes demonstrations poor, in plain words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.source import LOSSY
from gym_demogrid.data.trees import join, leaves, map_leaves, map_space
from gym_demogrid.data.values import check_values
from gym_demogrid.errors import DemoGridError

LONG_IDLE, MOSTLY_ONE, MOSTLY_SATURATED = 20, 0.95, 0.5


class Trace(NamedTuple):
    """Of one episode: a hash of each observation and action, and the steps at which nothing moved."""

    seen: np.ndarray
    taken: np.ndarray
    still: np.ndarray


def _some(numbers: list[int], total: int) -> str:
    shown = ", ".join(map(str, numbers[:5])) + ", ..." * (len(numbers) > 5)
    return f"{len(numbers):,} of {total:,} episodes ({shown})"


def _longest_run(flags: np.ndarray) -> int:
    return int(np.diff(np.flatnonzero(~np.pad(flags, 1))).max()) - 1


def _of_actions(space: Any, taken: Any) -> list[str]:
    if not isinstance(taken, np.ndarray) or len(taken) < 2:
        return []
    if isinstance(space, spaces.Discrete):
        values, counts = np.unique(taken, return_counts=True)
        share = counts.max() / len(taken)
        return [f"The action is nearly constant: {values[counts.argmax()]}, at {share:.0%} of the steps."] * bool(
            share >= MOSTLY_ONE
        )
    flat, found = taken.reshape(len(taken), -1), []
    constant = (flat == flat[0]).all(axis=0)
    if places := ", ".join(map(str, np.flatnonzero(constant)[:10])):
        found.append(f"The actions are constant in place {places}, so nothing shows what that does.")
    if isinstance(space, spaces.Box):
        shares = ((flat <= space.low.ravel()) | (flat >= space.high.ravel())).mean(axis=0) * ~constant
        if shares.max() >= MOSTLY_SATURATED and len(taken) > 4:
            found.append(
                f"The actions are saturated: place {shares.argmax()} is at or past its bounds at {shares.max():.0%} of "
                "the steps. Check that they are in the env's units."
            )
    return found


def flaws_of(demos: Demos, traces: list[Trace]) -> Iterator[str]:
    total = len(demos)
    if failed := [at for at, episode in enumerate(demos) if episode.success is False and not episode.cut]:
        yield f"{_some(failed, total)} failed. `demogrid convert --only-successes` leaves them out."
    if cut := [at for at, episode in enumerate(demos) if episode.cut]:
        yield f"{_some(cut, total)} were cut short. `demogrid convert --drop-cut` leaves them out."
    firsts: dict[int, int] = {}
    if copies := [
        at for at, t in enumerate(traces) if firsts.setdefault(hash(t.seen.tobytes() + t.taken.tobytes()), at) != at
    ]:
        yield f"{_some(copies, total)} are duplicates of earlier ones, and show nothing new."
    runs = [_longest_run(trace.still) for trace in traces]
    if idle := [at for at, run in enumerate(runs) if run >= LONG_IDLE]:
        yield f"{_some(idle, total)} are idle for up to {max(runs):,} steps in a row. A clone may learn to stand still."
    tree = map_space(lambda leaf: leaf, demos.action_space)
    for found in leaves(map_leaves(_of_actions, tree, join([episode.actions for episode in demos]))):
        yield from found
    for number, episode in enumerate(demos):
        try:
            check_values(episode, demos.source)
        except DemoGridError as error:
            yield f"No agent will take episode {number}, for its {error}."
            break
    if demos.source.lossy:
        yield f"About their source: {LOSSY}."
