"""Demonstrations for one env: checked against it, passed through its further wrappers, and judged by its rule."""

from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import LOSSY, Source, short_name
from gym_demogrid.data.spaces import fits
from gym_demogrid.errors import DemoGridError
from gym_demogrid.recipes.differences import described_differences, limit_differences, replayed_differences, wraps
from gym_demogrid.recipes.layers import Env, altering_layers, name_of, time_limit
from gym_demogrid.recipes.passing import ChangesActions, DoesNotReplay, Passage
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.recipes.statistics import Statistics, freeze, running_layers
from gym_demogrid.recipes.success import ANY_STEP_KEY, LAST_STEP_KEY, SuccessRule

NO_SPREAD = 1e-12


class Fitted(NamedTuple):
    demos: Demos  # Its source has the statistics that they were scaled by.
    returns: list[float]  # Of each episode, as the runner counts them.
    notes: list[str]  # What a reader of the results should know.
    comparable: bool  # Whether their returns are what their teacher would get on this env.

    @property
    def whole_returns(self) -> list[float]:
        return [total for total, episode in zip(self.returns, self.demos, strict=True) if not episode.cut]


def fit_to_recipe(demos: Demos, recipe: Recipe, transfer: bool = False) -> Fitted:
    demos = Demos(demos, demos.source)  # A file may hold values that no agent can take.
    with closing(recipe.make()) as env:
        source = Source.of(env, recipe)
        differences, inner = _compare(demos.source, env)
        if not (differences or running_layers(inner)):
            differences = replayed_differences(demos.source, demos, inner)
        _refuse(differences, demos.source, transfer)
        limits, limit = limit_differences(demos.source, env), time_limit(env)
        further = _names(env, inner)
        needs_infos = recipe.success.reads_info and demos.source.success != recipe.success.text
        replays = bool(further or running_layers(env) or needs_infos)
    notes = [f"the demonstrations are transferred: {'; '.join(differences)}"] if differences else []
    notes += [f"the demonstrations had another time limit: {'; '.join(limits)}"] if limits else []
    notes += [f"the demonstrations were passed through {further}"] if further else []
    notes += [f"about the demonstrations' source: {LOSSY}"] if demos.source.lossy else []
    source.lossy = demos.source.lossy
    episodes = list(rejudged(demos, recipe.success))
    returns = [episode.total_reward for episode in episodes]
    if replays:
        passed, returns, moments = _through_recipe(demos, recipe)
        episodes = list(map(_with_verdict, passed, episodes, strict=True))
        source.statistics = {**source.statistics, **moments}
    limit_matters = bool(limits) and any(e.truncated or len(e) > (limit or len(e)) for e in episodes)
    return Fitted(Demos.unchecked(episodes, source), returns, notes, not (differences or limit_matters))


def fit_to_env(demos: Demos, env: Env, transfer: bool = False) -> Demos:
    """For an env that is in use. It is never stepped, so only its description is checked."""
    differences, inner = _compare(demos.source, env)
    _refuse(differences, demos.source, transfer)
    if inner is env:
        return demos
    further = _names(env, inner)
    if len(running_layers(env)) > len(running_layers(inner)):
        raise DemoGridError(
            f"the demonstrations cannot be passed through {further} while its statistics change. "
            "Set its update_running_mean to False first"
        )
    passed = _through(Passage.over_recording(env, inner), demos, SuccessRule(), further)[0]
    return Demos.unchecked(map(_with_verdict, passed, demos, strict=True), Source.of(env))


def rejudged(demos: Demos, rule: SuccessRule) -> Demos:
    """As far as what is stored can tell."""
    if rule.text in (None, demos.source.success):
        return demos
    source = replace(demos.source, success=rule.text)
    referee = replace(source.referee(), rule=rule)
    was_the_envs_word = demos.source.success is None and rule.reads_info and rule.key in (LAST_STEP_KEY, ANY_STEP_KEY)

    def verdict(episode: Episode) -> bool | None:
        found = referee.judge_stored(episode)
        return episode.success if found is None and was_the_envs_word else found

    return Demos.unchecked((episode.changed(success=verdict(episode)) for episode in demos), source)


