"""How imported episodes ended. Most files say only that one did, and a time-out must not pass for a termination."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gym_demogrid.data.dynamics import Dynamics
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source
from gym_demogrid.errors import DemoGridError, one_of

ENDS = ("terminated", "truncated")


class Said(NamedTuple):
    """What a file says of an episode's last step. None is where it has no such column."""

    terminated: bool | None = None
    truncated: bool | None = None
    done: bool | None = None


def as_if_recorded(episode: Episode, source: Source, limit: int | None) -> Episode:
    """With what a recorder would have known: that it reached the time limit, and whether it succeeded."""
    if len(episode) == limit and not episode.truncated:
        episode = episode.changed(truncated=True)
    if episode.success is None and (success := source.referee().judge_stored(episode)) is not None:
        return episode.changed(success=success)
    return episode


def _hidden_limit(episodes: Sequence[Episode]) -> int | None:
    """The length of the longest episodes, if that looks like a time limit of the recording's own."""
    longest = max(map(len, episodes))
    ties = [episode for episode in episodes if len(episode) == longest]
    paid = all(e.rewards is not None and e.rewards[-1] > e.rewards[:-1].max(initial=0) for e in ties)
    alike = len(ties) > 1 and (longest % 10 == 0 or 2 * len(ties) > len(episodes))
    return longest if (alike or longest % 50 == 0) and not paid else None


class Endings:
    def __init__(self, has_env: bool, limit: int | None, dynamics: Dynamics | None, ends: str | None) -> None:
        self._has_env, self._limit, self._dynamics = has_env, limit, dynamics
        self._ends = ends and one_of("value of ends", ends, ENDS)
        self._reasons: Counter[str] = Counter()

    def settled(self, episodes: Sequence[Episode], said: Sequence[Said]) -> list[Episode]:
        longest = max(map(len, episodes))
        if self._limit and longest > self._limit:
            raise DemoGridError(
                f"an episode has {longest:,} steps, and the env's time limit is {self._limit:,}. If it had another, "
                "give --env-arg max_episode_steps=N; if that is several episodes, give --column episode=NAME"
            )
        hidden = None if longest == self._limit else _hidden_limit(episodes)
        settled = []
        for episode, word in zip(episodes, said, strict=True):
            terminated, truncated, reason = self._ending(episode, word, longest, hidden)
            truncated = truncated or len(episode) == self._limit
            self._reasons[f"{'terminated' if terminated else 'timed out' if truncated else 'cut'}, {reason}"] += 1
            settled.append(episode.changed(terminated=terminated, truncated=truncated))
        return settled

    def _ending(self, episode: Episode, said: Said, longest: int, hidden: int | None) -> tuple[bool, bool, str]:
        at_limit, flagged = len(episode) == self._limit, bool(said.terminated or said.done)
        if said.truncated is not None:
            terminated = (flagged and not said.truncated) if said.terminated is None else said.terminated
            return terminated, said.truncated, "as the file says"
        is_longest = len(episode) == longest
        if (
            self._ends
            and not at_limit
            and said.done is not False
            and (self._ends == "terminated" or len(episode) == (hidden or len(episode)))
        ):
            return self._ends == "terminated", self._ends == "truncated", "as you said"
        # Only the longest can have met a time limit, and rounding may hide the termination of another.
        if self._dynamics and (is_longest or not flagged):
            last = len(episode) - 1
            terminated = self._dynamics.step(episode.observations[last], episode.actions[last])[2]
            if terminated or not (at_limit or said.done is False or said.terminated):
                return terminated, not terminated and (flagged or len(episode) == hidden), "by the env's dynamics"
        if at_limit:
            return False, True, "at the env's time limit"
        if said.terminated is not None or said.done is False:
            return bool(said.terminated), False, "as the file says"
        if len(episode) == hidden and self._has_env:
            raise DemoGridError(
                f"the longest episodes have exactly {hidden:,} steps, and the file does not say whether a time limit "
                f"stopped them. If one did, give --env-arg max_episode_steps={hidden} or --ends truncated; "
                "if not, give --ends terminated"
            )
        if len(episode) == hidden or not (flagged or self._has_env):
            return False, True, "since nothing shows that they terminated (--ends terminated says so)"
        return True, False, "since they end before any time limit"

    def __str__(self) -> str:
        return "; ".join(f"{count:,} {reason}" for reason, count in self._reasons.most_common())
