"""The one rule that says whether an episode succeeded. See docs/envs.md."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gym_demogrid.data.episode import Episode
from gym_demogrid.errors import DemoGridError, NeedsOptionsError
from gym_demogrid.recipes.layers import CHECKS, Env, Tap, altering_layers, class_names, layers, name_of
from gym_demogrid.recipes.naming import import_object, path_of

LAST_STEP_KEY, ANY_STEP_KEY = "is_success", "success"
_FORMS = '"terminated", "truncated", "info:KEY", "return>=X" or a function of the episode, as in module:function'

# How each well-known env marks its goal, by its class and by the start of its ids.
REACHED, PAID, LASTED, UPRIGHT = "reached", "paid", "lasted", "upright"
_GOALS = {
    "MountainCarEnv": ("MountainCar-", REACHED),
    "Continuous_MountainCarEnv": ("MountainCarContinuous-", REACHED),
    "AcrobotEnv": ("Acrobot-", REACHED),
    "TaxiEnv": ("Taxi-", REACHED),
    "CliffWalkingEnv": ("CliffWalking", REACHED),
    "FrozenLakeEnv": ("FrozenLake", PAID),
    "BlackjackEnv": ("Blackjack-", PAID),
    "LunarLander": ("LunarLander", PAID),
    "MiniGridEnv": ("MiniGrid-|BabyAI-", PAID),
    "BipedalWalker": ("BipedalWalker", UPRIGHT),
    "CarRacing": ("CarRacing-", UPRIGHT),
    "CartPoleEnv": ("CartPole-", LASTED),
    "InvertedPendulumEnv": ("InvertedPendulum-", LASTED),
    "InvertedDoublePendulumEnv": ("InvertedDoublePendulum-", LASTED),
}
_CRASH_REWARD = -100
_KEEPS_REWARDS = re.compile(r"(minigrid\.wrappers:)?(\w+(Observation|ObsWrapper)|FrameStack|(Clip|Rescale)Action)")
_KEEPS_ENDINGS = re.compile(r"(Transform|Clip|Normalize)Reward")


class Ending(NamedTuple):
    terminated: bool
    truncated: bool
    last_reward: float
    total_reward: float
    reported: Any  # The last step's "is_success".
    flagged: bool | None  # Whether the rule's key was ever true. None if it was never there.


def flagged_in(values: Iterable[Any]) -> bool | None:
    present = [value for value in values if value is not None]
    return any(present) if present else None


@dataclass(frozen=True)
class SuccessRule:
    """With no text, the env's own word counts, or else its well-known goal."""

    text: str | None = None
    function: Callable[[Episode], Any] | None = None
    key: str = ANY_STEP_KEY
    least_return: float | None = None

    @classmethod
    def of(cls, rule: Any, may_import: bool = True) -> SuccessRule:
        if rule is None or isinstance(rule, cls):
            return rule or cls()
        if callable(rule):
            return cls(path_of(rule), rule)
        text = str(rule).strip()
        if text.lower() in ("terminated", "truncated"):
            return cls(text.lower())
        if match := re.fullmatch(r"info\s*:\s*(.+)", text, re.IGNORECASE):
            return cls(f"info:{match[1]}", key=match[1])
        if match := re.fullmatch(r"return\s*>=\s*([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)", text, re.IGNORECASE):
            return cls(f"return>={float(match[1]):.15g}", least_return=float(match[1]))
        if ":" in text and not may_import:
            return cls(text, _NotImported(text))
        if ":" in text and callable(function := import_object(text)):
            return cls(text, function)
        raise DemoGridError(f"success must be {_FORMS}; got {rule!r}")

    def check_usable(self) -> None:
        if isinstance(self.function, _NotImported):
            raise self.function.refusal()

    @property
    def reads_info(self) -> bool:
        return self.text == f"info:{self.key}"


@dataclass(frozen=True)
class _NotImported:
    """A function that only a file has named."""

    text: str

    def refusal(self) -> NeedsOptionsError:
        importable = "<" not in self.text and not self.text.startswith("__main__:")
        rule = self.text if importable else "MODULE:FUNCTION"
        return NeedsOptionsError("the file's episodes were judged by a function", ["--success", rule])

    def __call__(self, episode: Episode) -> bool:
        raise self.refusal()


