import re
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image

from gym_demogrid import Demos
from gym_demogrid.baselines import AGENTS
from gym_demogrid.files import new_file
from gym_demogrid.registration import ENVS
from helpers import python


def test_record_inspect_and_draw(cli):
    cli("record DemoGrid-v0 --episodes 3 --out mine.demos")
    cli("record DemoGrid-v0 --episodes 2 --out mine.demos")
    printed = cli("inspect mine.demos --verify --gif one.gif --episode 4")
    facts = (
        "5 (5 terminated, 0 timed out, 0 cut)",
        "100.0% (5 of 5)",
        "mean 0.91",
        "mean 10,",
        "11 of 36 states",
        "all 5 episodes replay",
    )
    assert [fact for fact in facts if fact not in printed] == []
    assert Image.open("one.gif").n_frames == 11
    assert "already exists" in cli("inspect mine.demos --gif one.gif", status=2)


def test_verify_names_the_step_and_fails(cli):
    cli("record CartPole-v1 --policy helpers:balance --episodes 2 --seed 0 --out mine.demos")
    demos = Demos.load("mine.demos")
    demos[1].actions[7] ^= 1
    demos.save("mine.demos", overwrite=True)
    assert "episode 1, step 8: the observation differs" in cli("inspect mine.demos --verify", status=1)


def test_record_from_a_saved_policy_and_only_successes(cli):
    cli("bench --agent q --seeds 1 --out out --debug")
    cli("record DemoGrid-v0 --policy out/policies/DemoGrid-v0/q-0.policy --episodes 1 --out q.demos")
    assert Demos.load("q.demos")[0].total_reward == pytest.approx(0.91)
    assert "Discrete(16)" in cli(
        "record FrozenLake-v1 --policy out/policies/DemoGrid-v0/q-0.policy --out lake.demos", status=2
    )
    cli("record FrozenLake-v1 --policy random --only-successes --episodes 3 --seed 0 --out lake.demos")
    assert [episode.total_reward for episode in Demos.load("lake.demos")] == [1, 1, 1]


def test_convert_merges_filters_and_splits(cli):
    for name, seed in (("a", 0), ("b", 100)):
        cli(f"record DemoGrid-DeepSea-v0 --error-rate 0.2 --episodes 20 --seed {seed} --out {name}.demos")
    cli("convert a.demos b.demos train.demos --only-successes --split 3/4 test.demos")
    wins = [episode.seed for name in "ab" for episode in Demos.load(f"{name}.demos") if episode.success]
    train, test = Demos.load("train.demos"), Demos.load("test.demos")
    assert sorted(episode.seed for episode in train + test) == wins and len(train) == round(0.75 * len(wins)) > 0


def test_demonstrations_on_a_map_bring_the_map_to_bench(cli):
    Path("map.txt").write_text("S.#\n..G\n")
    cli("record DemoGrid-v0 --map map.txt --episodes 1 --out mine.demos")
    assert "optimum 0.980" in cli("bench --demos mine.demos --agent frozen --seeds 1 --debug")


def test_list(cli):
    printed = cli("list")
    assert all(f"  {name} " in printed for name in [*ENVS, *AGENTS])


def test_speed_reports_ratios_or_a_missing_peer(cli):
    lines = cli("speed env tabular replay recording --quick").splitlines()
    compared = [line for line in lines if line.startswith("  ") and "bytes" not in line]
    assert len(compared) == 10 + bool(find_spec("jax")) and all(
        re.search(r"\d\.\d\dx|is not installed", line) for line in compared
    )


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("./a.demos", "different places"),
        ("link.demos", "different places"),
        ("minari:no-version", "not a Minari id"),
        ("a.demos/inside.demos", "not a writable folder"),
        ("folder", "it is a folder"),
        ("imitation:folder", "already exists"),
        ("b.csv", "end it in .demos"),
        ("b.demos --seed -1", "seed must be"),
    ],
)
def test_a_split_checks_every_target_before_it_writes_any(cli, rest, message):
    cli("record DemoGrid-v0 --episodes 10 --out a.demos")
    Path("link.demos").symlink_to("a.demos"), Path("folder").mkdir()
    assert message in cli(f"convert a.demos a.demos --overwrite --split 0.8 {rest}", status=2)
    assert len(Demos.load("a.demos")) == 10


def test_a_split_in_place_keeps_the_source_if_a_write_fails_and_its_mode_if_not(cli, monkeypatch):
    cli("record DemoGrid-v0 --episodes 10 --out a.demos")
    Path("a.demos").chmod(0o600)
    with monkeypatch.context() as patch:
        patch.setattr(Demos, "to_minari", Mock(side_effect=OSError(28, "No space left on device")))
        assert "No space" in cli("convert a.demos a.demos --overwrite --split 0.8 minari:rest-v0", status=2)
    assert len(Demos.load("a.demos")) == 10
    cli("convert a.demos a.demos --overwrite --split 0.8 b.demos")
    assert [len(Demos.load(f"{name}.demos")) for name in "ab"] == [8, 2]
    assert Path("a.demos").stat().st_mode & 0o777 == 0o600


def test_the_next_convert_clears_a_killed_ones_draft_and_no_live_ones(cli):
    cli("record DemoGrid-v0 --episodes 2 --out a.demos")
    python("import os, gym_demogrid.files as files\nwith files.new_file('killed.demos'): os._exit(0)")
    Path(".mine.partial").touch()
    assert len(list(Path().glob(".*.partial"))) == 2
    with new_file("live.txt", durable=False) as live:
        cli("convert a.demos b.demos")
        live.write(b"whole")
    assert [path.name for path in Path().glob(".*.partial")] == [".mine.partial"]
    assert Path("live.txt").read_text() == "whole"
