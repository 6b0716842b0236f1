"""From options to the problem that runs face. What does not fit the env is refused here."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gymnasium.envs.registration import EnvSpec

from gym_demogrid.baselines.adapter import build_agent, declared, full_settings, hooks_of, start_from
from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.policies import check_policy, check_trained_on, find_policy, trained_on
from gym_demogrid.baselines.registry import is_built_in
from gym_demogrid.baselines.saving import SavedPolicy
from gym_demogrid.benchmarks.planning.foreign import import_for_recipe
from gym_demogrid.benchmarks.planning.options import Options
from gym_demogrid.benchmarks.planning.survey import reports_success, survey
from gym_demogrid.benchmarks.trial.contestant import Contestant, uses_demos
from gym_demogrid.benchmarks.trial.problem import Budget, Problem, Script, Traits
from gym_demogrid.benchmarks.trial.traces import plotted_axes
from gym_demogrid.data.codec import MALFORMED
from gym_demogrid.data.collect import no_success_rule
from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.data.source import Source
from gym_demogrid.data.tables import Reading, is_table
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.recipes.fitting import Fitted, fit_to_recipe
from gym_demogrid.recipes.naming import named
from gym_demogrid.recipes.offers import symmetries_of
from gym_demogrid.recipes.rebuilding import rebuild
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.seeding import globals_kept

USUAL_ENV = "DemoGrid-v0"
WITHOUT_ENV = "if there is none, clone them with `demogrid clone`"
TEACHER_EPISODES = 10
LONGEST_EPISODE = 10_000  # Unless the env's time limit, or twice a demonstration, is longer.


class _Surveyed(NamedTuple):
    recipe: Recipe
    training: Traits
    evaluation: Traits
    recorded: Fitted | None


class Problems:
    """Makes a plan's problems. Files are read, and envs tried, only once for all that share them."""

    def __init__(self, contestants: Sequence[Contestant], start: SavedPolicy | None = None) -> None:
        sources = (trained_on(contestant.settings.get("policy")) for contestant in contestants)
        self._start, self._policys_source = start, start.setup.source if start else next(filter(None, sources), None)
        self._load, self._reports_success = cache(as_demos), cache(reports_success)
        self._find_policy = cache(find_policy)
        self._surveyed: dict[Any, _Surveyed] = {}
        self._imported: dict[str, tuple[Demos, list[str]]] = {}

    def make(self, env: Any, options: Options, swept: dict[str, str]) -> Problem:
        """An `env` of None is that of the demonstrations or policies."""
        demos, how_read = self._demos(env, options)
        key = repr((env, options.all_env_kwargs, options.wrappers, options.success, id(demos), options.demo_episodes))
        if key not in self._surveyed:
            self._surveyed[key] = self._survey(env, options, demos)
        recipe, training, evaluation, recorded = self._surveyed[key]
        if recorded and options.error_rate is not None:
            raise DemoGridError("error_rate belongs to the scripted demonstrator, so it cannot go with recorded demos")
        counting = {
            "stop_at": options.stop_at is not None,
            "solved": options.solved and options.solved.measure == "success",
            "only_successes": options.only_successes and not recorded,
        }
        if (needy := next(filter(counting.get, counting), None)) and not self._reports_success(recipe):
            raise DemoGridError(f"{needy} needs successes to count, but {no_success_rule(training.source.env_id)}")
        teacher = self._teacher(recipe, options)
        name, trains = _name(recipe, training.source), not options.policies
        usual = None if not trains else training.usual_script if teacher is None else Script(TEACHER_EPISODES, 0.0)
        error_rate = _or(options.error_rate, usual.error_rate if usual else 0.0)
        script = usual and Script(_or(options.demo_episodes, usual.episodes), error_rate, options.only_successes)
        longest = [2 * len(episode) for episode in recorded.demos] if recorded else []
        return Problem(
            env=name,
            recipe=recipe,
            training=training,
            evaluation=evaluation,
            budget=_budget(name, options) if trains else Budget(0, "steps"),
            recorded=recorded,
            script=None if recorded else script,
            error_rate=error_rate,
            evaluation_episodes=_or(options.eval_episodes, evaluation.usual_evaluation) if trains else 1,
            curve_episodes=options.curve_episodes,
            longest_episode=max(LONGEST_EPISODE, evaluation.time_limit or 0, *longest),
            axes=plotted_axes(training.source.observation_space, options.axes),
            start=self._start,
            teacher=teacher,
            solved=options.solved,
            notes=(*how_read, *(recorded.notes if recorded else ())),
            swept=swept,
        )

    def _teacher(self, recipe: Recipe, options: Options) -> Any:
        teacher = options.teacher
        if teacher is None or teacher == "demonstrator":
            return None
        if options.error_rate is not None:
            raise DemoGridError("error_rate belongs to the scripted demonstrator, so it cannot go with a teacher")
        teacher = self._find_policy(teacher, options.study_folder) if isinstance(teacher, str) else teacher
        if not callable(teacher):
            raise DemoGridError(f"teacher must be a function from an observation to an action; got {teacher!r}")
        if trained_on(teacher):
            with recipe.make() as env:
                check_policy(teacher, env, options.transfer)
        return teacher

    def _demos(self, env: Any, options: Options) -> tuple[Demos | None, list[str]]:
        if not is_table(options.demos):
            return options.demos if isinstance(options.demos, Demos | None) else self._load(options.demos), []
        if env is None:
            raise DemoGridError(f"{options.demos} does not say which env it is from. Give --env ID, or {WITHOUT_ENV}")
        if (key := repr((options.demos, env, options.all_env_kwargs, options.wrappers))) not in self._imported:
            recipe = Recipe.of(env, options.all_env_kwargs, options.wrappers)
            try:
                demos, notes = import_for_recipe([options.demos], recipe, Reading(options.columns, **options.reading))
            except DemoGridError as error:
                elsewhere = re.search("--(ends|shift-actions|episode-axis|from-env)", str(error))
                raise DemoGridError(f"{error}{'. That is an option of demogrid convert' * bool(elsewhere)}") from None
            self._imported[key] = demos, [f"{Path(options.demos).name} was read as follows. {'. '.join(notes)}"]
        return self._imported[key]

    def _survey(self, env: Any, options: Options, demos: Demos | None) -> _Surveyed:
        if demos is not None and not demos:
            raise DemoGridError("the demonstrations hold no episodes")
        if demos is not None and not (env or self._start or demos.source.is_known):
            raise DemoGridError(
                f"the demonstrations do not say which env they are from. Give --env ID, or {WITHOUT_ENV}"
            )
        known = self._policys_source if demos is None or self._start else demos.source
        if known and known is self._policys_source and env is not None and not known.wrappers:
            # A policy is played on the env that was named, as it was named.
            known = replace(known, env_kwargs={}) if demos is None else demos.source
        given = options.all_env_kwargs, options.wrappers, options.success, options.transfer
        recipe, training = survey(rebuild(known, env if env or known else USUAL_ENV, *given))
        recipe.success.check_usable()
        if recipe.success.reads_info:
            self._reports_success(recipe)
        evaluation = training
        if other := _evaluation_recipe(recipe, training.source, known, options):
            other, evaluation = survey(replace(other, success=recipe.success, statistics=recipe.statistics))
            space = training.source.observation_space, training.source.action_space
            evaluation.source.check_fits(*space, "the evaluation env")
            recipe, training.source.evaluation = replace(recipe, evaluation=other), evaluation.source
        if demos is None:
            return _Surveyed(recipe, training, evaluation, None)
        count = whole_number("demo_episodes", _or(options.demo_episodes, len(demos)), 1, len(demos))
        return _Surveyed(recipe, training, evaluation, fit_to_recipe(demos[:count], recipe, options.transfer))


