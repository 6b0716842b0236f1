"""The interface between the runner and an agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.settings import make_settings
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.source import Source
from gym_demogrid.errors import DemoGridError
from gym_demogrid.playing import Policy
from gym_demogrid.recipes.offers import CellLayout

BatchPolicy = Callable[[Any, Any], Any]  # From stacked observations and the last rewards to actions.


@dataclass(frozen=True)
class Setup:
    """What an agent is built from."""

    source: Source
    demos: Demos | None = None  # None for a control, a saved policy, or an env that has no demonstrations.
    seed: int = 0
    error_rate: float = 0.0  # Of the demonstrator that recorded `demos`.
    symmetries: Any = None  # What the env's `symmetries()` returns, where that can be believed.
    demonstrator: Callable[[float, int], Any] | None = None  # Makes the env's own, from an error rate and a seed.
    first_format: bool = False  # It is for a saved policy of format 1, which must read and act as it did.
    cell_layout: CellLayout | None = None  # Where the observation is a flattened grid.

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self.source.observation_space

    @property
    def action_space(self) -> gym.Space[Any]:
        return self.source.action_space

    def numbered_actions(self) -> Actions:
        return Actions(self.action_space, numbered=True)

    def action_count(self) -> int:
        space = self.action_space
        if not isinstance(space, gym.spaces.Discrete) or space.start != 0:
            raise DemoGridError(f"this agent needs discrete actions numbered from 0; the env has {space}")
        return int(space.n)


class Pace(NamedTuple):
    """Roughly what training on vectors costs on one core, the env aside, for the estimate of a job's time."""

    seconds: float
    seconds_a_step: float
    seconds_a_compiled_step: float | None = None  # Where it trains in another way on our own envs.


class TrainingLanes(Protocol):
    """Envs side by side. After an episode ends, that env spends the next `step` on its reset."""

    def reset(self) -> Any: ...

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """Returns stacked observations, rewards, terminated and truncated."""

    def take_tally(self) -> Any:
        """What remote lanes have spent since the last call, for `TrainingEnv.charge`."""


class TrainingEnv(Protocol):
    """A Gymnasium env that the runner seeds and meters. It ends `learn` once the budget is spent."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    is_compiled: bool  # Its lanes take millions of steps a second.

    def reset(self) -> tuple[Any, dict[str, Any]]: ...

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]: ...

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""

    def lanes(self, count: int) -> TrainingLanes:
        """Many envs on the same budget."""

    def vector(self, count: int) -> gym.vector.VectorEnv[Any, Any, Any]:
        """The same as a Gymnasium vector env, with infos, and the autoreset that is usual in its version."""

    def remote_lanes(self, count: int) -> Callable[[], TrainingLanes]:
        """A function that can be sent to another process, to make envs there."""

    def charge(self, tally: Any) -> None:
        """Count what remote envs have spent."""

    def checkpoint(self, *parts: Any, can_restart: bool = False) -> bool:
        """Call it at the top of the training loop. In a study, it saves `parts` from time to time, and its
        first call restores them after an interruption. See `training_state` for what a part can be.

        Only compiled envs can be put back as they were. On any other it does nothing, unless the agent
        `can_restart`: it then returns True after restoring, and the agent must reset its envs.
        """

    def teacher(self) -> Policy:
        """The user's, or the env's demonstrator. Each `act` is counted as a query. Say what you `took` instead."""

    def simulate(self, loop: Callable[[Any], None]) -> bool:
        """Spend the budget in a compiled loop over a `Simulator`. Returns False if the env has no tables."""

    def validate(self) -> float:
        """The agent's present mean return, on episodes apart from both training and the final evaluation."""


class Agent:
    """Override `act`, and `learn` if it learns. Subclassing is optional: the runner needs only those two."""

    @dataclass(frozen=True)
    class Settings:
        """The fields of this dataclass can be overridden from the command line."""

    settings: Any = None
    needs_demos: ClassVar[bool] = False
    needs_rewards: ClassVar[bool] = False  # In any demonstrations that it gets.
    needs_teacher: ClassVar[bool] = False
    uses_demos = True  # If false, it gets no answer, and may stand as another's control.
    only_clones: ClassVar[bool] = False  # It learns from nothing else, so it has no control.
    usual_steps: ClassVar[int | None] = None  # Its budget, where the user gives none. None leaves it to the env.
    usual_task_steps: ClassVar[int | None] = None  # The same on a hard task.
    pace: ClassVar[Pace | None] = None
    advice: ClassVar[Mapping[str, str]] = {}  # What to try for a symptom: "stuck", "drop" or "narrow".
    chosen: Mapping[str, Any] = {}  # What it picked for itself in `learn`, reported beside its settings.
    recolouring: Any = None  # The env's symmetries, if its policy needs them in order to act.
    updates: int | None = None  # How many it has made, if it counts them. A run that ends with none fails.
    is_continued = False  # Its weights are a saved policy's, which `learn` must build on.
    estimated: ClassVar[str | None] = None  # The name of the env's exact values that `estimates` should approach.

    def __init__(self, setup: Setup, **settings: Any) -> None:
        self.setup = setup
        self.settings = self.check_settings(settings)

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> Any:
        """The full settings, given the overrides. The runner calls this before anything trains."""
        return make_settings(cls.Settings, settings)

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        """Refuse an env that it cannot take. The runner calls this before anything trains."""

    @classmethod
    def settings_to_store(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """The overrides as a saved policy keeps them."""
        return settings

    @classmethod
    def settings_from_file(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Those of a saved policy, without any that would let the file choose code or paths."""
        return settings

    def learn(self, env: TrainingEnv, steps: int) -> None:
        """Train for up to `steps` steps. The runner may call `reset` and `act` from inside `env.step`."""

    def will_play(self, env: gym.Env[Any, Any]) -> None:
        """The env of the next evaluation episode, for an agent that asks it which actions are allowed."""

    def reset(self) -> None:
        """An evaluation episode begins."""

    def act(self, observation: Any) -> Any:
        """The action to evaluate, without exploration."""
        raise NotImplementedError(f"{type(self).__name__} has no act method")

    def took(self, action: Any) -> None:
        """What was done in place of its last action."""

    def rewarded(self, reward: float) -> None:
        """What the last action of an evaluation episode earned."""

    def batch_policy(self, count: int) -> BatchPolicy | None:
        """For `count` episodes that begin together. With None, they are played one at a time through `act`."""
        return None

    def action_table(self) -> np.ndarray | None:
        """The action in each numbered state, if that is all there is to `act`. Compiled code can then play it."""
        return None

    def estimates(self) -> list[float] | None:
        """A value for each action, noted at each point of the curve."""
        return None

    def get_weights(self) -> dict[str, Any] | None:
        """What `set_weights` needs to restore the policy, as arrays and plain data; None saves nothing."""
        return None

    def set_weights(self, weights: dict[str, Any]) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no set_weights method")

    def __call__(self, observation: Any) -> Any:
        return self.act(observation)
