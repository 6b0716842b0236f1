"""The algorithms of stable-baselines3 and sb3-contrib as agents."""

from typing import Any, ClassVar

import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from gym_demogrid.baselines.agent import Pace, Setup, TrainingEnv
from gym_demogrid.baselines.nets.weights import load_weights, weights_of
from gym_demogrid.baselines.off_the_shelf import arguments
from gym_demogrid.baselines.off_the_shelf.forms import FormedEnv, Forms, Sb3Policy, is_kind_of
from gym_demogrid.data.trees import own_copy
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.recipes.naming import signature_of
from gym_demogrid.seeding import globals_kept
from gym_demogrid.wrappers.sb3 import PrioritizedDQN
from gym_demogrid.wrappers.sb3.pupil import note_weights

_SET_BY_RUNNER = {"self", "env", "seed", "demos", "transfer", "args", "kwargs", "_init_setup_model"}
_GOALS = ("achieved_goal", "desired_goal")
_REFILLED = 2000  # Steps that a saved policy plays into its empty replay, before it learns from that.


def parameters_of(algorithm: Any) -> dict[str, Any]:
    """With their defaults. A subclass that passes `**kwargs` on has its base's too."""
    found: dict[str, Any] = {}
    for base in (base for base in algorithm.__mro__ if "__init__" in vars(base)):
        own = signature_of(base.__init__).parameters
        found = {name: each.default for name, each in own.items()} | found
        if all(each.kind is not each.VAR_KEYWORD for each in own.values()):
            break
    return {name: default for name, default in found.items() if name not in _SET_BY_RUNNER}


def relabels(settings: dict[str, Any]) -> bool:
    return issubclass(settings.get("replay_buffer_class") or object, HerReplayBuffer)


