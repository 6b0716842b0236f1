"""The one replay core behind `DemoMixingReplay`, the SB3 buffer and the recurrent learners."""

from gym_demogrid.wrappers.replay.batches import Batch, SequenceBatch
from gym_demogrid.wrappers.replay.core import Replay
from gym_demogrid.wrappers.replay.settings import DemoRatio, LinearSchedule, Priorities, Sequences

__all__ = ["Batch", "DemoRatio", "LinearSchedule", "Priorities", "Replay", "SequenceBatch", "Sequences"]
