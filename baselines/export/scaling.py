"""What becomes of the wrappers that a policy was trained through."""

import json
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.data.source import Source, short_name

_NORMALIZES = "NormalizeObservation"
_LEAVE_OBSERVATIONS = ("ClipAction", "ClipReward", "NormalizeReward", "RescaleAction", "TimeLimit", "TransformReward")


class Standardization(NamedTuple):
    mean: np.ndarray
    spread: np.ndarray

    def __call__(self, values: Any, xp: Any = np) -> Any:
        return xp.asarray((values - xp.asarray(self.mean)) / xp.asarray(self.spread), dtype=xp.float32)


class Scaling(NamedTuple):
    """Only this package could give a wrapper its statistics back, so the export does its work where it can."""

    source: Source
    included: Standardization | None
    wrappers: list[str]  # Those that its user must still apply.

    @classmethod
    def of(cls, source: Source) -> Scaling:
        names = [name for name, _ in source.wrappers]
        last = [(name, kwargs) for name, kwargs in source.wrappers if name not in _LEAVE_OBSERVATIONS][-1:]
        places = [place for place in source.statistics if place.startswith("obs_rms")]
        if not (last and last[0][0] == _NORMALIZES and len(places) == 1):
            return cls(source, None, names)
        moments, epsilon = source.statistics[places[0]], (last[0][1] or {}).get("epsilon", 1e-8)
        included = Standardization(moments["mean"], np.sqrt(moments["var"] + epsilon))
        return cls(source, included, [name for name in names if name != _NORMALIZES])

    def description(self) -> str:
        """As JSON, to be stored in the export."""
        source = self.source
        facts = {"env": str(source), "wrappers_to_apply": self.wrappers, "statistics": source.statistics}
        return json.dumps(facts, default=np.ndarray.tolist)

    def lines(self) -> list[str]:
        lines = [f"It includes {_NORMALIZES}, with its statistics: leave that wrapper off."] if self.included else []
        if self.wrappers:
            lines.append(f"Run it through these wrappers, as in training: {', '.join(map(short_name, self.wrappers))}.")
        if not self.included and any(place.startswith("obs_rms") for place in self.source.statistics):
            lines.append('Freeze their statistics at those in the export\'s "demogrid" description.')
        return lines
