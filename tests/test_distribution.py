"""Several replicas must train as one process does on the same global batches."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import knreader_tf
import trian_tf
from tests.files import finish, free_port, start, wait_for
from tests.runs import both_readers, flagfile_of, metrics_of, saved_step, small_config, state_of


def train_alone(package, folder):
    """Clipping is tight enough to bite, so it would differ if it came before the reduction."""
    clipping = {"clip_value": 0.001} if package is knreader_tf else {"clip_norm": 0.01}
    config = small_config(
        package,
        folder,
        dropout=0.0,
        output_dropout=0.0,
        max_steps=40,
        eval_every=10,
        checkpoint_seconds=0.0,
        **clipping,
    )
    package.train(config)
    return config


def assert_same_run(config, expected):
    for ours, theirs in zip(metrics_of(config), metrics_of(expected), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)
    state = state_of(config)
    for name, values in state_of(expected).items():
        np.testing.assert_allclose(state[name], values, atol=2e-3, err_msg=name)


@both_readers(first=knreader_tf)
def test_two_logical_devices_match_one(package, tmp_path):
    module, expected = f"{package.__name__}.train", train_alone(package, tmp_path / "alone")
    config = dataclasses.replace(expected, run_dir=tmp_path / "run")
    result = finish(start("tests.two_devices", module, flagfile_of(config)))
    assert "on 2 devices" in result.stderr and result.returncode == 0, result.stderr
    assert_same_run(config, expected)


@both_readers(first=trian_tf)
def test_two_workers_match_one_process_even_if_one_is_killed(package, tmp_path):
    module, expected = f"{package.__name__}.train", train_alone(package, tmp_path / "alone")
    config = dataclasses.replace(expected, run_dir=tmp_path / "run")
    flagfile = flagfile_of(config)

    def start_workers():
        cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
        tasks = (
            {"cluster": cluster, "task": {"type": "worker", "index": index}} for index in (0, 1)
        )
        return [
            start(module, flagfile, environment={"TF_CONFIG": json.dumps(task)}) for task in tasks
        ]

    workers = start_workers()
    try:
        wait_for(lambda: saved_step(config) >= 3, workers[0])
        workers[1].kill()
        survivor = finish(workers[0])
        assert "lost a worker" in survivor.stderr and "Traceback" not in survivor.stderr
        assert 3 <= saved_step(config) < 40
        workers += start_workers()
        chief, other = map(finish, workers[2:])
    finally:
        for worker in workers:
            worker.kill()
    assert chief.returncode == other.returncode == 0, chief.stderr + other.stderr
    assert "on 2 devices; resuming at step" in chief.stderr
    assert_same_run(config, expected)
    # Each evaluation writes one event file, and only the chief's.
    assert len(list(Path(config.run_dir, "tensorboard").iterdir())) == 4
