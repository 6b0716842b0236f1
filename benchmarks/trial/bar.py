"""What a policy must average for its task to count as solved."""

import math
import re
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from gym_demogrid.errors import DemoGridError, number

CONFIRMING_EPISODES = 100


class Bar(NamedTuple):
    measure: str  # "return" or "success"
    least: float

    @classmethod
    def of(cls, given: Any) -> Bar:
        match = re.fullmatch(r"\s*(return|success)\s*>=\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*(%?)\s*", str(given).lower())
        if not match or (match[3] and match[1] == "return"):
            raise DemoGridError(f"solved must be as in 'return>=475' or 'success>=0.9'; got {given!r}")
        least = float(match[2]) / (100 if match[3] else 1)
        return cls(match[1], number("the success rate in solved", least, 0, 1) if match[1] == "success" else least)

    def __str__(self) -> str:
        return f"{self.measure}>={self.least:g}"

    def value(self, mean_return: float, success_rate: float) -> float:
        return mean_return if self.measure == "return" else success_rate

    def is_met(self, mean_return: float, success_rate: float, episodes: int) -> bool:
        return episodes >= CONFIRMING_EPISODES and self.value(mean_return, success_rate) >= self.least

    def is_in_reach(self, scores: Sequence[Any]) -> bool:
        """Within two standard errors of these episodes' mean, so that more are worth playing."""
        values = [self.value(score.episode_return, float(score.success == 1)) for score in scores]
        if len(values) < 2 or not all(map(math.isfinite, values)):
            return len(values) < 2
        return statistics.fmean(values) + 2 * statistics.stdev(values) / math.sqrt(len(values)) >= self.least
