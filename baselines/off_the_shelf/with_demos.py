"""The two ways to give one of SB3's algorithms demonstrations. Each class goes in front of the plain agent."""

from typing import Any, ClassVar

from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback

from gym_demogrid.baselines.off_the_shelf.sb3 import Dqn, Sb3Agent, relabels
from gym_demogrid.errors import DemoGridError, probability
from gym_demogrid.wrappers.sb3 import DemoHerReplayBuffer, DemoReplayBuffer, StartFromClone
from gym_demogrid.wrappers.sb3.buffer import USUAL_DEMO_RATIO


class MixesDemos(Sb3Agent):
    needs_demos = needs_rewards = True
    extras: ClassVar[dict[str, Any]] = {"demo_ratio": USUAL_DEMO_RATIO}
    advice = {"stuck": "Try a lower demo_ratio."}

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        checked = super().check_settings(settings)
        if checked.get("replay_buffer_class") not in (None, HerReplayBuffer):
            raise DemoGridError("this agent brings its own replay buffer, and takes no other but HerReplayBuffer")
        ratio = checked["demo_ratio"]
        return {**checked, "demo_ratio": ratio if callable(ratio) else probability("demo_ratio", ratio)}

    def build(self, given: dict[str, Any]) -> Any:
        if not self.setup.demos:
            return super().build(given)
        mixing = {"demos": self.forms.of_demos(self.setup.demos), "demo_ratio": self.settings["demo_ratio"]}
        if not relabels(given):
            mixing["n_steps"] = given.pop("n_steps", 1)
        given["replay_buffer_kwargs"] = mixing | (given.get("replay_buffer_kwargs") or {})
        return super().build(
            given | {"replay_buffer_class": DemoHerReplayBuffer if relabels(given) else DemoReplayBuffer}
        )


class StartsCloned(Sb3Agent):
    needs_demos = True
    extras: ClassVar[dict[str, Any]] = {"warm_up": 0.1, "guided": 1.0}
    advice = {"stuck": "Try a lower guided, so that it lets go of its teacher sooner."}

    @classmethod
    def check_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        checked = super().check_settings(settings)
        return checked | {name: probability(name, checked[name]) for name in StartsCloned.extras}

    def has_a_policy_to_start_from(self) -> bool:
        return self.is_continued or bool(self.setup.demos)

    def callbacks(self) -> list[BaseCallback]:
        if not self.setup.demos:
            return super().callbacks()
        shares = {name: self.settings[name] for name in StartsCloned.extras}
        return [StartFromClone(self.forms.of_demos(self.setup.demos), **shares), *super().callbacks()]


class DqnDemos(MixesDemos, Dqn):
    """The same DQN, with demonstrations mixed into its replay."""