def _evaluation_recipe(recipe: Recipe, here: Source, known: Source | None, options: Options) -> Recipe | None:
    if options.eval_env is not None:
        return Recipe.of(options.eval_env, options.eval_env_kwargs, recipe.wrappers)
    if known and known.evaluation and known.env_id == here.env_id:
        kwargs = options.all_env_kwargs | options.eval_env_kwargs
        return rebuild(known.evaluation, None, kwargs, options.wrappers, recipe.success, options.transfer)
    return recipe.with_kwargs(options.eval_env_kwargs) if options.eval_env_kwargs else None


def usual_steps(contestants: Iterable[Contestant], problem: Problem) -> int | None:
    """The most that any of them asks for, since an agent and its control share a budget."""
    names = ("usual_task_steps", "usual_steps") if problem.training.is_task else ("usual_steps",)
    asked = (next(filter(None, (declared(each.agent_class(), name) for name in names)), 0) for each in contestants)
    return max(asked) or None


def faced_by(contestant: Contestant, problem: Problem, transfer: bool) -> Problem:
    """The problem as it is for this contestant, who is refused if it does not fit."""
    if problem.trains:
        if declared(contestant.agent_class(), "needs_teacher") and not (
            problem.teacher or problem.training.usual_script
        ):
            raise DemoGridError(
                f"{contestant.label} needs a teacher, and {problem.env} has no demonstrator. "
                "Name one, as in --teacher module:function"
            )
        if declared(contestant.agent_class(), "needs_demos") and not problem.demo_count:
            raise DemoGridError(
                f"{contestant.label} needs demonstrations, and {problem.env} has no demonstrator. "
                "Record some and pass them as demos (--demos FILE), or name a --teacher"
            )
        kind, lacks_rewards = contestant.agent_class(), problem.recorded and not problem.recorded.demos.has_rewards
        wants_them = declared(kind, "needs_rewards") and uses_demos(kind, full_settings(kind, contestant.settings))
        if lacks_rewards and contestant.gets_demos and wants_them:
            raise DemoGridError(
                f"{contestant.label} needs rewards, and these demonstrations have none. "
                "Cloning works, as in bc or sb3:PPO+bc"
            )
        try:
            hooks_of(contestant.agent_class()).check_fits(Setup(problem.source), contestant.settings)
            return problem if problem.start is None else _with_start(contestant, problem, problem.start, transfer)
        except DemoGridError as error:
            raise DemoGridError(f"{contestant.label} cannot run on {problem.env}: {error}") from None
    policy = contestant.settings["policy"]
    with problem.recipe.make() as env:
        notes = tuple(f"{contestant.label} {note}" for note in check_policy(policy, env, transfer))
    source = trained_on(policy)
    return replace(problem, recipe=replace(problem.recipe, statistics=source.statistics if source else {}), notes=notes)


