"""Makes the edits of docs/extending.md, and runs them."""

import dataclasses
import importlib
import json
import re
import sys
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest

import knreader_tf
import trian_tf
from reader_core.api.functions import Interface
from reader_core.api.model import Model
from reader_core.runs.arrays import load_arrays
from reader_core.runs.opening import Trained
from tests.files import ROOT, json_lines, write_questions
from tests.runs import metrics_of, small_config, state_of
from tests.tiny import random_questions, tiny

PAGE = (ROOT / "docs/extending.md").read_text()
INTERACTION, KNREADER_ENCODER, TRIAN_ENCODER = re.findall(r"(?s)```diff\n(.*?)```", PAGE)
NEW_READER, NEW_COMMAND, WITH_KERAS = re.findall(r"(?s)```python\n(.*?)```", PAGE)


def edited(package, diff):
    """Puts an edited `model.py` in place for a while."""
    before, after = (
        "".join(line[1:] for line in diff.splitlines(True) if line[0] != other) for other in "+-"
    )
    module = importlib.import_module(f"{package.__name__}.model")
    source, names = Path(module.__file__).read_text(), {}
    assert source.count(before) == 1
    exec(source.replace(before, after), names)
    return mock.patch.object(module, "build_model", names["build_model"])


def test_a_further_interaction_gets_a_weight_and_a_row_of_evidence():
    with edited(knreader_tf, INTERACTION):
        reader = tiny(knreader_tf)
    assert reader.model.get_layer("interactions").w.shape == (5,)
    (explanation,) = Model(reader.reader, [Trained(*reader[1:])]).explain(random_questions(0, 1))
    matrix = explanation.matrices[-1]
    assert len(matrix.rows) == len(matrix.values) == 6


@pytest.mark.parametrize(
    ("package", "diff"),
    [(knreader_tf, KNREADER_ENCODER), (trian_tf, TRIAN_ENCODER)],
    ids=["kn", "trian"],
)
def test_a_stock_encoder_trains_resumes_exactly_and_exports(package, diff, tmp_path):
    whole = small_config(package, tmp_path, max_steps=8, optimizer="adamw")
    broken = dataclasses.replace(whole, run_dir=tmp_path / "broken")
    questions = list(package.read_questions(whole.dev_file))
    with edited(package, diff):
        result = package.train(whole)
        package.train(dataclasses.replace(broken, max_steps=4))
        package.train(broken)
        model = package.load(whole.run_dir)
        served = package.load(package.export(whole.run_dir, tmp_path / "export"))
    state, resumed = state_of(whole), state_of(broken)
    assert metrics_of(broken) == metrics_of(whole) and state.keys() == resumed.keys()
    assert all(np.array_equal(state[name], resumed[name]) for name in state)
    means = [w.numpy() for w in model.keras_model.weights if w.name == "moving_mean"]
    assert means and all(np.abs(mean).max() > 0 for mean in means)
    assert model.evaluate(questions)["accuracy"] == result["dev_accuracy"]
    for ours, theirs in zip(served.predict(questions), model.predict(questions), strict=True):
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-4)


@pytest.fixture
def overlap(tmp_path, monkeypatch):
    (tmp_path / "overlap").mkdir()
    (tmp_path / "overlap/reader.py").write_text(NEW_READER)
    for name in ("train", "predict", "explain"):
        (tmp_path / f"overlap/{name}.py").write_text(NEW_COMMAND.replace(".train(", f".{name}("))
    questions = [
        knreader_tf.Question(f"the cat{n} sat", "who?", (f"cat{n}", "dog")[:: 1 - n % 2 * 2], n % 2)
        for n in range(8)
    ]
    write_questions(tmp_path / "questions.jsonl", questions)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield ["--train_file=questions.jsonl", "--dev_file=questions.jsonl", "--learning_rate=0.2"]
    for name in [name for name in sys.modules if name.startswith("overlap")]:
        del sys.modules[name]


def test_a_new_reader_has_every_command(overlap, command):
    assert json.loads(command("overlap.train", *overlap, "--run_dir=run"))["dev_accuracy"] == 1
    asking = "--model=run", "--input=questions.jsonl"
    assert json_lines(command("overlap.predict", *asking))[1]["answer"] == "cat1"
    assert (
        "who?" in Path(command("overlap.explain", *asking, "--output=a.html").strip()).read_text()
    )
    interface = Interface(importlib.import_module("overlap.reader").READER)
    served = interface.load(interface.export("run", "export"))
    assert served.evaluate(knreader_tf.read_questions("questions.jsonl"))["accuracy"] == 1
    with pytest.raises(knreader_tf.UserError, match="overlap takes no facts"):
        interface.load("run", facts=ROOT / "examples/facts.csv")


def test_a_regulariser_counts_in_the_loss(overlap, command):
    source = NEW_READER.replace(
        "Dense(1)", "Dense(1, kernel_regularizer=keras.regularizers.L2(99))"
    )
    Path("overlap/reader.py").write_text(source)
    command("overlap.train", *overlap, "--run_dir=run", "--epochs=200")
    assert np.abs(load_arrays(Path("run/best_weights.npz"))["dense.0.kernel"]).max() < 0.02


def test_keras_fits_a_loaded_model_and_every_command_takes_the_result(
    tmp_path, monkeypatch, command
):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    names = {}
    exec(WITH_KERAS, names)
    flags = "--model=runs/fitted", "--compare=bundled", "--input=examples/choice.jsonl"
    printed = json.loads(command("trian_tf.evaluate", *flags))
    assert printed.pop("comparison")["difference"] > 0
    assert printed == names["model"].evaluate(names["questions"])


@pytest.mark.parametrize("package", [knreader_tf, trian_tf])
def test_a_model_of_the_default_config_runs_in_training(package):
    reader = tiny(package)
    model = reader.reader.build_model(package.Config(), reader.vocabulary)
    assert np.isfinite(model(reader.inputs(random_questions(0, 2)), training=True)["scores"]).all()


def test_importing_a_command_leaves_the_function_of_its_name():
    for name in ("train", "export"):
        importlib.import_module(f"knreader_tf.{name}")
        assert callable(getattr(knreader_tf, name))
