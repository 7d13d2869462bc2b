import os
import runpy
import sys
import tempfile

import filelock
import hypothesis
import pytest

# Set before any test module is imported, and inherited by the commands that tests start.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="reader-test-cache-")
    os.environ["COMMONSENSE_READERS_CACHE"] = _cache.name
os.environ["NO_PROXY"] = "127.0.0.1"

import knreader_tf
import trian_tf
from data_utils.cache import cache_dir
from reader_core.runtime import start_tensorflow

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
# Tests run side by side, and the models are too small to gain from threads.
start_tensorflow(threads=1)


def _train_on_sample(package):
    """Once for all test processes. Tests must not change the run."""
    run_dir = cache_dir() / package.__name__
    with filelock.FileLock(f"{run_dir}.lock"):
        if not (run_dir / "result.json").exists():
            package.train(package.read_config(package.READER.sample_flagfile, run_dir=run_dir))
    return str(run_dir)


@pytest.fixture(scope="session")
def knreader_run():
    return _train_on_sample(knreader_tf)


@pytest.fixture(scope="session")
def trian_run():
    return _train_on_sample(trian_tf)


@pytest.fixture(scope="session")
def knreader(knreader_run):
    return knreader_tf.load(knreader_run)


@pytest.fixture(scope="session")
def trian(trian_run):
    return trian_tf.load(trian_run)


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `python -m MODULE ...` in this process. Returns its output, or raises its exit."""

    def run(module, *arguments):
        monkeypatch.setattr(sys, "argv", [module, *map(str, arguments)])
        monkeypatch.delitem(sys.modules, module, raising=False)
        capsys.readouterr()
        runpy.run_module(module, run_name="__main__")
        return capsys.readouterr().out

    return run


def pytest_terminal_summary(terminalreporter, config):
    """Lists the skipped tests for `.ci/run`, which runs them once the extras are installed."""
    if hasattr(config, "cache"):
        skipped = (f"{report.nodeid}\n" for report in terminalreporter.stats.get("skipped", []))
        (config.cache.mkdir("skipped") / "tests").write_text("".join(dict.fromkeys(skipped)))