class Sb3Agent(Sb3Policy):
    """Its settings are the algorithm's own arguments."""

    defaults: ClassVar[dict[str, Any]] = {}
    extras: ClassVar[dict[str, Any]] = {}  # The settings that are not the algorithm's, with their defaults.
    takes_dicts: ClassVar[bool] = True
    uses_demos = False
    pace = Pace(0.1, 2.6e-4)

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        for name, value in settings.items():
            one_of("setting", name, sorted({*parameters_of(cls.algorithm), *cls.extras}))
            if name.endswith("_kwargs") and not isinstance(value, dict | None):
                raise DemoGridError(f"{name} must be a table of settings, as in {name}.NAME=VALUE; got {value!r}")
        return arguments.with_classes({"device": "cpu", **cls.extras, **cls.defaults, **settings})

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        inputs = Forms(setup, cls.algorithm, cls.takes_dicts).inputs
        flat = {name for name, part in inputs.parts.items() if part.given.shape == part.space.shape}
        if relabels(cls.check_settings(settings)) and (inputs.joined or not flat.issuperset(_GOALS)):
            raise DemoGridError(
                f"hindsight needs a policy that takes a Dict, with flat {' and '.join(_GOALS)}; "
                f"the env has {setup.observation_space}"
            )
        if settings:
            try:
                with globals_kept():
                    cls(setup, **settings)
            except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
                raise DemoGridError(f"{cls.algorithm.__name__} refuses these settings: {error}") from None

    @classmethod
    def settings_to_store(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return arguments.with_names(settings)

    @classmethod
    def settings_from_file(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return arguments.from_file(settings)

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        self.forms, self._given = Forms(setup, self.algorithm, self.takes_dicts), set(settings)
        self.model = self._built()

    @property
    def policy(self) -> Any:
        return self.model.policy

    @property
    def updates(self) -> int:  # type: ignore[override]
        return self.model._n_updates

    def plain_arguments(self) -> dict[str, Any]:
        """Those of the algorithm without demonstrations. SB3 writes into the tables that it is given."""
        given = {name: own_copy(value) for name, value in self.settings.items() if name not in self.extras}
        if isinstance(given.get("action_noise"), str):
            given["action_noise"] = arguments.noise_named(given["action_noise"], self.forms.actions.space.shape)
        return {"policy": self.forms.policy_name, "env": self.forms.stand_in(), "seed": self.setup.seed, **given}

    def build(self, given: dict[str, Any]) -> Any:
        if issubclass(self.algorithm, PrioritizedDQN):
            demos = self.setup.demos
            given |= {"demos": self.forms.of_demos(demos)} if demos else {"margin_weight": 0.0, "pretrain_steps": 0}
        return self.algorithm(**given)

    def _built(self, **changes: Any) -> Any:
        model = self.build(self.plain_arguments() | changes)
        if not (self.settings.get("verbose") or self.settings.get("tensorboard_log")):
            model.set_logger(Logger(None, []))  # The default one makes a temporary folder for each run.
        return model

    def stock_model(self) -> Any:
        given, algorithm = self.plain_arguments() | {"device": "cpu"}, self.algorithm
        if algorithm is PrioritizedDQN:
            algorithm = stable_baselines3.DQN
            given = {n: v for n, v in given.items() if n in {*parameters_of(algorithm), "env"} - {"n_steps"}}
        # A model with a hindsight buffer would not load without an env.
        return algorithm(**{name: value for name, value in given.items() if not name.startswith("replay_buffer_")})

    def _defaults_for(self, steps: int) -> dict[str, Any]:
        """Those that must give way, so that a short run has updates and a saved policy is not thrown off."""
        model, found = self.model, dict[str, Any]()
        if isinstance(model, OffPolicyAlgorithm):
            found["learning_starts"] = min(_REFILLED if self.is_continued else model.learning_starts, steps // 4)
            if self.is_continued and is_kind_of(self.algorithm, "DQN", "QRDQN"):
                found["exploration_initial_eps"] = vars(model)["exploration_final_eps"]
        elif vars(model).get("n_steps", 0) > steps // 2:
            found["n_steps"] = max(2 ** int(steps // 2).bit_length() // 2, 2)
            if "batch_size" in parameters_of(self.algorithm):
                found["batch_size"] = min(model.batch_size, found["n_steps"])
        return {name: value for name, value in found.items() if name not in self._given and value != vars(model)[name]}

    def prepare(self, env: TrainingEnv, steps: int) -> FormedEnv:
        self.chosen = changes = self._defaults_for(steps)
        if "n_steps" in changes:
            weights, self.model = self.get_weights(), self._built(**changes)
            self.set_weights(weights)
        vars(self.model).update(changes)
        if "exploration_initial_eps" in changes:
            self.model.exploration_schedule = lambda _: changes["exploration_initial_eps"]
        model, formed = self.model, FormedEnv(env, self.forms, relabels(self.settings))
        model.set_env(formed)
        if relabels(self.settings):
            model.replay_buffer.env = model.env

        def follow_the_budget(*_: Any) -> None:  # It may be in episodes, which SB3 cannot foresee.
            model._current_progress_remaining = 1 - env.progress

        model._update_current_progress_remaining = follow_the_budget
        if isinstance(model, OffPolicyAlgorithm) and self.has_a_policy_to_start_from():
            sample = model._sample_action
            vars(model)["_sample_action"] = lambda learning_starts, *more: sample(0, *more)
        return formed

    def has_a_policy_to_start_from(self) -> bool:
        """If so, it plays that from its first step, and not at random."""
        return self.is_continued

    def callbacks(self) -> list[BaseCallback]:
        def wait_for_an_episode(*_: Any) -> bool:
            if not self.model._episode_num:
                self.model.learning_starts = max(self.model.learning_starts, self.model.num_timesteps)
            return True

        return [ConvertCallback(wait_for_an_episode)] if relabels(self.settings) else []

    def learn(self, env: TrainingEnv, steps: int) -> None:
        formed, options = self.prepare(env, steps), {}
        if is_kind_of(self.algorithm, "MaskablePPO"):
            self.masked = options["use_masking"] = formed.action_masks is not None
        self.model.learn(steps, self.callbacks() or None, **options)

    def get_weights(self) -> dict[str, Any]:
        weights = weights_of(self.policy)
        if (temperature := vars(self.model).get("log_ent_coef")) is not None:
            weights["log_ent_coef"] = temperature.detach().cpu().numpy().copy()
        return weights | ({"masked": True} if self.masked else {})

    def set_weights(self, weights: dict[str, Any]) -> None:
        load_into(self.model, weights)
        self.masked = bool(weights.get("masked"))


def load_into(model: Any, weights: dict[str, Any]) -> None:
    load_weights(
        model.policy, {name: array for name, array in weights.items() if name not in ("log_ent_coef", "masked")}
    )
    if "log_ent_coef" in weights and vars(model).get("log_ent_coef") is not None:
        model.log_ent_coef.data.copy_(torch.as_tensor(weights["log_ent_coef"]))
    note_weights(model)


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

    def plain_arguments(self) -> dict[str, Any]:
        usual_gamma = 0.95 if isinstance(self.forms.inputs.space, spaces.Discrete) else 0.99
        return super().plain_arguments() | ({"gamma": usual_gamma} if self.settings["gamma"] is None else {})
