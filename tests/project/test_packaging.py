import ast
import configparser
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from helpers import python

ROOT = Path(__file__).parents[2]
LAYERS = ["gym_demogrid", "wrappers", "baselines", "benchmarks"]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:3])
def test_imports_point_up_the_layers(layer):
    for path in (ROOT / layer).rglob("*.py"):
        forbidden = [f"gym_demogrid.{lower}" for lower in LAYERS[LAYERS.index(layer) + 1 :]]
        if layer != "baselines" and "sb3" not in path.parts:
            forbidden += ["torch", "stable_baselines3", "imitation"]
        assert [name for name in imported_by(path) if name.startswith(tuple(forbidden))] == [], path


def test_setup_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for layer in LAYERS
        for path in (ROOT / layer).rglob("__init__.py")
    }
    assert {name.removeprefix("gym_demogrid.") for name in config["options"]["packages"].split()} == {
        name.removeprefix("gym_demogrid.") for name in found
    }


def test_windows_is_named_as_unsupported():
    assert "Windows is not supported" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_importing_and_help_load_nothing_heavy():
    script = (
        "import sys, gym_demogrid; from gym_demogrid import Demos, collect_demos, make_demonstrator;"
        "from gym_demogrid.benchmarks.cli import make_parser; make_parser();"
        "print({'torch', 'numba', 'matplotlib', 'scipy'} & set(sys.modules))"
    )
    assert python(script) == "set()"


@pytest.mark.parametrize(
    "opening",
    [
        "import gymnasium as gym, gym_demogrid; name = 'DemoGrid-v0'",
        "import gym_demogrid, gymnasium as gym; name = 'DemoGrid-v0'",
        "import gymnasium as gym; name = 'gym_demogrid:DemoGrid-v0'",
    ],
)
def test_registration_in_a_fresh_interpreter(opening):
    script = (
        f"import warnings; warnings.simplefilter('error', UserWarning); {opening}; print(gym.make(name).reset()[0])"
    )
    assert python(script) == "0"


def test_without_torch_the_tabular_agents_run_and_the_rest_name_their_extra():
    script = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("torch", "stable_baselines3", "imitation"): raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
from gym_demogrid.benchmarks import bench
print(bench(agents=["frozen", "q"], seeds=1, debug=True, progress=False).runs[1].success_rate)
for agent in ("dqn", "bc"):
    try: bench(agents=agent)
    except ImportError as error: print(error)
"""
    printed = python(script).splitlines()
    assert (
        printed[0] == "1.0"
        and 'pip install ".[baselines]"' in printed[1]
        and 'pip install ".[imitation]" && pip install --no-deps imitation' in printed[2]
    )


def test_it_runs_where_no_cache_can_be_written():
    script = """
import tempfile
def refuse(*args, **kwargs): raise PermissionError(13, "read-only")
tempfile.TemporaryFile = refuse  # How Numba tests a folder.
import gymnasium as gym
from gym_demogrid.engine import kernels
env = gym.make("gym_demogrid:DemoGrid-v0"); env.reset()
print(env.step(3)[0], kernels.step_first.stats.cache_path)
"""
    assert python(script) == "1 None"


def test_compiled_code_is_cached_between_processes():
    script = """
import gymnasium as gym
from gym_demogrid.engine import kernels, levels
env = gym.make("gym_demogrid:DemoGrid-Baseball-v0"); env.reset(); env.step(0)
print([len(kernel.stats.cache_misses) for kernel in (kernels.step_first, levels.level_kernel(env.world.generate))])
"""
    python(script)
    assert python(script) == "[0, 0]"


def test_nothing_is_cached_beside_the_source_and_numbas_own_setting_stays():
    script = """
import numba
from gym_demogrid.engine import kernels
print(kernels.step_first.stats.cache_path, repr(numba.config.CACHE_DIR))
"""
    folder, setting = python(script, XDG_CACHE_HOME=str(Path.cwd()), NUMBA_CACHE_DIR="").split()
    assert Path(folder).parent == Path.cwd() / "gym-demogrid" and setting == "''"


@pytest.mark.parametrize("stack", ["current", "imitation"])
def test_the_tested_versions_are_within_the_declared_bounds(stack):
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    lines = (config["options"]["install_requires"] + config["options.extras_require"]["all"]).split("\n")
    needs = [need for need in map(Requirement, filter(None, lines)) if need.specifier and not need.marker]
    pins = dict(line.split("==") for line in (ROOT / f"constraints/{stack}.txt").read_text().splitlines()[1:])
    assert [need.name for need in needs if pins[need.name] not in need.specifier] == []
