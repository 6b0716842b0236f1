"""One episode of each agent, and a demonstration, as small animations."""

import base64
import io
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from loky import ProcessPoolExecutor
from PIL import Image

from gym_demogrid.benchmarks.analysis.summary import Summary
from gym_demogrid.benchmarks.films import LAST_FRAME_MS, frame_of, replay_frames
from gym_demogrid.benchmarks.trial.problem import Problem
from gym_demogrid.benchmarks.trial.run import Shown
from gym_demogrid.data.deferred import pickled_by_path
from gym_demogrid.data.trees import pick
from gym_demogrid.interrupts import hangups_blocked
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.scoring import Scorekeeper
from gym_demogrid.recipes.statistics import freeze

MOST_CLIPS, MOST_BYTES = 36, 1_000_000
MOST_FRAMES, LONGEST_SIDE, LONGEST_MS = 50, 240, 10_000
PATIENCE_SECONDS = 30
_WORKER_ENV = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
_sent: list[Any] = []


class Clip(NamedTuple):
    label: str
    episode_return: float
    steps: int
    webp: str  # In base 64.


def _clip(label: str, total: float, steps: int, frames: Iterable[np.ndarray], env: Env) -> Clip:
    pictures, content = [], io.BytesIO()
    for frame in frames:
        pictures.append(picture := Image.fromarray(frame))
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    each = min(1000 * steps / (env.metadata.get("render_fps") or 10), LONGEST_MS) / len(pictures)
    durations = [max(round(each), 40)] * (len(pictures) - 1) + [LAST_FRAME_MS]
    pictures[0].save(
        content, "WEBP", save_all=True, append_images=pictures[1:], duration=durations, quality=60, method=1
    )
    return Clip(label, total, steps, base64.b64encode(content.getvalue()).decode())


def _played_again(shown: Shown, env: Scorekeeper) -> Iterator[np.ndarray]:
    env.reset(seed=shown.seed, options=shown.options)
    stride = shown.steps // MOST_FRAMES + 1
    for step in range(shown.steps):
        if step % stride == 0:
            yield frame_of(env)
        env.step(pick(shown.actions, step))
    yield frame_of(env)


def _draw(problem: Problem, seed: int, episodes: dict[str, Shown]) -> list[Clip]:
    """What does not replay as it was played is left out."""
    clips = []
    with suppress(Exception), problem.recipe.make(render_mode="rgb_array") as env:
        if fitted := problem.demos_for(seed):
            at = int(np.argsort(fitted.returns)[len(fitted.returns) // 2])
            frames = replay_frames(
                fitted.demos, fitted.demos[at], freeze(env, fitted.demos.source.statistics), MOST_FRAMES
            )
            clips.append(_clip("A demonstration", fitted.returns[at], len(fitted.demos[at]), frames, env))
    with suppress(Exception), problem.recipe.for_evaluation.make(render_mode="rgb_array") as env:
        scored = Scorekeeper(env, problem.recipe.success)
        for label, shown in episodes.items():
            clip = _clip(label, shown.episode_return, shown.steps, _played_again(shown, scored), env)
            if math.isclose(scored.score().episode_return, shown.episode_return, rel_tol=1e-4, abs_tol=1e-6):
                clips.append(clip)
    return clips


def _start(*arguments: Any) -> None:
    _sent[:] = arguments
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _draw_what_was_sent() -> list[Clip]:
    return _draw(*_sent)


def _drawn_apart(*arguments: Any) -> list[Clip]:
    """A simulator that finds no display may crash or hang, which must not cost the report."""
    with hangups_blocked(), pickled_by_path():
        pool = ProcessPoolExecutor(1, initializer=_start, initargs=arguments, env=_WORKER_ENV)
        future = pool.submit(_draw_what_was_sent)
    try:
        return future.result(PATIENCE_SECONDS)
    except Exception:
        return []
    finally:
        pool.shutdown(kill_workers=True)


def clips_of(summaries: list[Summary]) -> list[list[Clip]]:
    """For each summary, while the report stays small."""
    found, room, space = list[list[Clip]](), MOST_CLIPS, MOST_BYTES
    for summary in summaries:
        problem, clips = summary.problem, []
        firsts = {label: runs[0] for label, runs in summary.finished.items()}
        episodes = {label: run.shown for label, run in list(firsts.items())[: max(room - 1, 0)] if run.shown}
        if episodes and space > 0:
            draw = _draw if problem.evaluation.usual_script else _drawn_apart  # Our own worlds are safe to draw here.
            clips, room = draw(problem, next(iter(firsts.values())).seed, episodes), room - len(episodes) - 1
        found.append([clip for clip in clips if (space := space - len(clip.webp)) > 0])
    return found
