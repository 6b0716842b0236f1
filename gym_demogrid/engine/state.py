"""The records that compiled code works on. An env's whole state is one `AGENT_RECORD` and one grid."""

from typing import Any

import numpy as np

# One element of a structured array. Compiled code reads and writes its fields as attributes.
Record = Any

MAX_STAGES = 64

AGENT_RECORD = np.dtype(
    [
        ("random", np.uint64),
        ("seed", np.uint64),  # The seed that reproduces this episode.
        ("next_seed", np.uint64),
        ("row", np.int64),
        ("col", np.int64),
        ("facing", np.int64),
        ("held", np.int64),  # A cell code; plain floor means empty hands.
        ("keys", np.int64),  # One bit for each key collected, in worlds without hands.
        ("deadline", np.int64),  # The step at which this room's time runs out, in a world of several rooms.
        ("steps", np.int64),
        ("stage", np.int64),
        ("index", np.int64),  # The state's number, in worlds that fit a table.
        ("reward", np.float64),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("success", np.bool_),
    ],
    align=True,
)

RULES_RECORD = np.dtype(
    [
        ("max_steps", np.int64),
        ("view_size", np.int64),  # 0 shows the whole map.
        ("step_reward", np.float64),
        ("goal_reward", np.float64),
        ("move_odds", np.float64, (4, 4)),  # The chance that an action (row) becomes a move (column).
        ("mapping_seed", np.uint64),
        ("stages", np.int64, (MAX_STAGES + 1,)),  # The events that count as sub-goals, in order, then 0.
        ("key_bits", np.int64, (8,)),  # By colour.
        ("hands", np.bool_),  # Things are picked up with `interact`, not by walking over them.
        ("diving", np.bool_),  # Deep Sea's motion.
        ("stochastic", np.bool_),
    ],
    align=True,
)

# An event is one of these plus a kind of cell.
TOOK, ENTERED, MADE, THREW = 32, 64, 96, 128


def make_rules(stages: tuple[int, ...] = (), **fields: Any) -> np.ndarray:
    rules = np.zeros(1, RULES_RECORD)
    rules["stages"][0, : len(stages)] = stages
    for name, value in fields.items():
        rules[name] = value
    return rules
