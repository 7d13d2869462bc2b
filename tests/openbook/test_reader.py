"""The reader through the core: training, answering, explaining and exporting."""

import dataclasses
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import openbook_tf
from openbook_tf import Question, UserError
from reader_core.inference.serving_format import FACTS_SIGNATURE
from reader_core.runs.arrays import load_arrays
from tests.files import finish, start
from tests.openbook.tiny_backbone import write_backbone
from tests.runs import flagfile_of, metrics_of, state_of
from tests.serving_ops import SAFE_OPS

LONG = "filler filler. " * 300 + "The key is in the pot. " + "filler filler. " * 300
QUESTIONS = [
    Question("", "The bird is ____.", ("red", "blue"), 0, facts=("The bird is red.",)),
    Question(LONG, "Where is the key?", ("the mat", "the pot", "a fish"), 1),
    Question("Zoë sang.", "Who?", ("Zoë", "Sam"), 0),
]


def probabilities(model, questions=QUESTIONS):
    return np.concatenate([each.probabilities for each in model.predict(questions)])


def test_a_run_stores_only_the_adapter_and_its_temperature(run):
    stored = load_arrays(Path(run, "frozen_weights.npz")) | load_arrays(
        Path(run, "best_weights.npz")
    )
    kinds = {name.rpartition(".")[2] for name in stored if "." in name}
    assert kinds == {"adapter_down", "adapter_up", "temperature"}
    assert stored["calibration.0.temperature"] != 1


def test_resuming_is_exact(config, run, tmp_path):
    resumed = dataclasses.replace(config, run_dir=tmp_path / "run")
    openbook_tf.train(dataclasses.replace(resumed, max_steps=3))
    openbook_tf.train(resumed)
    assert metrics_of(resumed) == metrics_of(config)
    np.testing.assert_equal(state_of(resumed), state_of(config))


@pytest.mark.thorough
def test_two_devices_match_one(config, run, tmp_path):
    split = dataclasses.replace(config, run_dir=tmp_path / "run")
    result = finish(start("tests.two_devices", "openbook_tf.train", flagfile_of(split)))
    assert "on 2 devices" in result.stderr and result.returncode == 0, result.stderr
    for name, values in state_of(config).items():
        np.testing.assert_allclose(state_of(split)[name], values, atol=2e-3, err_msg=name)


def test_the_backbone_may_move_but_not_change(run, backbone, model, tmp_path):
    moved = openbook_tf.load(run, backbone=shutil.copytree(backbone, tmp_path / "moved"))
    assert moved.runs[0].config.backbone == str(tmp_path / "moved")
    with pytest.raises(UserError, match="trained on another backbone"):
        openbook_tf.load(run, backbone=write_backbone(tmp_path / "other", seed=1))


def test_a_bad_question_leaves_the_others_alone(model):
    bad = Question("", "Which?", ("猫", "狗"))
    first, refused, *others = model.predict([QUESTIONS[0], bad, *QUESTIONS[1:]], keep_errors=True)
    assert "cannot read" in refused.error
    together = np.concatenate([each.probabilities for each in (first, *others)])
    np.testing.assert_allclose(together, probabilities(model), atol=1e-5)


def test_explain_measures_each_fact_and_marks_what_was_read(model):
    own, long, _ = model.explain(QUESTIONS)
    # Without its own fact, the question is asked with the index's alone.
    without = model.predict([dataclasses.replace(QUESTIONS[0], facts=()), QUESTIONS[2]])[0]
    (fact,) = (fact for fact in own.facts if fact.subject == "The bird is red.")
    effect = own.probabilities[own.answer_index] - without.probabilities[own.answer_index]
    assert fact.effect == pytest.approx(effect, abs=1e-5) and abs(effect) > 1e-4
    assert sum(fact.attention for fact in own.facts) == pytest.approx(1)
    marked = [long.passage.tokens[place] for place in sorted(long.passage.marked)]
    assert "The key is in the pot." in " ".join(marked) and len(marked) < 128
    assert sum(long.passage.weights[place] for place in long.passage.marked) == pytest.approx(1)


def test_predict_follows_keras_fit(run, model):
    tuned = openbook_tf.load(run, precision="float32")
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    tuned.keras_model.compile(keras.optimizers.Adam(0.02), {"scores": loss})
    batches = tuned.dataset(QUESTIONS, shuffle=False)

    def right_probabilities():
        inputs, answers = next(iter(batches))
        return tf.gather(tuned.keras_model(inputs)["probabilities"], answers, batch_dims=1).numpy()

    def predicted(model):
        return sorted(p.probabilities[q.answer] for q, p in model.stream(QUESTIONS))

    before = right_probabilities()
    assert sorted(before) == pytest.approx(predicted(model), abs=1e-5)
    tuned.keras_model.fit(batches, epochs=5, shuffle=False, verbose=0)
    assert right_probabilities().prod() > before.prod()
    assert sorted(right_probabilities()) == pytest.approx(predicted(tuned), abs=1e-5)


def test_an_export_has_safe_ops_and_answers_the_same_in_a_session(run, model, tmp_path):
    folder = openbook_tf.export(run, tmp_path)
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    assert {node.op for node in nodes} - SAFE_OPS == set()
    request = {
        "passage": [question.passage for question in QUESTIONS],
        "question": [question.question for question in QUESTIONS],
        "choices": ["|".join(question.choices) for question in QUESTIONS],
        "facts": ["\n".join(question.facts) for question in QUESTIONS],
    }
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def[
            FACTS_SIGNATURE
        ]
        feeds = {signature.inputs[name].name: values for name, values in request.items()}
        served = session.run(signature.outputs["probabilities"].name, feeds)
    np.testing.assert_allclose(served[served > 0], probabilities(model), atol=1e-5)