@dataclass
class Referee:
    """Applies a rule to the episodes of one env."""

    rule: SuccessRule
    goal: str | None = None
    bare: Tap | None = None  # The goal is the env's own, whatever a wrapper makes of its rewards.
    unscaled: Tap | None = None  # Running statistics differ between runs, so returns are counted before them.

    @classmethod
    def of(cls, env: Env, rule: SuccessRule) -> Referee:
        names, altering = class_names(env), altering_layers(env)
        referee = cls(rule, next((goal for name, (_, goal) in _GOALS.items() if name in names), None))
        if referee.goal not in (None, LASTED) and altering and not rule.text:
            # A wrapper of the user's may reach into the env below it, so nothing may come between those two.
            lowest = next(layer for layer in layers(env) if not isinstance(layer, Tap))
            if name_of(lowest) in (*CHECKS, "TimeLimit"):
                referee.bare = Tap.below(lowest)
            elif not _shows_through(str(referee.goal), map(name_of, altering)):
                referee.goal = None
        if scalers := [layer for layer in altering if name_of(layer) == "NormalizeReward"]:
            referee.unscaled = Tap.below(scalers[0])
        return referee

    @classmethod
    def of_id(cls, env_id: str | None, wrappers: Iterable[str], rule: SuccessRule) -> Referee:
        """For episodes whose env is not at hand."""
        goal = next((goal for ids, goal in _GOALS.values() if re.match(ids, env_id or "")), None)
        return cls(rule, goal if goal and _shows_through(goal, wrappers) else None)

    def counted(self, total_reward: float) -> float:
        return total_reward if self.unscaled is None else self.unscaled.total_reward

    def judge(self, ending: Ending, episode: Episode | None = None) -> bool | None:
        """None where nothing says. A rule that is a function needs the `episode`."""
        verdict = self._verdict(ending, episode)
        return None if verdict is None else bool(verdict and (ending.terminated or ending.truncated))

    def _verdict(self, ending: Ending, episode: Any) -> Any:
        rule = self.rule
        if rule.text is None:
            said = ending.flagged if ending.reported is None else ending.reported
            return self._reached_goal(ending) if said is None and self.goal else said
        if rule.function is not None:
            return rule.function(episode)
        if rule.least_return is not None:
            return ending.total_reward >= rule.least_return or math.isclose(ending.total_reward, rule.least_return)
        if rule.reads_info:
            return ending.flagged
        return ending.terminated if rule.text == "terminated" else ending.truncated

    def _reached_goal(self, ending: Ending) -> bool:
        if self.goal == LASTED:
            return ending.truncated
        bare = self.bare
        terminated, reward = (bare.terminated, bare.reward) if bare else (ending.terminated, ending.last_reward)
        return terminated and reward > {REACHED: -math.inf, PAID: 0, UPRIGHT: _CRASH_REWARD}[str(self.goal)]

    def judge_stored(self, episode: Episode, infos: Iterable[Mapping[str, Any]] | None = None) -> bool | None:
        """`infos` are those of its steps, where the episode does not hold them."""
        steps = list(episode.infos[1:] if infos is None else infos)
        ending = Ending(
            episode.terminated,
            episode.truncated,
            math.nan if episode.rewards is None else episode.rewards[-1],
            episode.total_reward,
            steps[-1].get(LAST_STEP_KEY) if steps else None,
            flagged_in(info.get(self.rule.key) for info in steps),
        )
        needs_rewards = self.rule.least_return is not None or (self.rule.text is None and self.goal in (PAID, UPRIGHT))
        return None if needs_rewards and episode.rewards is None else self.judge(ending, episode)


def _shows_through(goal: str, wrappers: Iterable[str]) -> bool:
    """Whether these wrappers are known to leave the signs of this goal as they are."""
    needs_rewards = goal in (PAID, UPRIGHT)
    return all(
        _KEEPS_REWARDS.fullmatch(name) or (_KEEPS_ENDINGS.fullmatch(name) and not needs_rewards) for name in wrappers
    )
