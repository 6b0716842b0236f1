"""The parts of an episode that other libraries have no field for, as text that they carry along."""

from dataclasses import replace
from typing import Any

from gym_demogrid.data.codec import MALFORMED, decode, encode
from gym_demogrid.data.episode import Episode
from gym_demogrid.errors import DemoGridError

EXTRAS_KEY = "demogrid"
_FIELDS = ("terminated", "truncated", "seed", "options", "success", "origin")


def check_whole(episode: Episode, library: str, needs_rewards: bool) -> None:
    if episode.observation_count == len(episode):
        raise DemoGridError(f"{library} needs each episode's last observation, which these never had")
    if needs_rewards and episode.rewards is None:
        raise DemoGridError(f"{library} needs rewards, and these episodes have none")


def extras_text(episode: Episode) -> str:
    return encode({name: getattr(episode, name) for name in (*_FIELDS, "actors")}).hex()


def with_extras(episode: Episode, text: Any, keeps_verdict: bool = True) -> Episode:
    if text is None:
        return episode
    try:
        extras = decode(bytes.fromhex(text))
        restored = replace(episode, **{name: extras[name] for name in _FIELDS}, actors=extras.get("actors"))
    except MALFORMED as error:
        raise DemoGridError(f"the {EXTRAS_KEY!r} entry of an episode is damaged: {error}") from None
    verdict = restored.success if keeps_verdict else episode.success
    return replace(restored, success=verdict and not restored.cut)
