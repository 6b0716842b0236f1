import shutil
import socket
from pathlib import Path

import pytest

from helpers import python, rows
from ray_nodes import two_nodes


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as started:
        yield started


FRAGILE = """
import os, pathlib, signal, time
from gym_demogrid.baselines.tabular.agents import QDemoInit
FOLDER = pathlib.Path.cwd()
class Fragile(QDemoInit):
    def learn(self, env, steps):
        import ray
        if ray.is_initialized():
            (FOLDER / f"node-{ray.get_runtime_context().get_node_id()}").touch()
            if self.setup.seed == 1 and not (FOLDER / "killed").exists():
                (FOLDER / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            deadline = time.time() + 60
            while len(list(FOLDER.glob("node-*"))) < 2 and time.time() < deadline:
                time.sleep(0.1)
        super().learn(env, steps)
"""


def test_two_nodes_give_the_local_rows_without_our_files_though_a_worker_is_killed(cluster):
    address, settings = cluster
    Path("fragile.py").write_text(FRAGILE)
    Path("maze.txt").write_text("S..#\n.#..\n...G\n")
    Path("mine.toml").write_text(
        'agents = ["frozen", "fragile:Fragile"]\ndemos = "mine.demos"\nmap = "maze.txt"\nseeds = 3\nepisodes = 50\n'
        "[sweep]\ndemo_episodes = [1, 4]"
    )
    script = f"""
import os, gym_demogrid.benchmarks.launch.runner as runner
from gym_demogrid.benchmarks import study
from gym_demogrid import collect_demos
collect_demos("DemoGrid-v0", 4, 0.3, seed=0, map_path="maze.txt").save("mine.demos")
study("mine.toml", out="here", debug=True)
run_on_ray = runner.run_on_ray
def without_our_files(*arguments):
    for name in ("fragile.py", "maze.txt", "mine.demos"):
        os.remove(name)
    return run_on_ray(*arguments)
runner.run_on_ray = without_our_files
print(study("mine.toml", out="there", ray={address!r}).failures)
"""
    assert python(script, **settings).endswith("[]")
    assert Path("killed").exists() and len(list(Path().glob("node-*"))) == 2
    assert len(rows("there/results.csv")) == 12
    assert all(rows(f"here/{name}") == rows(f"there/{name}") for name in ("results.csv", "curves.csv"))


def test_a_recipe_travels_to_nodes_that_cannot_import_it(cluster):
    address, settings = cluster
    shutil.copy(Path(__file__).parents[1] / "own_envs.py", "travels.py")
    Path("travels.py").write_text(Path("travels.py").read_text().replace("own_envs:", "travels:"))
    script = f"""
from travels import *
from gym_demogrid.benchmarks import bench
envs = ["BonusByWrapper-v0", "travels:bonus_grid", lambda: gym.make("BonusBySubclass-v0")]
recipe = {{"wrappers": "travels:Bonus(amount=5)", "success": "truncated", "env_kwargs": {{"max_episode_steps": 1}}}}
runs = bench(envs, Always, 1, ray={address!r}, **recipe).runs
print([(round(run.mean_return, 2), run.success_rate, run.error) for run in runs])
"""
    assert python(script, **settings).endswith(str([(14.99, 1.0, "")] * 3))


def test_r2d3_with_ray_actors_learns_deep_sea_and_outlives_the_loss_of_one(cluster):
    address, settings = cluster
    script = f"""
import os, signal, ray
from gym_demogrid.baselines.r2d3.ray_actors import RayActors
from gym_demogrid.benchmarks import bench
from helpers import TINY_R2D3
step, start, started = RayActors.step, RayActors._start, []
def step_and_kill(self):
    if self.replay.steps > 3000 and len(started) == 2:
        os.kill(ray.get(self.turns[0][1].__ray_call__.remote(lambda actor: os.getpid())), signal.SIGKILL)
        started.append("killed")
    step(self)
RayActors.step, RayActors._start = step_and_kill, lambda self, share: started.append(share) or start(self, share)
own = {{**TINY_R2D3, "ray_actors": 2, "ray_address": {address!r}}}
(run,) = bench("DemoGrid-DeepSea-v0", "r2d3", 1, steps=30_000, env_kwargs={{"size": 20}}, settings={{"r2d3": own}},
               debug=True).runs
print(len(started), run.success_rate, 29_900 < run.env_steps <= 30_000, run.final_25_success > 0)
"""
    assert python(script, **settings).endswith("4 1.0 True True")


def test_an_address_where_nothing_answers_is_refused_at_once(cli):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, and not listening.
        assert "no Ray cluster answers" in cli(f"bench --agent q --ray 127.0.0.1:{ours.getsockname()[1]}", status=2)
    assert "expected HOST:PORT" in cli("bench --agent q --ray local", status=2)
