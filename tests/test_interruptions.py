"""Real training processes, killed and restarted. `KILLS=12` in the environment asks for more."""

import dataclasses
import os
import random
import signal
import time
from pathlib import Path

import numpy as np

import knreader_tf
import trian_tf
from tests.files import finish, start, wait_for
from tests.runs import both_readers, flagfile_of, metrics_of, saved_step, small_config, state_of

KILLS = int(os.environ.get("KILLS", "1"))


@both_readers(first=knreader_tf)
def test_a_killed_run_ends_exactly_as_an_unbroken_one(package, tmp_path):
    steps = 40 + 20 * KILLS
    # Every step is saved, so many kills land inside a write.
    config = small_config(package, tmp_path, max_steps=steps, epochs=1000, checkpoint_seconds=0.0)
    unbroken = dataclasses.replace(config, run_dir=tmp_path / "unbroken", checkpoint_seconds=100.0)
    package.train(unbroken)
    draws = random.Random(0)
    cache = {"COMMONSENSE_READERS_CACHE": str(tmp_path / "cache")} if KILLS > 1 else {}

    def train(*more):
        return start(f"{package.__name__}.train", flagfile_of(config), *more, environment=cache)

    for kill in range(KILLS):
        before, process = saved_step(config), train()
        if kill < KILLS // 3:
            time.sleep(draws.uniform(3, 12))  # While it prepares.
        else:
            wait_for(lambda before=before: saved_step(config) > before, process)
            time.sleep(draws.uniform(0, 0.15))
        process.kill()
        assert finish(process).returncode == -signal.SIGKILL

    killed_at = saved_step(config)
    process = train("--checkpoint_seconds=100")
    wait_for(lambda: saved_step(config) > killed_at, process)
    process.send_signal(signal.SIGINT if package is trian_tf else signal.SIGTERM)
    stopped = finish(process)
    assert f"Saved at step {saved_step(config)}." in stopped.stderr
    assert stopped.returncode != 0 and "Traceback" not in stopped.stderr

    package.train(config)
    assert metrics_of(config) == metrics_of(unbroken)
    np.testing.assert_equal(state_of(config), state_of(unbroken))
    assert not list(Path(config.run_dir).glob(".partial-*"))
