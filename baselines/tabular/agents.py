"""The tabular reference agents. They run on any env with discrete actions, keyed by observation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import Agent, Pace, Setup, TrainingEnv
from gym_demogrid.baselines.settings import ranged
from gym_demogrid.baselines.tabular import q_rules
from gym_demogrid.baselines.tabular.state_rows import StateRows
from gym_demogrid.data.trees import pick


class TableAgent(Agent):
    """Acts greedily on a table. Ties go to the lowest action, so an unknown state gets action 0."""

    @dataclass(frozen=True)
    class Settings:
        max_states: int = ranged(1_000_000, 1, 10**8)  # Observations past this many are not learned.

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        setup.numbered_actions()

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.rows, self.actions = StateRows(setup.observation_space, self.settings.max_states), setup.numbered_actions()
        self.table = np.zeros((self.rows.unknown + 1, self.actions.space.n))

    def demonstrated_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and action of each demonstrated step."""
        if not self.setup.demos:
            return np.zeros(0, int), np.zeros(0, int)
        demos, find = self.setup.demos.taught(), self.rows.find
        rows = np.array([find(pick(demo.observations, at), add=True) for demo in demos for at in range(len(demo))])
        fits = rows != self.rows.unknown
        return rows[fits], np.concatenate([self.actions.from_env(demo.actions) for demo in demos])[fits]

    def act(self, observation: Any) -> Any:
        return self.actions.to_env(int(self.table[self.rows.find(observation)].argmax()))

    def action_table(self) -> np.ndarray | None:
        return self.table[:-1].argmax(axis=1) if self.rows.numbered and type(self).act is TableAgent.act else None

    def get_weights(self) -> dict[str, Any]:
        return {"table": self.table[: len(self.rows)], "digests": list(self.rows.by_digest)}

    def set_weights(self, weights: dict[str, Any]) -> None:
        self.table[:] = 0
        self.table[: len(weights["table"])] = weights["table"]
        self.rows.by_digest = {digest: row for row, digest in enumerate(weights["digests"])}


class Frozen(TableAgent):
    """The most often demonstrated action in each state. It never learns."""

    needs_demos = only_clones = True
    pace = Pace(0.005, 0)

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        np.add.at(self.table, self.demonstrated_pairs(), 1)


class QLearning(TableAgent):
    """Q-learning from zeros, without demonstrations."""

    @dataclass(frozen=True)
    class Settings(TableAgent.Settings):
        learning_rate: float = ranged(0.1, 0, 1)
        gamma: float = ranged(0.95, 0, 1)
        epsilon: float = ranged(1.0, 0, 1)
        epsilon_decay: float = ranged(0.995, 0, 1)  # After each episode.
        epsilon_floor: float = ranged(0.05, 0, 1)

    checkpointed = ("learner", "table", "rows")
    uses_demos = False
    pace = Pace(0.005, 2e-8)
    advice = {
        "stuck": "Try a higher epsilon floor, or a slower decay.",
        "narrow": "Try more exploration, or wider demonstrations.",
    }

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.demonstrated = np.zeros(self.table.shape, np.uint8)
        self.learner = np.zeros(1, q_rules.LEARNER_RECORD)
        self.learner["random"] = np.random.SeedSequence(setup.seed).generate_state(1, np.uint64)
        for name in set(vars(self.settings)).intersection(q_rules.LEARNER_RECORD.names or ()):
            self.learner[name] = getattr(self.settings, name)
        self.learner["epsilon_floor"] = min(self.settings.epsilon_floor, self.settings.epsilon)

    def learn(self, env: TrainingEnv, steps: int) -> None:
        demonstrated, find = self.demonstrated, self.rows.find
        if self.rows.numbered and env.simulate(
            partial(q_rules.learn_on_tables, self.learner, self.table, demonstrated)
        ):
            return
        while steps:
            env.checkpoint(self)
            learner, table, state, ended = self.learner, self.table, find(env.reset()[0], add=True), False
            while steps and not ended:
                action = q_rules.choose(learner, table, demonstrated, state)
                observation, reward, terminated, truncated, _ = env.step(self.actions.to_env(action))
                following = find(observation, add=True)
                q_rules.update(
                    learner, table, state, action, float(reward), following, bool(terminated), bool(truncated)
                )
                state, ended, steps = following, terminated or truncated, steps - 1


class QDemoInit(QLearning):
    """Q-learning in which each demonstrated state and action starts at a high value."""

    @dataclass(frozen=True)
    class Settings(QLearning.Settings):
        initial_value: float = 1.0

    needs_demos = True
    advice = {**QLearning.advice, "drop": "Try a lower learning rate, or a lower initial value."}

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.table[self.demonstrated_pairs()] = self.settings.initial_value


class QGuided(QLearning):
    """Q-learning from zeros, with a decaying bonus on demonstrated actions when it chooses in training."""

    @dataclass(frozen=True)
    class Settings(QLearning.Settings):
        bonus: float = ranged(1.0, 0)
        bonus_decay: float = ranged(0.99, 0, 1)  # After each episode.

    needs_demos = True

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.demonstrated[self.demonstrated_pairs()] = 1
