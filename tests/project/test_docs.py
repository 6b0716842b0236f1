import re
import runpy
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import layouts
from gym_demogrid import Demos, collect_demos
from gym_demogrid.baselines import Setup, find_agent, save_policy
from gym_demogrid.baselines.nets.words import bags_of
from gym_demogrid.benchmarks import Results, api
from gym_demogrid.benchmarks.cli import make_parser
from gym_demogrid.benchmarks.cli.arguments import recipe_of
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from helpers import python, random_demos

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name)
def test_a_pages_code_runs_in_a_fresh_interpreter(page):
    assert python("\n".join([*python_blocks(page), "print('done')"])).endswith("done")


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)).replace("\\\n", "")
    lines = (shlex.split(line, comments=True) for line in blocks.splitlines())
    return [words[1:] for words in lines if words[:1] == ["demogrid"]]


def make_the_readers_files():
    Path("my_module.py").write_text("from helpers import balance, balance as act, DownThenRight as MyAgent")
    Path("my-study.toml").write_text("agents = 'q'")
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy("examples/my_map.txt", ".")
    for name in ("a.demos", "b.demos"):
        collect_demos("DemoGrid-v0", 3, seed=0).save(name)
    random_demos("CartPole-v1", 2).save("poles.demos")
    Path(layouts.stable_baselines(random_demos("CartPole-v1", 2))).rename("logged.npz")
    random_demos("minigrid:MiniGrid-Empty-Random-5x5-v0", 1).save("walls.demos")
    Path("out/policies/DemoGrid-v0").mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/version-1-q.policy", "out/policies/DemoGrid-v0/dqn-0.policy")
    save_policy("dqn-0.policy", find_agent("q")(Setup(Demos.load("poles.demos").source)), "q")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_a_pages_commands_work(page, cli, monkeypatch):
    """What trains is checked up to its first run, and a script plays in place of the keyboard."""
    make_the_readers_files()
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(api, "carry_out", lambda plan, **_: Results([], plan))
    for words in commands(page):
        options = make_parser().parse_args(words)
        if words[0] == "speed" or words[:2] in (["study", "outside"], ["study", "corrections"]):
            continue  # These need a quiet machine, or envs that are optional installs.
        if HAS_NATIVE_VECTOR and words[0] == "convert" and any(word.startswith("imitation:") for word in words):
            continue  # Its saved format needs the other stack.
        if words[0] == "play":
            Path(options.out).unlink(missing_ok=True)
            random_demos(recipe_of(options, options.env).make(), 2).save(options.out)
        else:
            cli(words + ["--episodes", "2"] * (words[0] == "record"))


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_rule_for_text_is_the_networks():
    found = {}
    exec(python_blocks(ROOT / "docs/policies.md")[-1], found)
    assert (found["bag_of_words"]("Öffne die Tür, then go") == bags_of("Öffne die Tür, then go")).all()


def test_the_table_of_public_tasks_is_that_of_the_committed_rows(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")
    outside = runpy.run_path(str(ROOT / "docs/outside_table.py"))["outside"]
    lines = outside(ROOT / "docs/results/outside.csv")[0].splitlines()
    assert len(lines) == 14 and "\n".join(lines) in (ROOT / "docs/outside.md").read_text(encoding="utf-8")
    assert "\n".join(lines[:12]) in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_tables_of_results_are_those_of_the_committed_rows():
    script = runpy.run_path(str(ROOT / "docs/result_tables.py"))
    for page, tables in script["TABLES"].items():
        for make in tables:
            assert f"\n{make()}\n\n" in (ROOT / page).read_text(encoding="utf-8") + "\n"
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    for name, ranged in (("off-the-shelf", True), ("corrections", False)):
        returns = defaultdict(list)
        for run in script["rows"](name):
            returns[run["env"], run["agent"], run["condition"], run["budget"]].append(float(run["mean_return"]))
        for group, values in returns.items():
            shown = (
                "| {0:z.{3}f} ({1:z.{3}f} to {2:z.{3}f}) |" if ranged and np.ptp(values) > 0.05 else "| {0:z.{3}f} |"
            )
            assert any(shown.format(np.mean(values), min(values), max(values), n) in page for n in range(3)), group