def _with_start(contestant: Contestant, problem: Problem, start: SavedPolicy, transfer: bool) -> Problem:
    with problem.recipe.make() as env:
        notes = check_trained_on(start.setup.source, env, transfer)
        setup = Setup(problem.source, symmetries=symmetries_of(env), first_format=problem.first_format)
    if is_built_in(contestant.name):
        try:
            with globals_kept():
                start_from(build_agent(contestant.agent_class(), setup, contestant.settings), start.weights)
        except (*MALFORMED, RuntimeError):
            raise DemoGridError(f"the weights to start from, which are {start.name}'s, do not fit it") from None
    return replace(problem, notes=(*problem.notes, *(f"training starts from a policy that {note}" for note in notes)))


def _name(recipe: Recipe, source: Source) -> str:
    if isinstance(recipe.env, EnvSpec):
        return recipe.env.id
    name = named(recipe.env).__name__
    return str(source.env_id or source.env_class) if name in ("<lambda>", "partial") else name


def _or(value: Any, usual: Any) -> Any:
    return usual if value is None else value


def _budget(env: str, options: Options) -> Budget:
    if options.steps is not None and options.episodes is not None:
        raise DemoGridError("give the budget in steps or in episodes, not both")
    if options.stop_when_solved and options.solved is None:
        raise DemoGridError("stop_when_solved needs a bar, as in --solved 'success>=0.9'")
    stops = options.stop_at, options.stop_when_solved
    if options.episodes is not None or (options.steps is None and env == USUAL_ENV):
        return Budget(_or(options.episodes, 500), "episodes", *stops)
    return Budget(_or(options.steps, 50_000), "steps", *stops)
