"""The models that ship with the packages, and the command that makes them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import knreader_tf
import trian_tf
from reader_core.runs.arrays import load_arrays, save_arrays
from reader_core.runs.folder import RunFolder
from reader_core.runs.weights import load_weights
from tests.files import ROOT, json_lines
from tests.runs import both_readers

EXAMPLES = {
    knreader_tf: ROOT / "examples/cloze.jsonl",
    trian_tf: ROOT / "examples/choice.jsonl",
}


@pytest.mark.parametrize("package", EXAMPLES)
def test_the_answers_follow_the_facts(package, command):
    path = ROOT / "examples/opposite" / EXAMPLES[package].name
    labels = [question.answer for question in package.read_questions(path)]
    for facts, expected in (("facts", labels), ("swapped_facts", [1 - label for label in labels])):
        flags = f"--input={path}", f"--facts={path.parent}/{facts}.csv"
        lines = json_lines(command(f"{package.__name__}.predict", *flags))
        assert [line["answer_index"] for line in lines] == expected
        assert all(
            line["answer"].lower() in {f["subject"] for f in line["facts"]} for line in lines
        )


@pytest.mark.parametrize("package", EXAMPLES)
def test_a_bundled_model_is_small_and_free_to_pass_on(package):
    folder = RunFolder(package.READER, package.READER.bundled_model)
    assert sum(path.stat().st_size for path in folder.path.iterdir()) <= 25e6
    assert len(load_arrays(folder.facts_file)["triples"]) == 0
    config = folder.config()
    assert "race" not in (config.train_file + config.init_from).lower()
    assert getattr(config, "annotator", "builtin") == "builtin"
    assert "WordNet" in (folder.path / "NOTICE.txt").read_text()
    assert "## Limits" in (folder.path / "MODEL_CARD.md").read_text()


@both_readers(first=knreader_tf)
def test_explain_and_export_need_no_model(package, tmp_path):
    questions = list(package.read_questions(EXAMPLES[package]))
    explanations = package.load().explain(questions)
    served = package.load(package.export("", tmp_path)).predict(questions)
    for explanation, prediction in zip(explanations, served, strict=True):
        assert prediction.probabilities == pytest.approx(explanation.probabilities, abs=1e-5)
        assert not prediction.facts and not explanation.facts


def test_bundling_rounds_the_weights_and_leaves_the_run_alone(command, tmp_path):
    run = shutil.copytree(ROOT / "tests/stored/trian_tf_1", tmp_path / "run")
    vocabulary, frozen = (
        load_arrays(run / f"{name}.npz") for name in ("vocabulary", "frozen_weights")
    )
    ((name, small),) = frozen.items()
    scales = np.geomspace(0.01, 10, 20_000)[:, None]
    table = (np.random.default_rng(0).normal(size=(20_000, small.shape[1])) * scales).astype("f")
    more = [f"w{number}" for number in range(len(table) - len(small))]
    vocabulary["vocabulary"] = np.append(vocabulary["vocabulary"], more)
    save_arrays(run / "vocabulary.npz", vocabulary)
    save_arrays(run / "frozen_weights.npz", {name: table})
    flags = "--reader=trian_tf", f"--model={run}"
    output = Path(command("reader_core.bundle", *flags, f"--output={tmp_path}/small").strip())

    assert load_arrays(output / "frozen_weights.npz")[name].dtype == np.float16
    errors = np.abs(load_arrays(output / "frozen_weights.npz")[name] - table)
    assert (errors <= table.std(1, keepdims=True) / 16 + 1e-6).all()
    assert (output / "frozen_weights.npz").stat().st_size < table.nbytes / 2.2
    rounded = load_arrays(output / "best_weights.npz")
    for name, values in load_weights(run / "best_weights.npz").items():
        np.testing.assert_allclose(rounded[name], values, rtol=1e-3, atol=1e-6)
    with pytest.raises(SystemExit, match="is not empty"):
        command("reader_core.bundle", *flags, f"--output={run}")
