import os
import tempfile

import hypothesis
import pytest

# Set before any test module is imported, and inherited by the commands that tests start.
_cache = tempfile.TemporaryDirectory(prefix="reader-test-cache-")
os.environ["COMMONSENSE_READERS_CACHE"] = _cache.name
os.environ["NO_PROXY"] = "127.0.0.1"

import knreader_tf  # noqa: E402
import trian_tf  # noqa: E402

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def _train_on_sample(package, factory):
    config = package.read_config(package.PACKAGE.sample_flagfile, run_dir=factory.mktemp("run"))
    package.train(config)
    return config.run_dir


@pytest.fixture(scope="session")
def knreader_run(tmp_path_factory):
    return _train_on_sample(knreader_tf, tmp_path_factory)


@pytest.fixture(scope="session")
def trian_run(tmp_path_factory):
    return _train_on_sample(trian_tf, tmp_path_factory)


@pytest.fixture(scope="session")
def knreader(knreader_run):
    return knreader_tf.load(knreader_run)


@pytest.fixture(scope="session")
def trian(trian_run):
    return trian_tf.load(trian_run)
