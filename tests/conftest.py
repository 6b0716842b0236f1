import os
import signal

# Before torch and pygame load: tests run side by side, and without a screen.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ.setdefault("HF_HUB_OFFLINE", "1")

import pytest
from hypothesis import HealthCheck, settings

from gym_demogrid.benchmarks.cli import main

# A background job inherits an ignored SIGINT, and so would the processes that the Ctrl-C tests start.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=os.pathsep)


@pytest.fixture
def cli(capsys):
    """Runs `demogrid` with a line of arguments, checks its exit status, and returns what it printed."""

    def run(line, status=0):
        code = main(line.split() if isinstance(line, str) else line)
        printed = "".join(capsys.readouterr())
        assert code == status, printed
        return printed

    return run
