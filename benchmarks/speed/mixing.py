"""What +demos costs an algorithm, in the runner."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym

from gym_demogrid.benchmarks.planning.options import Options, Use
from gym_demogrid.benchmarks.planning.plan import make_plan
from gym_demogrid.benchmarks.speed.timing import median_rates, scaled, versus
from gym_demogrid.data.collect import collect_demos


class _InParts(gym.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Dict(dict.fromkeys("abc", env.observation_space))

    def observation(self, observation: Any) -> dict[str, Any]:
        return dict.fromkeys("abc", observation)


def _in_parts(env_id: str) -> Any:
    return _InParts(gym.make(env_id))


_CASES: list[tuple[str, str, Callable[[], Any], int]] = [
    ("DQN", "vectors", partial(gym.make, "CartPole-v1"), 6000),
    ("DQN", "Dicts", partial(_in_parts, "CartPole-v1"), 6000),
    ("DQN", "images", partial(gym.make, "DemoGrid-v0", obs_mode="pixels"), 600),
    ("SAC", "vectors", partial(gym.make, "Pendulum-v1"), 400),
    ("SAC", "Dicts", partial(_in_parts, "Pendulum-v1"), 400),
]


def _training_rate(agent: str, make_env: Callable[[], Any], steps: int) -> Callable[[], float]:
    with make_env() as env:
        demos = collect_demos(env, 10, policy=lambda _: env.action_space.sample(), seed=0)
    given = {"steps": steps, "eval_episodes": 1, "curve_episodes": 0, "settings": {agent: {"buffer_size": 100_000}}}
    (trial,) = make_plan(Options.of(Use.BENCH, envs=make_env, agents=agent, seeds=1, demos=demos, **given)).trials
    return lambda: steps / trial.run(reraise=True).train_seconds


def mixing(scale: float) -> Iterator[str]:
    for algorithm, form, make_env, steps in _CASES:
        agents = f"sb3:{algorithm}+demos", f"sb3:{algorithm}"
        measured = median_rates({name: _training_rate(name, make_env, 20 + scaled(steps, scale)) for name in agents}, 5)
        yield f"{form}: {versus(measured, *agents, 0.9, lambda rate: f'{rate:,.0f} steps/s')}"