def _compare(recorded: Source, env: Env) -> tuple[list[str], Env]:
    """What differs, and the part of the env that stands for the one that was recorded."""
    differences, inner, altering = described_differences(recorded, env), env, altering_layers(env)
    if len(altering) > len(recorded.wrappers) and wraps(Source.of(env), recorded):
        below = altering[len(recorded.wrappers)].env
        # Where the file cannot say which wrappers its episodes have seen, their spaces must.
        if (
            (recorded.is_known and not differences)
            or not _fits(recorded, env)
            or (recorded.is_known and _fits(recorded, below))
        ):
            inner = below
    try:
        recorded.check_fits(inner.observation_space, inner.action_space)
    except DemoGridError as error:
        raise DemoGridError(". ".join([str(error), *(f"Also, {line}" for line in differences[-1:])])) from None
    return differences, inner


def _fits(recorded: Source, env: Env) -> bool:
    return fits(recorded.observation_space, env.observation_space) and fits(recorded.action_space, env.action_space)


def _refuse(differences: list[str], recorded: Source, transfer: bool) -> None:
    if differences and not transfer:
        made_with = recorded.made_with
        raise DemoGridError(
            f"the demonstrations are not from this env: {'; '.join(differences)}. "
            + (f"They were made with {made_with}. " if made_with else "")
            + "If you mean to use them all the same, add --transfer (transfer=True)"
        )


def _names(env: Env, inner: Env) -> str:
    further = altering_layers(env)[len(altering_layers(inner)) :]
    return " and ".join(short_name(name_of(layer)) for layer in further)


def _with_verdict(passed: Episode, recorded: Episode) -> Episode:
    """A recording has no infos to judge by, but its own verdict holds for as long as it ends as it did."""
    unchanged = passed.success is None and len(passed) == len(recorded) and not passed.cut
    return passed.changed(success=recorded.success) if unchanged else passed


def _through_recipe(demos: Demos, recipe: Recipe) -> tuple[list[Episode], list[float], dict[str, Any]]:
    """By playing them again where that works, since wrappers may read the env's state and its infos."""
    try:
        return _through_new_env(demos, recipe, live=True)
    except DoesNotReplay:
        return _through_new_env(demos, recipe, live=False)


def _through_new_env(demos: Demos, recipe: Recipe, live: bool) -> tuple[list[Episode], list[float], dict[str, Any]]:
    with closing(recipe.make()) as env:
        inner = _compare(demos.source, env)[1]
        if not live and (scalers := running_layers(inner)):
            raise DemoGridError(
                f"the demonstrations were recorded through {name_of(scalers[0])} while its statistics changed, and "
                "they do not replay, so nothing can be scaled as they were. Record without it, and add it here"
            )
        further, passage = _names(env, inner), (Passage.over_env if live else Passage.over_recording)(env, inner)
        statistics = Statistics()
        statistics.attach(passage.top)
        if statistics.running:
            _through(passage, demos, recipe.success, further)
        moments = {place: _without_false_spread(found) for place, found in statistics.moments().items()}
        freeze(passage.top, moments)
        return *_through(passage, demos, recipe.success, further), moments


def _without_false_spread(moments: dict[str, Any]) -> dict[str, Any]:
    """A number that the demonstrations never change would be magnified thousands of times once an agent did."""
    from_the_prior = (
        1.01e-4 * (1 + moments["mean"] ** 2) / moments["count"] + NO_SPREAD
    )  # It starts at a count of 1e-4.
    return {
        **moments,
        "var": np.where(moments["var"] <= from_the_prior, 1, moments["var"]).astype(moments["var"].dtype),
    }


def _through(passage: Passage, demos: Demos, rule: SuccessRule, further: str) -> tuple[list[Episode], list[float]]:
    try:
        return passage.play(list(demos), rule)
    except DoesNotReplay:
        raise
    except Exception as error:  # The wrappers are the user's.
        cause = f"it needs more than a recording holds ({type(error).__name__}: {error})"
        cause = "that changes the actions or the number of steps" if isinstance(error, ChangesActions) else cause
        raise DemoGridError(
            f"the demonstrations cannot be passed through {further or 'the env'}: {cause}. Record them through it"
        ) from error
