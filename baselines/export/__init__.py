"""Saved policies in formats that run without this package. See docs/policies.md."""

from importlib import import_module
from pathlib import Path
from typing import Any

from gym_demogrid.baselines.export.scaling import Scaling
from gym_demogrid.baselines.saving import open_policy
from gym_demogrid.errors import DemoGridError, require
from gym_demogrid.files import FilePath, check_target, new_file, same_file

_WRITERS = {".onnx": "onnx_file", ".zip": "sb3_zip"}


def export_policy(
    path: FilePath, out: FilePath, agent: Any = None, *, overwrite: bool = False, **settings: Any
) -> list[str]:
    """Write ONNX or an SB3 zip, as the name of `out` says. Returns lines that tell how to call it.

    `agent` and `settings` are as in `load_policy`.
    """
    if (suffix := Path(out).suffix.lower()) not in _WRITERS:
        raise DemoGridError(f"cannot tell what to write to {out}: end the name in .onnx, or in .zip for SB3")
    if same_file(path, out):
        raise DemoGridError(f"{out} is the policy itself")
    check_target(out, overwrite)
    loaded = open_policy(path, agent, **settings)[1]
    require("stable_baselines3", "baselines")
    scaling = Scaling.of(loaded.setup.source)
    content, lines = import_module(f"{__package__}.{_WRITERS[suffix]}").exported(loaded, scaling)
    with new_file(out, overwrite) as file:
        file.write(content)
    return [*lines, *scaling.lines()]
