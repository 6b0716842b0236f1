"""Gridworlds and tools for learning from demonstrations. Importing this package registers its envs."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

# Inside a checkout this folder shadows the installed package, which alone has the mapped subpackages.
__path__ = extend_path(__path__, __name__)
__version__ = "0.4.0"

from gym_demogrid.errors import DemoGridError
from gym_demogrid.lazy import lazy_names
from gym_demogrid.registration import register_env, register_envs

if TYPE_CHECKING:
    from gym_demogrid.data.collect import collect_demos
    from gym_demogrid.data.demos import Demos
    from gym_demogrid.data.episode import Episode
    from gym_demogrid.demonstrators import make_demonstrator

__all__ = ["DemoGridError", "Demos", "Episode", "collect_demos", "make_demonstrator", "register_env"]

# Loaded on first use: Gymnasium 0.29 imports this package halfway through its own import.
__getattr__ = lazy_names(
    __name__,
    Demos="data.demos",
    Episode="data.episode",
    collect_demos="data.collect",
    make_demonstrator="demonstrators",
)

register_envs()
