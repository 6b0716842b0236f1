"""An SB3 agent whose settings name one of our buffers is that agent with +demos, and is planned as such."""

from dataclasses import replace
from typing import Any

from gym_demogrid.baselines.registry import DEMOS_SUFFIX
from gym_demogrid.baselines.settings import merged
from gym_demogrid.benchmarks.planning.options import Options
from gym_demogrid.benchmarks.trial.contestant import Contestant
from gym_demogrid.data.demos import as_demos
from gym_demogrid.errors import DemoGridError

_WITHOUT_DEMOS = {"DemoReplayBuffer": None, "DemoHerReplayBuffer": "HerReplayBuffer"}


def as_demo_mixer(contestant: Contestant) -> Contestant:
    settings, name = dict(contestant.settings), contestant.name
    buffer = settings.get("replay_buffer_class")
    ours = next((each for each in _WITHOUT_DEMOS if str(getattr(buffer, "__name__", buffer)).endswith(each)), None)
    if ours is None or not isinstance(kwargs := settings.pop("replay_buffer_kwargs", None) or {}, dict):
        return contestant
    settings |= {key: kwargs[key] for key in ("demo_ratio", "n_steps") if key in kwargs}
    rest = {key: value for key, value in kwargs.items() if key not in ("demos", "demo_ratio", "n_steps", "gamma")}
    settings |= {"replay_buffer_class": _WITHOUT_DEMOS[ours], "replay_buffer_kwargs": rest or None}
    name += "" if DEMOS_SUFFIX in name or name == "dqn-demos" else "-demos" if name == "dqn" else DEMOS_SUFFIX
    return replace(
        contestant,
        name=name,
        settings={
            key: value for key, value in settings.items() if value is not None or not key.startswith("replay_buffer_")
        },
    )


def with_buffers_demos(options: Options) -> Options:
    """Demonstrations among a buffer's arguments are the job's."""
    named: list[Any] = [] if options.demos is None else [options.demos]
    for key, own in options.settings.items():
        kwargs = own if key.endswith("replay_buffer_kwargs") else merged({}, own).get("replay_buffer_kwargs")
        named += [kwargs["demos"]] if isinstance(kwargs, dict) and kwargs.get("demos") is not None else []
    if any(each != named[0] and as_demos(each) != as_demos(named[0]) for each in named[1:]):
        raise DemoGridError("all the agents of a job get the same demonstrations; give them once, with --demos")
    return options.changed(demos=named[0]) if named else options
