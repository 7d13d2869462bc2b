"""Runs the commands of docs/walkthrough.md, and checks what a wheel holds."""

import json
import random
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

from reader_core.runs.arrays import load_arrays
from tests.files import ROOT, finish, needs_pipeline, start

THINGS = [
    "cup",
    "door",
    "boat",
    "horse",
    "table",
    "garden",
    "river",
    "basket",
    "window",
    "letter",
    "chair",
    "apple",
]


def write_story(folder, things):
    draws = random.Random(folder)
    sentences = (
        f"The {first} was near the {second}."
        for first, second in (draws.sample(things, 2) for _ in range(60))
    )
    Path(folder).mkdir(parents=True)
    Path(folder, "story.txt").write_text(" ".join(sentences))


@needs_pipeline
def test_the_walk_through(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_story("mine/train", THINGS)
    write_story("mine/dev", THINGS)
    write_story("mine/more", [*THINGS[1:], "harbour"])
    Path("mine/facts.csv").write_text(
        "Subject,Relation,Object\ncup,UsedFor,drink\nboat,IsA,vessel\n"
    )

    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text()))
    steps = re.findall(
        r"(?ms)^cat > (\S+) <<'END'\n(.*?)^END$|^python -m ([^\n]+)", script.replace("\\\n", "")
    )
    for path, contents, arguments in steps:
        if path:
            Path(path).write_text(contents)
        else:
            output = command(*shlex.split(arguments))

    first, tuned = (
        set(load_arrays(Path("runs", run, "vocabulary.npz"))["vocabulary"])
        for run in ("first", "tuned")
    )
    assert tuned - first == {"harbour"} and "vessel" in first
    assert "At night she took the" in Path("mine/answer.html").read_text()
    assert [fact["object"] for fact in json.loads(output)["facts"]] == ["see at night"]


def test_a_wheel_holds_the_flagfiles_templates_and_models(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={tmp_path}",
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        wheel.extractall(tmp_path / "installed")
        assert any(name.endswith(".js") for name in wheel.namelist())
        for package in ("knreader_tf", "trian_tf"):
            bundled = {path.name for path in (ROOT / package / "bundled").iterdir()}
            assert {f"{package}/bundled/{name}" for name in bundled} <= set(wheel.namelist())
    process = start(
        "reader_core.sweep",
        "--reader=knreader_tf",
        "--notrain",
        "flags/knreader/ne/no_knowledge.cfg",
        cwd=tmp_path,
        environment={"PYTHONPATH": str(tmp_path / "installed")},
    )
    assert "| NE: no knowledge | 75.50 / 70.30 | not run |" in finish(process).stdout
