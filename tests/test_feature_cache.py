"""The cache of prepared data follows the code and the settings that made an entry."""

import dataclasses
import importlib
import os
import sys
import time

import numpy as np
import pytest

import reader_core
from reader_core.runs import cache


@dataclasses.dataclass(frozen=True)
class Config:
    size: int = 1
    other: int = 1
    unread: int = 1

    def doubled(self):
        return 2 * self.size


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Prepares in what looks like a new process, with a featurizer that imports a helper."""
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/featurizer.py").write_text("from . import helper\nclass Featurizer: ...\n")
    (tmp_path / "mine/helper.py").write_text("def value(config): return config.doubled()\n")
    (tmp_path / "mine/model.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(**settings):
        monkeypatch.setattr(reader_core, "IMPORT_TIME", time.time() + 1)
        cache._code_digest.cache_clear()
        cache._origin.cache_clear()
        module, made = importlib.import_module("mine.featurizer"), []

        def make(config):
            made.append(True)
            return {"value": np.array(module.helper.value(config))}

        make.__module__ = module.__name__
        found = cache.cached("test", make, [], str(tmp_path), Config(**settings))
        for name in ("mine", "mine.featurizer", "mine.helper"):
            del sys.modules[name]
        return int(found["value"]), bool(made)

    return run


def test_only_settings_that_are_read_make_a_new_entry(prepare):
    assert prepare() == (2, True)
    assert prepare(unread=5, other=5) == (2, False)
    assert prepare(size=3) == (6, True)
    assert prepare() == (2, False)


def test_an_edit_to_imported_code_makes_a_new_entry_that_follows_its_new_flag(prepare, tmp_path):
    prepare()
    (tmp_path / "mine/model.py").write_text("edited = True\n")
    assert prepare() == (2, False)
    helper = "def value(config): return config.other if config.size > 1 else 7\n"
    (tmp_path / "mine/helper.py").write_text(helper)
    assert prepare() == (7, True)
    assert prepare(size=2, other=3) == (3, True)
    assert prepare(size=2, other=4) == (4, True)


def test_code_edited_since_the_process_began_is_not_trusted(prepare, tmp_path):
    later = time.time() + 100
    os.utime(tmp_path / "mine/helper.py", (later, later))
    assert prepare() == prepare() == (2, True)
