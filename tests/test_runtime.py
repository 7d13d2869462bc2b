import stat

import pytest

from reader_core.runtime import describe_device, nvidia_gpus


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: Card (UUID: a)'\necho 'GPU 1: Card (UUID: b)'\n")
    tool.chmod(stat.S_IRWXU)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_only_visible_gpus_count(two_gpus, monkeypatch):
    assert nvidia_gpus() == ["0", "1"]
    for visible, expected in (("1", ["1"]), ("", []), ("-1", [])):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert nvidia_gpus() == expected


def test_a_gpu_that_tensorflow_cannot_use_is_named_with_the_remedy(two_gpus, monkeypatch):
    monkeypatch.setattr("tensorflow.config.list_logical_devices", lambda kind: [])
    assert "[gpu]" in describe_device()
