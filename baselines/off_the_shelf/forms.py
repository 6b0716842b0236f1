"""An env's observations and actions as one of SB3's algorithms takes them."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from gym_demogrid.baselines.action_forms import Actions, with_plain_actions
from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.baselines.nets.inputs import Inputs, is_image
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.source import SpacesOnlyEnv
from gym_demogrid.errors import DemoGridError
from gym_demogrid.playing import Step
from gym_demogrid.recipes.layers import Env

MASKS = "action_masks"  # The method through which sb3-contrib asks an env what is allowed.
_CHECKED_REWARDS = 200


def is_kind_of(algorithm: Any, *names: str) -> bool:
    """By name, since sb3-contrib may not be installed."""
    return any(base.__name__ in names for base in algorithm.__mro__)


def offered(env: Any, method: str) -> Any:
    try:
        return env.get_wrapper_attr(method)
    except AttributeError:
        return None


class Forms:
    def __init__(self, setup: Setup, algorithm: Any, takes_dicts: bool = True) -> None:
        policies = {name.replace("Lstm", ""): name for name in algorithm.policy_aliases}
        joined = not (takes_dicts and "MultiInputPolicy" in policies)
        recurrent = is_kind_of(algorithm, "RecurrentPPO")  # It fails on MultiDiscrete inputs and MultiBinary actions.
        self.inputs = Inputs(setup.observation_space, setup.first_format, joined, one_hot=recurrent)
        has_images = any(is_image(part.space) for part in self.inputs.parts.values())
        if has_images and (self.inputs.joined or "CnnPolicy" not in policies):
            raise DemoGridError(f"this agent has no network for the images in {setup.observation_space}")
        kind = "MultiInput" if isinstance(self.inputs.space, spaces.Dict) else "Cnn" if has_images else "Mlp"
        self.policy_name = policies.get(f"{kind}Policy", f"{kind}Policy")
        picks_one = is_kind_of(algorithm, "DQN", "QRDQN") or (
            is_kind_of(algorithm, "ARS") and not isinstance(Actions(setup.action_space).space, spaces.Box)
        )
        self.actions = actions = Actions(setup.action_space, picks_one, setup.first_format, flags=not recurrent)
        continuous = isinstance(actions.space, spaces.Box)
        if is_kind_of(algorithm, "SAC", "TD3", "TQC", "CrossQ") and not continuous:
            raise DemoGridError(f"this agent needs continuous actions; the env has {setup.action_space}")
        if is_kind_of(algorithm, "MaskablePPO") and continuous:
            raise DemoGridError(f"this agent needs discrete actions; the env has {setup.action_space}")
        if (issubclass(algorithm, OffPolicyAlgorithm) or is_kind_of(algorithm, "ARS")) and not actions.is_bounded:
            raise DemoGridError(f"this agent needs bounds on its actions; the env has {setup.action_space}")

    def stand_in(self) -> SpacesOnlyEnv:
        return SpacesOnlyEnv(self.inputs.space, self.actions.space)

    def of_demos(self, demos: Demos) -> Demos:
        episodes = (episode.mapped(self.inputs) for episode in demos)
        return with_plain_actions(
            Demos.unchecked(episodes, replace(demos.source, observation_space=self.inputs.space)), self.actions
        )


class FormedEnv(SpacesOnlyEnv):
    """No wrapper, so that SB3 finds in it only what is passed on here."""

    def __init__(self, env: Any, forms: Forms, relabels: bool) -> None:
        super().__init__(forms.inputs.space, forms.actions.space)
        self._env, self._forms, self._unchecked = env, forms, _CHECKED_REWARDS * relabels
        self.compute_reward, self.action_masks = offered(env, "compute_reward"), offered(env, MASKS)
        if relabels and self.compute_reward is None:
            raise DemoGridError("hindsight needs an env with a compute_reward method")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self._env.reset()
        return self._forms.inputs(observation), info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self._env.step(self._forms.actions.to_env(action))
        if self._unchecked:
            self._unchecked -= 1
            computed = self.compute_reward(observation["achieved_goal"], observation["desired_goal"], info)
            if not np.allclose(computed, reward, atol=1e-4):
                raise DemoGridError(
                    f"hindsight takes its rewards from compute_reward, which gives {computed} where the env gave "
                    f"{reward}. A wrapper that changes rewards or goals must change that method too"
                )
        return self._forms.inputs(observation), reward, terminated, truncated, info


class Sb3Policy(Agent):
    """Acting for an agent whose network is one of SB3's policies."""

    algorithm: ClassVar[Any]
    forms: Forms
    masked = False  # It has learned to choose among the actions that the env allows.
    _state: Any = None
    _masks: Any = None

    @property
    def policy(self) -> Any:
        raise NotImplementedError

    @property
    def samples(self) -> bool:
        return False

    def stock_model(self) -> Any:
        """An untrained model on the CPU that `policy`'s weights fit, with nothing of this package in it."""
        raise NotImplementedError

    def will_play(self, env: Env) -> None:
        self._masks = offered(env, MASKS) if self.masked else None

    def reset(self) -> None:
        self._state = None

    def act(self, observation: Any) -> Any:
        if self.masked and self._masks is None:
            raise DemoGridError(f"this policy needs the env's {MASKS}(): call will_play(env) before act")
        masks = {MASKS: self._masks()} if self.masked else {}
        seen = self.forms.inputs(observation)
        action, self._state = self.policy.predict(seen, self._state, deterministic=not self.samples, **masks)
        return self.forms.actions.to_env(action[()])
