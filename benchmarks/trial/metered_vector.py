"""The runner's compiled lanes as a Gymnasium 1.x vector env."""

from typing import Any

from gym_demogrid.benchmarks.trial.training_env import MeteredLanes
from gym_demogrid.compiled_lanes import CompiledLanes
from gym_demogrid.vector import GridVectorEnv


class MeteredVector(GridVectorEnv):
    def __init__(self, metered: MeteredLanes) -> None:
        assert isinstance(metered.lanes, CompiledLanes)
        super().__init__(metered.lanes)
        self._metered = metered

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._metered.reset(), self.info()

    def step(self, actions: Any) -> Any:
        return *self._metered.step(actions), self.info()
