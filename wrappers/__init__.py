"""Wrappers that record demonstrations and mix them into replay, on any Gymnasium env."""

from gym_demogrid.wrappers.mixing import DemoMixingReplay
from gym_demogrid.wrappers.record import RecordDemonstrations
from gym_demogrid.wrappers.replay import Batch, LinearSchedule, Priorities, Replay, SequenceBatch, Sequences
from gym_demogrid.wrappers.reset_to_demo import ResetToDemoState

__all__ = [
    "Batch",
    "DemoMixingReplay",
    "LinearSchedule",
    "Priorities",
    "RecordDemonstrations",
    "Replay",
    "ResetToDemoState",
    "SequenceBatch",
    "Sequences",
]
