"""What must hold for both models."""

import functools
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src.backend.tensorflow import rnn as keras_rnn

import knreader_tf
import trian_tf
from data_utils.records import Question
from tests.tiny import random_questions, tiny

CASES = {
    "knreader": (knreader_tf, {"token_features": True}),
    "knreader_two_encoders": (
        knreader_tf,
        {"separate_encoders": True, "gru_start": "biased_gates"},
    ),
    "trian": (trian_tf, {}),
    "trian_two_layers": (trian_tf, {"layers": 2}),
}
QUESTIONS = [*random_questions(1, 5), Question("Zork ran", "XXXXX", ("Zork", "Anna"), 0)]
QUESTIONS.append(Question("A cat ran", "A XXXXX", ("the cat", "a big egg"), 0))
QUESTIONS.append(QUESTIONS[0])  # A repeated story is encoded once.


@functools.cache
def built(case):
    package, settings = CASES[case]
    return tiny(package, **settings)


@pytest.fixture(params=CASES)
def reader(request):
    return built(request.param)


def scores_and_gradients(reader, trace=False):
    """Traced, the shapes are left open as they are in training."""
    inputs = reader.inputs(QUESTIONS, tf.constant(3))
    variables = [weight.value for weight in reader.model.trainable_weights]

    def run(inputs):
        with tf.GradientTape() as tape:
            scores = reader.run(inputs, training=True)["scores"]
            scores = tf.where(inputs["choice_mask"] > 0, scores, 0.0)
            loss = tf.reduce_sum(tf.sin(scores))
        return scores, [tf.convert_to_tensor(g) for g in tape.gradient(loss, variables)]

    specs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in reader.model.input.items()}
    return (tf.function(run, input_signature=[specs], autograph=False) if trace else run)(inputs)


def test_fast_recurrence_matches_keras_in_outputs_and_gradients(reader):
    stock = reader.rebuilt(recurrence="keras")
    np.testing.assert_allclose(reader.scores(QUESTIONS), stock.scores(QUESTIONS), atol=1e-4)
    expected_scores, expected = scores_and_gradients(stock)
    scores, gradients = scores_and_gradients(reader, trace=True)
    np.testing.assert_allclose(scores, expected_scores, atol=1e-4)
    for weight, ours, theirs in zip(
        reader.model.trainable_weights, gradients, expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-4, rtol=1e-3, err_msg=weight.path)
        assert np.abs(ours).max() > 0, f"{weight.path} gets no gradient"


@pytest.mark.parametrize("case", ["knreader", "trian"])
def test_bfloat16_gradients_are_close_to_float32s(case):
    _, exact = scores_and_gradients(built(case))
    _, rounded = scores_and_gradients(built(case).rebuilt(precision="bfloat16"), trace=True)
    for ours, theirs in zip(rounded, exact, strict=True):
        assert 0 < np.linalg.norm(ours - theirs) < 0.15 * np.linalg.norm(theirs)


def test_a_batch_equals_its_examples_one_by_one(reader):
    together = reader.scores(QUESTIONS)
    for row, question in zip(together, QUESTIONS, strict=True):
        np.testing.assert_allclose(
            row[: len(question.choices)], reader.scores([question])[0], atol=1e-4
        )


def test_save_and_reload_gives_the_same_scores(reader, tmp_path):
    reader.model.save(tmp_path / "model.keras")
    reloaded = reader._replace(model=keras.saving.load_model(tmp_path / "model.keras"))
    assert isinstance(reloaded.model, keras.src.models.Functional)
    np.testing.assert_array_equal(reloaded.scores(QUESTIONS), reader.scores(QUESTIONS))


@pytest.mark.parametrize(("case", "passes"), [("knreader", 10), ("trian", 6)])
def test_beside_a_gpu_every_recurrence_is_cudnn(case, passes):
    reader = built(case)
    inputs = reader.inputs(QUESTIONS)
    real_devices = tf.config.list_logical_devices

    def devices(kind=None):
        return ["a GPU"] if kind == "GPU" else real_devices(kind)

    with mock.patch.object(tf.config, "list_logical_devices", devices):
        traced = tf.function(lambda inputs: reader.model(inputs, training=True), autograph=False)
        graph = traced.get_concrete_function(inputs).graph.as_graph_def()
    functions = [function.node_def for function in graph.library.function]
    ops = [node.op for nodes in (graph.node, *functions) for node in nodes]
    assert ops.count("CudnnRNNV3") == passes
    assert not {"While", "StatelessWhile"} & set(ops)


@pytest.mark.parametrize("case", ["knreader", "trian"])
def test_keras_layers_get_only_masks_that_cudnn_accepts(case):
    """The questions have empty fact slots and absent choices, which would be empty rows."""
    masks = []

    def record(layer_type):
        call = layer_type.call

        def recording(self, sequences, initial_state=None, mask=None, training=False):
            masks.append(mask)
            return call(self, sequences, initial_state, mask, training)

        return mock.patch.object(layer_type, "call", recording)

    with record(keras.layers.GRU), record(keras.layers.LSTM):
        built(case).rebuilt(recurrence="keras").scores(QUESTIONS)
    assert len(masks) >= 6
    for mask in masks:
        assert keras_rnn._is_sequence_right_padded(mask)
        assert not keras_rnn._has_fully_masked_sequence(mask)
