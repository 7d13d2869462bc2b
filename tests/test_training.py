"""Run folders: resuming, refusing, and surviving faults."""

import dataclasses
import errno
import json
import shutil
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import knreader_tf
import trian_tf
from command_line.errors import UserError
from data_utils.records import Question
from reader_core.runs.arrays import load_arrays
from reader_core.runs.folder import RunFolder
from reader_core.text.vocabulary import NO_VECTORS
from reader_core.training.checkpoints import Progress
from reader_core.training.optimizer import Optimizer, learning_rate
from reader_core.training.preparation import Preparation
from reader_core.training.steps import Steps
from tests.files import logged, write_questions
from tests.runs import metrics_of, small_config, state_of
from tests.tiny import random_questions

# Quick to trace, since what is tested here does not depend on the memory.
NO_KNOWLEDGE = dict.fromkeys(("dplus_q", "d_qplus", "dplus_qplus"), False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    config = small_config(
        knreader_tf, folder, embedding_steps=8, test_file=folder / "dev.jsonl", **NO_KNOWLEDGE
    )
    return config, knreader_tf.train(config)


@pytest.fixture
def moved(finished, tmp_path):
    """A copy of the finished run, in another place."""
    shutil.copytree(finished[0].run_dir, tmp_path / "moved")
    return dataclasses.replace(finished[0], run_dir=tmp_path / "moved")


def best_bytes(config):
    return Path(config.run_dir, "best_weights.npz").read_bytes()


def test_a_run_keeps_its_best_checkpoint_and_scores_test_on_it(finished):
    config, result = finished
    metrics = metrics_of(config)
    assert [(line["step"], line["examples"]) for line in metrics] == [(4, 49), (8, 98), (12, 147)]
    best = max(metrics, key=lambda line: line["dev_accuracy"])
    assert (result["best_step"], result["dev_accuracy"]) == (best["step"], best["dev_accuracy"])
    assert result["test_accuracy"] == result["dev_accuracy"]
    questions = list(knreader_tf.read_questions(config.dev_file))
    answers = zip(questions, knreader_tf.load(config.run_dir).predict(questions), strict=True)
    assert np.mean([q.is_answer(p.answer_index) for q, p in answers]) == result["dev_accuracy"]
    events = Path(config.run_dir, "tensorboard").iterdir()
    assert sum(b"dev_accuracy" in path.read_bytes() for path in events) == 3


def test_a_finished_run_is_not_trained_or_scored_again(finished, moved):
    with (
        mock.patch.object(Steps, "count_right") as accuracy,
        mock.patch.object(Steps, "train") as train,
    ):
        assert knreader_tf.train(moved) == finished[1]
    assert not accuracy.called and not train.called


def test_raising_the_limit_continues_and_word_vectors_stay_frozen(moved):
    before = state_of(moved)
    assert knreader_tf.train(dataclasses.replace(moved, max_steps=14))["steps"] == 14
    after = state_of(moved)
    assert [line["step"] for line in metrics_of(moved)] == [4, 8, 12, 14]
    assert np.abs(before["first.word_embedding.0.table"]).max() > 0
    assert after["word_embedding.0.table"].tobytes() == before["word_embedding.0.table"].tobytes()
    assert not np.array_equal(after["bigru.0.kernel"], before["bigru.0.kernel"])


def test_early_stopping_counts_from_the_first_best():
    accuracies = [0.5, 0.7, 0.6, 0.7]
    assert (
        Progress(evaluations=[{"dev_accuracy": a} for a in accuracies]).evaluations_since_best()
        == 2
    )


def test_early_stopping_ends_a_run(moved):
    with (
        mock.patch.object(Steps, "count_right", return_value=0),
        mock.patch.object(Steps, "train", return_value=(1.0, False)),
    ):
        result = knreader_tf.train(dataclasses.replace(moved, max_steps=200, patience=4))
    assert result["steps"] == result["best_step"] + 4 * moved.eval_every


def test_other_settings_are_refused_by_name(moved):
    with pytest.raises(
        UserError, match=r"--seed=2 \(the run has 1\), --hidden_dim=5 \(the run has 4\)"
    ):
        knreader_tf.train(dataclasses.replace(moved, seed=2, hidden_dim=5))


def test_two_runs_cannot_share_a_folder(moved):
    with (
        RunFolder(knreader_tf.READER, moved.run_dir).locked(),
        pytest.raises(UserError, match="another process"),
    ):
        knreader_tf.train(moved)


def test_a_run_that_has_lost_settings_or_keys_is_refused(moved):
    flags, description = Path(moved.run_dir, "flags.cfg"), Path(moved.run_dir, "run.json")
    flags.write_text(flags.read_text().replace("--gamma=0.5\n", ""))
    with pytest.raises(UserError, match=r"flags\.cfg has lost --gamma;"):
        knreader_tf.load(moved.run_dir)
    description.write_text(description.read_text().replace('"tables"', '"other"'))
    with pytest.raises(UserError, match=r'run\.json is damaged: it lacks "tables"'):
        knreader_tf.load(moved.run_dir)


@pytest.mark.parametrize("name", ["notes.txt", "flags.cfg", "facts.npz"])
def test_a_folder_of_other_files_is_left_alone(finished, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"holds {name}"):
        knreader_tf.train(dataclasses.replace(finished[0], run_dir=tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_changed_data_is_refused(moved):
    description = Path(moved.run_dir, "run.json")
    stored = json.loads(description.read_text())
    stored["inputs"]["facts"] = "other contents"
    description.write_text(json.dumps(stored))
    with pytest.raises(UserError, match="contents of --facts have changed"):
        knreader_tf.train(moved)


def test_the_cache_follows_data_facts_vectors_and_settings(tmp_path):
    (tmp_path / "vectors.txt").write_text("cat 1 1 1 1 1 1\n")
    config = small_config(knreader_tf, tmp_path, vectors=tmp_path / "vectors.txt", min_word_count=1)
    reader = knreader_tf.READER

    def prepared(**changes):
        vocabulary, facts, vectors = Preparation(
            reader, dataclasses.replace(config, **changes)
        ).tables(None)
        return set(vocabulary.words), set(facts.nodes), vectors.matrix.sum()

    assert prepared()[2] == 6
    with mock.patch.object(
        reader.featurizer_type(), "build_vocabulary", side_effect=AssertionError("not cached")
    ):
        assert "zork" in prepared(seed=5, run_dir="elsewhere")[0]
    assert "zork" not in prepared(min_word_count=1000)[0]
    (tmp_path / "vectors.txt").write_text("cat 2 2 2 2 2 2\n")
    assert prepared()[2] == 12
    (tmp_path / "facts.tsv").write_text("HasA\tcat\tpaw\n")
    assert prepared()[1] == {"cat", "paw"}
    write_questions(tmp_path / "train.jsonl", [Question("a cat purrs", "XXXXX", ("cat",), 0)])
    assert "purrs" in prepared()[0]


def test_the_cache_follows_the_spacy_pipeline(tmp_path):
    pipeline = tmp_path / "pipeline"
    pipeline.mkdir()
    (pipeline / "config.cfg").touch()
    config = small_config(trian_tf, tmp_path, spacy_pipeline=pipeline)
    reader = trian_tf.READER
    builds = []
    with mock.patch.object(reader.featurizer_type(), "build_vocabulary") as build:
        build.side_effect = lambda *arguments: (arguments[-1], NO_VECTORS)
        for version in ("1", "1", "2"):
            meta = {"lang": "en", "name": "mine", "version": version}
            (pipeline / "meta.json").write_text(json.dumps(meta))
            Preparation(reader, config).tables(None)
            builds.append(build.call_count)
    assert builds == [1, 1, 2]


def test_a_truncated_checkpoint_is_named_and_the_best_weights_survive(moved):
    before = best_bytes(moved)
    state = Path(moved.run_dir, "training_state.npz")
    state.write_bytes(state.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"training_state\.npz is missing, cut short or damaged"):
        knreader_tf.train(moved)
    state.unlink()
    with (
        mock.patch.object(Steps, "count_right", return_value=0),
        mock.patch.object(Steps, "train", return_value=(1.0, False)),
    ):
        knreader_tf.train(moved)
    assert best_bytes(moved) == before


def test_a_full_disk_is_named_and_the_best_weights_survive(moved):
    def fill_up(path, **arrays):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before, names = best_bytes(moved), {path.name for path in Path(moved.run_dir).iterdir()}
    with (
        mock.patch.object(Steps, "count_right", return_value=65),
        mock.patch.object(Steps, "train", return_value=(1.0, False)),
        mock.patch.object(np, "savez", fill_up),
        pytest.raises(UserError, match=r"best_weights\.npz: No space left on device"),
    ):
        knreader_tf.train(dataclasses.replace(moved, max_steps=16))
    assert best_bytes(moved) == before
    assert {path.name for path in Path(moved.run_dir).iterdir()} <= names


def test_a_nan_loss_is_named_and_the_best_weights_survive(moved):
    before = best_bytes(moved)
    with (
        mock.patch(
            "reader_core.training.steps.learning_rate", return_value=tf.constant(float("nan"))
        ),
        pytest.raises(UserError, match="NaN or infinite at step 14"),
    ):
        knreader_tf.train(dataclasses.replace(moved, max_steps=16))
    assert best_bytes(moved) == before
    assert all(np.isfinite(values).all() for values in state_of(moved).values())


def test_a_pickle_in_a_run_folder_is_not_run(moved, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    np.savez(Path(moved.run_dir, "best_weights.npz"), weights=np.array([Touch()]))
    with pytest.raises(UserError, match="damaged"):
        knreader_tf.load(moved.run_dir)
    assert not (tmp_path / "touched").exists()


def test_a_pipeline_inside_a_run_folder_is_not_loaded(trian_run, tmp_path):
    folder = shutil.copytree(trian_run, tmp_path / "run")
    (folder / "pipeline").mkdir()
    with (folder / "flags.cfg").open("a") as flags:
        flags.write(f"--annotator=spacy\n--spacy_pipeline={folder / 'pipeline'}\n")
    with pytest.raises(UserError, match="pipeline inside itself"):
        trian_tf.load(folder)


def test_newer_formats_and_the_other_readers_runs_are_refused(moved):
    with pytest.raises(UserError, match="is a knreader_tf model, not a trian_tf one"):
        trian_tf.load(moved.run_dir)
    Path(moved.run_dir, "run.json").write_text('{"format_version": 3}')
    with pytest.raises(UserError, match="format version 3, but this release reads up to version 2"):
        knreader_tf.load(moved.run_dir)


def test_init_from_carries_weights_across_vocabularies(trian_run, tmp_path):
    config = small_config(
        trian_tf, tmp_path, init_from=trian_run, embedding_dim=16, hidden_dim=16, learning_rate=0.0
    )
    with (
        mock.patch.object(Steps, "count_right", return_value=0),
        mock.patch.object(Steps, "train", return_value=(1.0, False)),
    ):
        trian_tf.train(dataclasses.replace(config, average_decay=0.0))
    parent, child = (trian_tf.load(path).runs[0] for path in (trian_run, config.run_dir))
    before, after = (trian_tf.READER.embeddings(*run[:2], run.model) for run in (parent, child))
    for old, new in zip(before, after, strict=True):
        rows = dict(zip(new.labels, new.table(), strict=True))
        np.testing.assert_array_equal([rows[label] for label in old.labels], old.table())
    assert "mouse" in set(child.vocabulary.words) - set(parent.vocabulary.words)
    kernels = (
        load_arrays(Path(path, "best_weights.npz"))["passage.0.kernel"]
        for path in (trian_run, config.run_dir)
    )
    np.testing.assert_array_equal(*kernels)
    with pytest.raises(UserError, match="--init_from: the weight"):
        trian_tf.train(dataclasses.replace(config, hidden_dim=3, run_dir=tmp_path / "narrow"))


def test_a_few_bad_questions_are_skipped_and_reported_and_many_are_refused(tmp_path, caplog):
    config = small_config(knreader_tf, tmp_path, **NO_KNOWLEDGE)
    questions = random_questions(0, 20)
    questions[1] = dataclasses.replace(questions[1], answer=None)
    write_questions(Path(config.train_file), questions)
    for path in (config.train_file, config.dev_file):
        with Path(path).open("a") as file:
            file.write("{not JSON\n")
    with (
        mock.patch.object(Steps, "count_right", return_value=65),
        mock.patch.object(Steps, "train", return_value=(1.0, False)),
        logged(caplog),
    ):
        assert knreader_tf.train(config)["dev_accuracy"] == 65 / 66
    assert "Skipping 2 bad questions" in caplog.text and "19 training questions" in caplog.text
    assert "train.jsonl:2: the question has no answer" in caplog.text
    write_questions(Path(config.train_file), [questions[0], *[questions[1]] * 5])
    with pytest.raises(UserError, match=r"too many to skip: 5 bad questions .*train\.jsonl:2"):
        knreader_tf.train(dataclasses.replace(config, run_dir=tmp_path / "other"))


@pytest.mark.parametrize(
    ("config", "stock"),
    [
        (knreader_tf.Config(), lambda: keras.optimizers.Adam(0.01, epsilon=1e-8, clipvalue=10)),
        (
            knreader_tf.Config(optimizer="adamw", weight_decay=0.5),
            lambda: keras.optimizers.AdamW(0.01, 0.5, epsilon=1e-8, clipvalue=10),
        ),
        (
            trian_tf.Config(),
            lambda: keras.optimizers.Adamax(0.01, epsilon=1e-8, global_clipnorm=10),
        ),
    ],
)
def test_updates_match_keras_and_repeated_rows_are_merged_before_clipping(config, stock):
    ours, theirs = (
        keras.Variable(np.ones((3, 2), "float32")),
        keras.Variable(np.ones((3, 2), "float32")),
    )
    optimizer, stock = Optimizer(config, {"w": ours}), stock()
    for step, size in enumerate([8.0, -1.0, 0.5]):
        repeated = tf.IndexedSlices(
            tf.fill([4, 2], size), tf.constant([1, 1, 1, 2]), tf.constant([3, 2])
        )
        optimizer.apply({"w": repeated}, tf.constant(step), tf.constant(0.01))
        stock.apply([tf.constant([[0, 0], [3 * size] * 2, [size] * 2], tf.float32)], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-6)


def test_learning_rate_schedules():
    rates = [float(learning_rate(trian_tf.Config(), step, 100)) for step in (999, 1000, 1499, 1500)]
    assert rates == pytest.approx([0.002, 0.001, 0.001, 0.0005])
    shaped = knreader_tf.Config(learning_rate=1.0, warmup_steps=10, decay_steps=10_000)
    rates = [float(learning_rate(shaped, step, 100)) for step in (0, 9, 5000, 20_000)]
    assert rates == pytest.approx([0.1, 1.0, 0.525, 0.05], abs=1e-4)
