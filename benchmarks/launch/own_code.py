"""The user's own code behind an agent, a policy or an env, so that a study notices when it has changed."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def source_file(module: Any) -> Path | None:
    name = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(name) if name else None


def is_users(name: str, path: Path) -> bool:
    """As against ours, Python's, or an installed library's."""
    top = name.partition(".")[0]
    return top != "gym_demogrid" and top not in sys.stdlib_module_names and _LIBRARY_FOLDERS.isdisjoint(path.parts)


def code_of(name: str) -> list[Any]:
    """The source of a module, and of each of the user's modules that it imports, directly or not.

    A module of an installed library is known by its own source and the library's version.
    """
    module, top = sys.modules.get(name), name.partition(".")[0]
    path = source_file(module)
    if path is None or not path.is_file() or top == "gym_demogrid" or top in sys.stdlib_module_names:
        return []
    if not is_users(name, path):
        return [path.read_bytes(), str(vars(sys.modules[top]).get("__version__"))]
    sources, waiting, seen = [], [(path, vars(module).get("__package__"))], {path}
    while waiting:
        path, package = waiting.pop()
        sources.append(path.read_bytes())
        for imported in _imported_names(sources[-1], package):
            for found, its_package in _files_along(imported):
                if found not in seen and found.is_file() and is_users(imported, found):
                    seen.add(found)
                    waiting.append((found, its_package))
    return sources


def _imported_names(source: bytes, package: str | None) -> Iterator[str]:
    """Also those inside functions. What `from` imports may be a module, so that is named too."""
    with suppress(SyntaxError, ValueError):  # A compiled extension, or a file that is never really imported.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # A relative import with no package.
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)


def _files_along(name: str) -> Iterator[tuple[Path, str]]:
    """The file and package of "a", "a.b" and so on, as far as they exist. None is imported, which would run it."""
    parts = name.split(".")
    if (top := parts[0]) in ("gym_demogrid", "__main__") or top in sys.stdlib_module_names:
        return
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    for depth in range(1, len(parts) + 1):
        if spec is None:
            return
        folders = list(spec.submodule_search_locations or ())
        if spec.has_location:
            yield Path(str(spec.origin)), ".".join(parts[: depth if folders else depth - 1])
        # By its last name, since a folder without __init__.py would look for its parent among the imported.
        spec = PathFinder.find_spec(parts[depth], folders) if depth < len(parts) else None
