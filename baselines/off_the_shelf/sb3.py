"""stable-baselines3's own algorithms as agents."""

import inspect
from functools import cache
from typing import Any, ClassVar

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from gym_demogrid.baselines.agent import Agent, Pace, Setup, TrainingEnv
from gym_demogrid.baselines.nets.inputs import Inputs, InputsWrapper, is_image
from gym_demogrid.baselines.nets.weights import load_weights, weights_of
from gym_demogrid.baselines.registry import DEMOS_SUFFIX
from gym_demogrid.data.source import SpacesOnlyEnv
from gym_demogrid.errors import DemoGridError, one_of, probability
from gym_demogrid.wrappers.sb3 import DemoReplayBuffer, PrioritizedDQN

ALGORITHMS: dict[str, Any] = {
    **{name: getattr(stable_baselines3, name) for name in ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")},
    "PrioritizedDQN": PrioritizedDQN,
}
USUAL_DEMO_RATIO = 0.25
_SET_BY_RUNNER = {"policy", "env", "seed", "demos", "kwargs", "_init_setup_model"}


class Sb3Agent(Agent):
    """Its settings are the algorithm's own arguments."""

    algorithm: ClassVar[Any]
    defaults: ClassVar[dict[str, Any]] = {}
    uses_demos = False
    pace = Pace(0.1, 2.6e-4)

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        owners = [cls.algorithm, stable_baselines3.DQN] if cls.algorithm is PrioritizedDQN else [cls.algorithm]
        known = {name for owner in owners for name in inspect.signature(owner).parameters}
        for name in settings:
            one_of("setting", name, sorted((known | set(cls.defaults)) - _SET_BY_RUNNER))
        return {"device": "cpu", **cls.defaults, **settings}

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.inputs = Inputs(setup.observation_space)
        space = self.inputs.space
        policy = (
            "MultiInputPolicy"
            if isinstance(space, gym.spaces.Dict)
            else "CnnPolicy"
            if is_image(space)
            else "MlpPolicy"
        )
        self.model: BaseAlgorithm = self.algorithm(
            policy, SpacesOnlyEnv(space, setup.action_space), seed=setup.seed, **self.arguments()
        )
        if not (self.settings.get("verbose") or self.settings.get("tensorboard_log")):
            self.model.set_logger(Logger(None, []))  # The default one makes a temporary folder for each run.

    def arguments(self) -> dict[str, Any]:
        if self.algorithm is not PrioritizedDQN:
            return dict(self.settings)
        if self.setup.demos:
            return {**self.settings, "demos": self.inputs.of_demos(self.setup.demos)}
        return {**self.settings, "margin_weight": 0.0, "pretrain_steps": 0}

    def learn(self, env: TrainingEnv, steps: int) -> None:
        model: Any = self.model
        model.set_env(InputsWrapper(env, self.inputs))
        if isinstance(model, stable_baselines3.DQN):  # The budget may be in episodes, which SB3 cannot foresee.
            schedule: Any = model.exploration_schedule
            model.exploration_schedule = lambda _: schedule(1 - env.progress)
        model.learn(steps)

    def act(self, observation: Any) -> Any:
        return self.model.predict(self.inputs(observation), deterministic=True)[0][()]

    def get_weights(self) -> dict[str, Any]:
        return weights_of(self.model.policy)

    def set_weights(self, weights: dict[str, Any]) -> None:
        load_weights(self.model.policy, weights)


class Dqn(Sb3Agent):
    """SB3's DQN, with settings for runs of thousands of steps rather than millions."""

    algorithm = stable_baselines3.DQN
    defaults = {
        "learning_rate": 1e-3,
        "gamma": None,  # 0.95 for numbered states, and 0.99 otherwise.
        "learning_starts": 500,
        "target_update_interval": 250,
        "exploration_fraction": 0.5,
        "buffer_size": 100_000,
    }

    def arguments(self) -> dict[str, Any]:
        self.setup.action_count()
        usual_gamma = 0.95 if isinstance(self.inputs.space, gym.spaces.Discrete) else 0.99
        return {**self.settings, "gamma": usual_gamma if self.settings["gamma"] is None else self.settings["gamma"]}


class MixesDemos(Sb3Agent):
    """Goes in front of an off-policy agent, and mixes demonstrations into its replay."""

    needs_demos = True
    advice = {"stuck": "Try a lower demo_ratio."}

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        ratio = settings.get("demo_ratio", USUAL_DEMO_RATIO)
        checked = super().check_settings({name: value for name, value in settings.items() if name != "demo_ratio"})
        if {"replay_buffer_class", "replay_buffer_kwargs"} & set(settings):
            raise DemoGridError("this agent brings its own replay buffer")
        return {**checked, "demo_ratio": ratio if callable(ratio) else probability("demo_ratio", ratio)}

    def arguments(self) -> dict[str, Any]:
        arguments = super().arguments()
        mixing = {"demo_ratio": arguments.pop("demo_ratio")}
        if not self.setup.demos:
            return arguments
        gamma = arguments.get("gamma", inspect.signature(self.algorithm).parameters["gamma"].default)
        mixing |= {
            "n_steps": arguments.pop("n_steps", 1),
            "gamma": gamma,
            "demos": self.inputs.of_demos(self.setup.demos),
        }
        return {**arguments, "replay_buffer_class": DemoReplayBuffer, "replay_buffer_kwargs": mixing}


class DqnDemos(MixesDemos, Dqn):
    """The same DQN, with demonstrations mixed into its replay."""


@cache
def algorithm_agent(name: str) -> type[Sb3Agent]:
    """SB3's own defaults apply."""
    if name.lower().endswith(DEMOS_SUFFIX):
        plain = algorithm_agent(name[: -len(DEMOS_SUFFIX)])
        if not issubclass(plain.algorithm, OffPolicyAlgorithm) or plain.uses_demos or plain.needs_demos:
            raise DemoGridError(f"{DEMOS_SUFFIX} mixes them into a plain replay buffer, which {plain.__name__} has not")
        return type(name, (MixesDemos, plain), {})
    by_upper = {candidate.upper(): candidate for candidate in ALGORITHMS}
    if (proper := by_upper.get(name.upper()) or one_of("SB3 algorithm", name, ALGORITHMS)) != name:
        return algorithm_agent(proper)
    own: dict[str, Any] = {"algorithm": ALGORITHMS[name], "uses_demos": ALGORITHMS[name] is PrioritizedDQN}
    if name in ("DDPG", "SAC", "TD3"):  # An update at every step.
        own |= {"usual_steps": 20_000, "pace": Pace(0.1, 7e-3)}
    elif name in ("A2C", "PPO"):
        own |= {"usual_steps": 100_000}
    return type(name, (Sb3Agent,), own)
