"""The random streams that one seed splits into. Their numbers decide published results, so they never change."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np

MAX_EPISODES = 2**20  # Of demonstrations, or of evaluation.
RANDOM_POLICY_OFFSET = 10_000  # Keeps random play apart from an env that is reset with the same seed.


class Stream(IntEnum):
    DEMONSTRATOR = 1
    DEMO_STARTS = 2
    EXPLORATION = 3
    CLONING = 4
    DEMO_COPIES = 5
    BANDIT = 6
    RAY_ACTORS = 7

    def of(self, *seeds: int) -> np.random.Generator:
        return np.random.default_rng([*seeds, self.value])


class Purpose(IntEnum):
    """Each has its own quarter of the 31-bit reset seeds, and each run seed its own stretch of that."""

    DEMOS = 0
    TRAINING = 1
    VALIDATION = 2
    EVALUATION = 3

    def first_seed(self, run_seed: int) -> int:
        offset = int(np.random.SeedSequence(run_seed).generate_state(1)[0]) % (2**29 - 4 * MAX_EPISODES)
        return self.value * 2**29 + offset


def fresh_seed() -> int:
    return int(np.random.default_rng().integers(2**31))


def seed_globals(seed: int) -> None:
    """So that a run does not depend on what its process ran before, even if the agent seeds nothing."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextmanager
def globals_kept() -> Iterator[None]:
    """Around code that seeds the global generators, in a process that is the user's."""
    torch = sys.modules.get("torch")
    python, numpy, torchs = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        if torch:
            torch.set_rng_state(torchs)
