"""Recording on one env."""

from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym

from gym_demogrid.compat import is_vector
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import snapshot
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.layers import OutsideSpec
from gym_demogrid.recipes.offers import grid_inside
from gym_demogrid.seeding import fresh_seed
from gym_demogrid.wrappers.record_vector import RecordVectorDemonstrations
from gym_demogrid.wrappers.recording import Recording


class RecordDemonstrations(OutsideSpec):
    """Append every episode to a demonstration file as soon as it ends. Takes a vector env too.

    Args:
        env: Any Gymnasium env.
        path: The file. An existing one must be from the same env with the same settings.
        info_keys: The keys of `info` to store at each step.
        keep: Says whether to store an episode. By default all are stored.
        success: What counts as one, as in "terminated". By default the env says.
    """

    def __new__(cls, env: Any = None, *args: Any, **kwargs: Any) -> Any:
        if is_vector(env):
            return RecordVectorDemonstrations(env, *args, **kwargs)
        return super().__new__(cls)

    def __init__(
        self,
        env: gym.Env[Any, Any],
        path: FilePath,
        info_keys: Iterable[str] = (),
        keep: Callable[[Episode], Any] | None = None,
        success: Any = None,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise DemoGridError(
                f"expected a Gymnasium env, not {type(env).__name__}. With an SB3 VecEnv, wrap each env "
                "inside it; they can all append to one file"
            )
        super().__init__(env)
        self._inner: Any = env.unwrapped
        self._knows_seed = grid_inside(env) is not None  # Of every episode, also one that was given none.
        self._tape = Tape.of(env, None, info_keys, success)
        self._recording = Recording(path, [self._tape], keep)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._tape = self._recording.tapes[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if self._tape.rows:
            self._recording.finish(0)
        self._recording.appender.write()
        inner, knows_seed = self._inner, self._knows_seed
        if seed is None and not knows_seed and inner._np_random is None:
            seed = fresh_seed()  # Never seeded: it was about to draw one at random, and not tell.
        origin = None
        if not knows_seed:
            origin = self._recording.streams[0].next_origin(inner.np_random if seed is None else None)
        given = snapshot(options)
        observation, info = self.env.reset(seed=seed, options=options)
        self._tape.begin(observation, info, inner.episode_seed if knows_seed else seed, given, origin)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        taken = action if type(action) is int else snapshot(action)
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        if not self._tape.rows:
            raise gym.error.ResetNeeded("the recorder has seen no start of this episode: call its reset() first")
        self._tape.add(taken, observation, reward, terminated, truncated, info)
        if terminated or truncated:
            self._recording.finish(0)
            self._recording.appender.write()
        return result

    def close(self) -> None:
        try:
            self._recording.close()
        finally:
            super().close()
