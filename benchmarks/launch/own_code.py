"""The user's own code behind an agent, a policy or an env, so that a study notices when it has changed."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def code_of(thing: Any) -> list[Any]:
    """The source of its module, and of each of the user's modules that this imports, directly or not.

    A module of an installed library is known by its own source and the library's version.
    """
    name = thing.partition(":")[0] if isinstance(thing, str) else getattr(thing, "__module__", "")
    module = sys.modules.get(name)
    path = Path(getattr(module, "__file__", None) or "")
    if name.startswith("gym_demogrid.") or not path.is_file():
        return []
    if _is_installed(path):
        return [path.read_bytes(), str(getattr(sys.modules.get(name.partition(".")[0]), "__version__", ""))]
    sources, waiting, seen = [], [(path, getattr(module, "__package__", None))], {path}
    while waiting:
        path, package = waiting.pop()
        sources.append(path.read_bytes())
        for imported in _imported_names(sources[-1], package):
            for found, its_package in _files_along(imported):
                if found not in seen and found.is_file() and not _is_installed(found):
                    seen.add(found)
                    waiting.append((found, its_package))
    return sources


def _is_installed(path: Path) -> bool:
    return not _LIBRARY_FOLDERS.isdisjoint(path.parts)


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
