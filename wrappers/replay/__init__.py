"""The one replay core behind `DemoMixingReplay`, the SB3 buffer and the recurrent learners."""

from gym_demogrid.wrappers.replay.core import Batch, Replay, SequenceBatch
from gym_demogrid.wrappers.replay.settings import DemoRatio, LinearSchedule, Priorities, Sequences

__all__ = ["Batch", "DemoRatio", "LinearSchedule", "Priorities", "Replay", "SequenceBatch", "Sequences"]
