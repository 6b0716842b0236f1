"""How many episodes each point of a curve may play. It counts work and not seconds, so that runs repeat."""

from collections.abc import Sequence
from enum import Enum, auto

from gym_demogrid.recipes.scoring import Score

SHARE_OF_TRAINING = 1 / 4  # A fifth of the two together, which leaves room for episodes that run longer than foreseen.
CALL = 16  # A call of a policy and an env costs about as much as this many more lanes in that call.
FEWEST_EPISODES = 4
UNKNOWN_LENGTH = 100


class Way(Enum):
    ONE_BY_ONE = auto()
    TOGETHER = auto()
    COMPILED = auto()  # At next to no cost.


class Allowance:
    checkpointed = ("_spent", "_length")

    def __init__(self, way: Way, usual: int, round_size: int, longest: int) -> None:
        """Episodes come in whole rounds, one from each of the evaluation's starts."""
        self._way, self._usual, self._round, self._longest = way, usual, round_size, longest
        self._spent, self._length = 0.0, 0.0

    def episodes(self, training_work: float, training_length: float) -> int:
        """None at all, until enough has been saved up for a point that means something."""
        if self._way is Way.COMPILED:
            return self._usual
        length = min(1.5 * max(self._length, training_length) or UNKNOWN_LENGTH, self._longest)
        calls = (SHARE_OF_TRAINING * training_work - self._spent) / length
        affordable = int(calls - CALL if self._way is Way.TOGETHER else calls / (1 + CALL))
        count = self._usual if affordable >= self._usual else affordable // self._round * self._round
        return count if count >= min(FEWEST_EPISODES, self._usual) else 0

    def charge(self, scores: Sequence[Score]) -> None:
        lengths = [score.steps for score in scores]
        together = self._way is Way.TOGETHER
        self._length = max(lengths) if together else sum(lengths) / len(lengths)
        self._spent += self._length * (len(lengths) + CALL if together else len(lengths) * (1 + CALL))
