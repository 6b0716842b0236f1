"""An env's frames, and files of them."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.dynamics import Dynamics
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.replaying import Replayer, check_observation
from gym_demogrid.data.source import Source
from gym_demogrid.errors import DemoGridError, require
from gym_demogrid.files import FilePath, check_target, new_file
from gym_demogrid.recipes.layers import Env, class_names

MAX_GIF_FRAMES = 1000
LAST_FRAME_MS, SHORTEST_FRAME_MS = 1000, 20


def frame_of(env: Env) -> Any:
    state = vars(env.unwrapped)
    if state.get("last_u") is not None and "PendulumEnv" in class_names(env):
        state["last_u"] = float(state["last_u"])  # Gymnasium 0.29 with NumPy 2 cannot draw a float32 torque.
    try:
        frame = env.render()
    except Exception as error:  # Such as a missing library or display.
        raise DemoGridError(f"{Source.of(env)} cannot be drawn: {type(error).__name__}: {error}") from error
    if frame is None:
        raise DemoGridError(f"{Source.of(env)} renders no frames")
    return frame


def replay_frames(demos: Demos, episode: Episode, env: Env, most: int = MAX_GIF_FRAMES) -> Iterator[np.ndarray]:
    """Frames of the replayed episode, evenly thinned if it is long. `env` must render as rgb_array."""
    demos.source.check_fits(env.observation_space, env.action_space)
    replayer, stride = Replayer(demos, env), len(episode) // most + 1
    if episode.seed is None and not episode.origin and (dynamics := Dynamics.of(env)):
        env.reset()
        for seen in [*episode.observations[:-1:stride], episode.observations[-1]]:
            dynamics.show(env, seen)
            yield frame_of(env)
        return
    observation = replayer.reset(episode)[0]
    steps = replayer.steps(episode)
    for step in range(len(episode) + 1):
        try:
            check_observation(
                env.observation_space, episode, step, next(steps)[0] if step else observation, demos.source.lossy
            )
        except DemoGridError as error:
            raise DemoGridError(f"the episode does not replay at step {step}: {error}") from None
        if step % stride == 0 or step == len(episode):
            yield frame_of(env)


def write_gif(path: FilePath, frames: Iterable[np.ndarray], fps: float, overwrite: bool = False) -> None:
    """It is built in memory, so a long one keeps only every second frame, or fourth, and so on."""
    pictures, stride = list[Image.Image](), 1
    for at, frame in enumerate(frames):
        if at % stride == 0:
            pictures.append(_for_gif(frame))
        if len(pictures) > 2 * MAX_GIF_FRAMES:
            pictures, stride = pictures[::2], 2 * stride
    pictures[-1] = _for_gif(frame)
    durations = [max(SHORTEST_FRAME_MS, round(1000 * stride / fps))] * (len(pictures) - 1) + [LAST_FRAME_MS]
    with new_file(path, overwrite) as file:
        pictures[0].save(file, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0)


def _for_gif(frame: np.ndarray) -> Image.Image:
    return Image.fromarray(frame).quantize(128, Image.Quantize.FASTOCTREE)


def write_mp4(path: FilePath, frames: Iterable[np.ndarray], fps: float, overwrite: bool = False) -> None:
    pictures = (Image.fromarray(frame).convert("RGB") for frame in frames)
    first = next(pictures)
    with new_file(path, overwrite) as file:
        writer = require("imageio_ffmpeg", "video").write_frames(
            str(file.name),
            first.size,
            fps=fps,
            macro_block_size=2,
            ffmpeg_log_level="error",
            output_params=["-f", "mp4"],
        )
        with closing(writer):
            writer.send(None)
            for picture in chain([first], pictures):
                writer.send(picture.resize(first.size).tobytes())


_WRITERS = {".gif": write_gif, ".mp4": write_mp4}


def check_film(path: FilePath, overwrite: bool) -> None:
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise DemoGridError(f"cannot tell what to write to {path}: end the name in .gif or .mp4")
    if suffix == ".mp4":
        require("imageio_ffmpeg", "video")
    check_target(path, overwrite)


def write_film(path: FilePath, frames: Iterable[np.ndarray], fps: float, overwrite: bool = False) -> None:
    _WRITERS[Path(path).suffix.lower()](path, frames, fps, overwrite)
