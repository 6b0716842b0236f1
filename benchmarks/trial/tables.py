"""An env's transition tables in its place, for compiled loops."""

from collections.abc import Sequence

import numpy as np

from gym_demogrid.engine.simulator import Simulator, play_table
from gym_demogrid.lanes import Reset
from gym_demogrid.recipes.layers import Env, time_limit
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.scoring import Score
from gym_demogrid.recipes.success import SuccessRule
from gym_demogrid.worlds.table import TableEnv


class TableForm:
    def __init__(self, env: TableEnv, limit: int | None) -> None:
        self._world, self._rules = env.world, env.world.rules.copy()
        self._rules["max_steps"] = limit
        self._player: Simulator | None = None

    @classmethod
    def of(cls, env: Env, rule: SuccessRule) -> TableForm | None:
        """None unless the tables give just what the env gives."""
        inner = compiled_form(env)
        same = isinstance(inner, TableEnv) and inner.obs_mode == "index" and rule.text is None
        return cls(inner, time_limit(env)) if same else None  # type: ignore[arg-type]

    def simulator(self, seed: int) -> Simulator:
        return Simulator.of(self._world.tables, self._rules, self._world.starts, seed)

    def play(self, actions: np.ndarray, resets: Sequence[Reset]) -> list[Score]:
        world, self._player = self._world, self._player or self.simulator(0)
        width = world.shape[1]
        starts = [options["start"][0] * width + options["start"][1] if options else -1 for _, options in resets]
        out = np.empty((len(resets), 4))
        play_table(self._player, actions, np.array([reset.seed for reset in resets], np.uint64), np.array(starts), out)
        return [
            Score(total, int(steps), bool(success), (int(state) // world.layout.size).bit_count(), cut=False)
            for total, steps, success, state in out.tolist()
        ]
