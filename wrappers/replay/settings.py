"""The choices that shape a replay."""

from collections.abc import Callable
from dataclasses import dataclass

from gym_demogrid.errors import number, probability, whole_number

# A probability, or a function from the number of steps that the agent has taken to a probability.
DemoRatio = float | Callable[[int], float]


@dataclass(frozen=True)
class LinearSchedule:
    """Goes from `start` to `end` over the agent's first `steps` steps, and stays there."""

    start: float
    end: float
    steps: int

    def __post_init__(self) -> None:
        probability("start", self.start)
        probability("end", self.end)
        whole_number("steps", self.steps, 1)

    def __call__(self, step: int) -> float:
        return self.end if step >= self.steps else self.start + (self.end - self.start) * step / self.steps


@dataclass(frozen=True)
class Priorities:
    """Within its own store, an item is drawn in proportion to (its priority + `floor`) ** `exponent`."""

    exponent: float = 0.6
    importance_exponent: float = 0.4
    eta: float = 0.9  # A sequence's priority is eta * max |error| + (1 - eta) * mean |error|.
    floor: float = 1e-6

    def __post_init__(self) -> None:
        probability("the priority exponent", self.exponent)
        probability("importance_exponent", self.importance_exponent)
        probability("eta", self.eta)
        number("floor", self.floor, 1e-12, 1e12)


@dataclass(frozen=True)
class Sequences:
    """Windows of `length` steps that overlap by `overlap` and never cross an episode.

    The first `burn_in` steps of a window only warm up a recurrent state, except at an episode's start.
    `state_size` makes room for a stored recurrent state at the start of each window.
    """

    length: int = 80
    overlap: int = 40
    burn_in: int = 0
    state_size: int = 0

    def __post_init__(self) -> None:
        whole_number("length", self.length, 1, 10_000)
        whole_number("overlap", self.overlap, 0, self.length - 1)
        whole_number("burn_in (at most the overlap, so that every step is trained)", self.burn_in, 0, self.overlap)
        whole_number("state_size", self.state_size, 0)

    @property
    def period(self) -> int:
        return self.length - self.overlap
