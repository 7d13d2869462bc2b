import subprocess
import sys

import pytest

from command_line.errors import UserError
from data_utils.cache import CACHE_VARIABLE, atomic_path, cache_dir, cache_key
from data_utils.text_cache import open_text_cache


def test_cache_dir_follows_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "new" / "folder"))
    assert cache_dir() == tmp_path / "new" / "folder"
    assert cache_dir().is_dir()


def test_cache_key_tells_parts_apart():
    cases = [("ab", "c"), ("a", "bc"), ("abc",), (1,), ("1",), (), ("\ud800",)]
    assert len({cache_key(*parts) for parts in cases}) == len(cases)


def test_cache_key_is_the_same_in_another_process():
    code = "from data_utils.cache import cache_key; print(cache_key('fox', 3))"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == cache_key("fox", 3)


def test_atomic_path_appears_only_when_complete(tmp_path):
    target = tmp_path / "new" / "table.tsv.gz"
    with atomic_path(target) as temporary:
        assert temporary.parent == target.parent
        assert temporary.suffixes == target.suffixes
        temporary.write_text("whole")
        assert not target.exists()
    assert target.read_text() == "whole"
    assert list(target.parent.iterdir()) == [target]


def test_atomic_path_keeps_the_old_file_after_a_failure(tmp_path):
    target = tmp_path / "table.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_text_cache_keeps_whole_writes_when_killed(tmp_path):
    code = """
import os, pathlib, sys
from data_utils.text_cache import open_text_cache

def entries():
    yield from ((f"lost{number}", "x" * 1000) for number in range(5000))
    os._exit(9)

with open_text_cache(pathlib.Path(sys.argv[1])) as store:
    store.put([("kept", "007")])
    store.put(entries())
"""
    assert subprocess.call([sys.executable, "-c", code, tmp_path / "cache"]) == 9
    with open_text_cache(tmp_path / "cache") as store:
        assert (store.get("kept"), store.get("lost0")) == ("007", None)


def test_text_cache_takes_two_processes_at_once(tmp_path):
    code = """
import pathlib, sys
from data_utils.text_cache import open_text_cache

with open_text_cache(pathlib.Path(sys.argv[1])) as store:
    for number in range(30):
        with store.reading():
            store.get("shared")
        store.put([("shared", "both"), (f"{sys.argv[2]}{number}", "one")])
"""
    command = [sys.executable, "-c", code, tmp_path / "cache"]
    writers = [subprocess.Popen([*command, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    with open_text_cache(tmp_path / "cache") as store:
        assert {store.get(f"{name}{number}") for name in "ab" for number in range(30)} == {"one"}


def test_a_damaged_text_cache_is_named(tmp_path):
    path = tmp_path / "damaged"
    path.write_text("not a database " * 20)
    with pytest.raises(UserError, match=r"damaged.*safe to delete"), open_text_cache(path):
        pass
