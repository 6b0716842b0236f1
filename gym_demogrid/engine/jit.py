"""How functions get compiled and cached."""

import hashlib
import inspect
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.extending import register_jitable

config: Any = numba.config


def rule[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that compiled code may call. It is compiled into each kernel that uses it."""
    return register_jitable(forceinline=True)(function)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `rule`, but not inlined: for long or rarely run code, where inlining only slows compilation."""
    return register_jitable(function)


@cache
def _engine_source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def kernel[Function: Callable[..., Any]](
    function: Function, *also_uses: Callable[..., Any], allocates: bool = False, **options: Any
) -> Function:
    """Compile `function` on its first call, and cache the result on disk.

    Numba notices a change to the function's own file only. A digest in the cache's file name covers the
    engine too, and the files of `also_uses`, so that an edit or an upgrade never runs stale code.
    """
    # Without Numba's runtime nothing can be allocated, and passing an array costs no atomic reference count.
    options["_nrt"] = allocates
    sources = [Path(inspect.getfile(used)) for used in also_uses]
    if not all(source.is_file() for source in sources):  # From a notebook or a shell: no file to watch.
        return numba.njit(**options)(function)
    digest = hashlib.sha256(_engine_source() + b"".join(source.read_bytes() for source in sources))
    function.__qualname__ += f"_{digest.hexdigest()[:12]}"
    folder = _cache_folder()
    if folder is None:
        return numba.njit(**options)(function)
    usual, config.CACHE_DIR = config.CACHE_DIR, folder  # Numba reads it now, and the user's kernels keep theirs.
    try:
        return numba.njit(cache=True, **options)(function)
    finally:
        config.CACHE_DIR = usual


@cache
def _cache_folder() -> str | None:
    """Never beside the source, Numba's default: pip would leave that folder behind, and it would still import."""
    folder = config.CACHE_DIR or platformdirs.user_cache_dir("gym-demogrid", appauthor=False)
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return kernel(function, allocates=True)


def specialize(function: Any, *arguments: Any) -> Callable[..., Any]:
    """The compiled code for arguments typed like these, which skips Numba's type check on each call."""
    return function.compile(tuple(map(numba.typeof, arguments)))
