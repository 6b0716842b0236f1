"""Arrays and tables as demonstrations for a recipe."""

from collections.abc import Sequence
from dataclasses import replace

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.tables import Reading, import_files
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.recipe import Recipe


def import_for_recipe(paths: Sequence[FilePath], recipe: Recipe | None, reading: Reading) -> tuple[Demos, list[str]]:
    """They are taken for the bare env's, unless only the wrapped one's spaces fit. Also says how they were read."""

    def read_for(each: Recipe | None) -> tuple[Demos, list[str]]:
        if each is None:
            imported = import_files(paths, None, reading)
        else:
            with each.make() as env:
                imported = import_files(paths, env, reading)
            imported.source.typed |= each.typed()
        return Demos.unchecked(imported.episodes, imported.source), imported.notes

    if recipe is None or not recipe.wrappers:
        return read_for(recipe)
    bare = replace(recipe, wrappers=())
    try:
        return read_for(bare)
    except DemoGridError:
        with bare.make() as inner, recipe.make() as outer:
            if (inner.observation_space.shape, inner.action_space) == (
                outer.observation_space.shape,
                outer.action_space,
            ) and type(inner.observation_space) is type(outer.observation_space):
                raise
    return read_for(recipe)
