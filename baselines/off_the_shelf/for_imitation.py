"""What imitation's classes need from their caller."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from imitation.data.types import Transitions
from imitation.util.logger import HierarchicalLogger
from stable_baselines3.common.logger import Logger

from gym_demogrid.data.demos import Demos


class _Quiet(HierarchicalLogger):
    def accumulate_means(self, name: str) -> Any:
        return nullcontext()


def quiet_logger() -> HierarchicalLogger:
    """The default prints, and makes folders."""
    return _Quiet(Logger(None, []), [])


def transitions_of(demos: Demos) -> Transitions:
    steps = demos.taught().transitions()
    infos = np.array([{}] * len(steps.actions))
    return Transitions(steps.observations, steps.actions, infos, steps.next_observations, steps.terminated)
