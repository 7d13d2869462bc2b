"""Given the same weights, the product and the PyTorch baselines give the same scores and loss."""

import subprocess
import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import tensorflow as tf  # noqa: E402

import knreader_tf  # noqa: E402
import trian_tf  # noqa: E402
from benchmarks.measure_torch import score_difference  # noqa: E402
from benchmarks.torch_models import TriAN  # noqa: E402
from benchmarks.torch_weights import torch_reader  # noqa: E402
from knreader_tf.model import build_model as build_knreader  # noqa: E402
from reader_core.layers.base import run_model  # noqa: E402
from reader_core.layers.execution import executing  # noqa: E402
from reader_core.runs.weights import assign_all, stored_weights  # noqa: E402
from trian_tf.model import build_model as build_trian  # noqa: E402

WORDS, LABELS = 30, 6
TOLERANCE = 1e-4
SIZES = {"embedding_dim": 6, "hidden_dim": 5, "precision": "float32"}


def padded(generator, lengths, below):
    lengths = np.array(lengths)
    inside = np.arange(lengths.max()) < lengths[..., None]
    return (generator.integers(1, below, inside.shape) * inside).astype(np.int32)


def cloze_batch(generator, fact_counts=(4, 2, 0)):
    story, question = padded(generator, [11, 7, 9], WORDS), padded(generator, [3, 6, 4], WORDS)
    filled = np.arange(4) < np.array(fact_counts)[:, None]
    return {
        "story_ids": story,
        "question_ids": question,
        "story_marks": padded(generator, [11, 7, 9], 8),
        "question_marks": padded(generator, [3, 6, 4], 2),
        "blank_position": np.int32([[0], [5], [2]]),
        "mention_positions": np.int32([[0, 3, 4, 10], [1, 6, 0, 0], [2, 5, 8, 0]]),
        "mention_choices": np.int32([[1, 2, 1, 3], [3, 1, 0, 0], [2, 2, 1, 0]]),
        "choice_mask": np.int32([[1, 1, 1], [1, 0, 1], [1, 1, 0]]),
        "correct": np.int32([[0, 1, 0], [0, 0, 1], [1, 0, 0]]),
        "subject_ids": padded(generator, generator.integers(1, 4, (3, 4)), WORDS),
        "relation_ids": padded(generator, np.ones((3, 4), int), WORDS),
        "object_ids": padded(generator, generator.integers(1, 4, (3, 4)), WORDS),
        "fact_mask": filled.astype(np.int32),
    }


def choice_batch(generator):
    passage, question = [[9], [5]], [[3], [4]]
    per_choice = np.repeat(passage, 3, 1)
    return {
        "passage_ids": padded(generator, passage, WORDS + 2),
        "passage_tags": padded(generator, passage, LABELS),
        "passage_entities": padded(generator, passage, LABELS),
        "question_relations": padded(generator, passage, LABELS),
        "choice_relations": padded(generator, per_choice, LABELS),
        "passage_features": generator.random((2, 1, 9, 3), np.float32),
        "choice_features": generator.random((2, 3, 9, 2), np.float32),
        "question_ids": padded(generator, question, WORDS + 2),
        "question_tags": padded(generator, question, LABELS),
        "choice_ids": padded(generator, [[2, 4, 1], [3, 1, 0]], WORDS + 2),
        "choice_mask": np.int32([[1, 1, 1], [1, 1, 0]]),
        "correct": np.int32([[0, 0, 1], [1, 0, 0]]),
    }


def check_parity(reader, config, model, batch, generator):
    variables = stored_weights(reader, model)
    # Biases and scalars are drawn too: at their initial values a mix-up would not show.
    weights = {
        name: generator.normal(0, 0.4, variable.shape).astype(np.float32)
        for name, variable in variables.items()
    }
    assign_all(variables, weights, "the test")
    inputs = {name: tf.constant(array) for name, array in batch.items()}
    with executing(recurrence=config.recurrence):
        scores = run_model(model, inputs)["scores"]
    batch = {**batch, "scores": scores.numpy()}
    baseline = torch_reader(config, weights)

    assert score_difference(baseline, batch) < TOLERANCE
    assert score_difference(baseline, batch, exact=False) > TOLERANCE, "the batch has no padding"

    units = batch["choice_mask"].sum() if reader.reads_per_choice else len(scores)
    loss = reader.losses(config, inputs, scores).numpy().sum() / units
    found = baseline.loss(baseline.batch_of(batch), exact=True).item()
    assert found == pytest.approx(loss, abs=TOLERANCE)


@pytest.mark.parametrize(
    ("changes", "fact_counts"),
    [
        ({}, (4, 2, 0)),
        ({}, (0, 0, 0)),
        ({"recurrence": "keras"}, (4, 2, 0)),
        ({"memory": "obj_obj", "softmax": "candidates", "gamma": 0.3, "d_q": False}, (4, 2, 1)),
        ({"token_features": True}, (4, 2, 1)),
        ({"dplus_q": False, "d_qplus": False, "dplus_qplus": False}, (4, 2, 1)),
    ],
    ids=["paper", "no_facts", "stock_layers", "variants", "token_features", "no_knowledge"],
)
def test_knowledgeable_reader(changes, fact_counts):
    generator = np.random.default_rng(0)
    config = knreader_tf.Config(**SIZES, **changes)
    batch = cloze_batch(generator, fact_counts)
    check_parity(knreader_tf.READER, config, build_knreader(config, WORDS), batch, generator)


@pytest.mark.parametrize("recurrence", ["fast", "keras"])
def test_trian(recurrence):
    generator = np.random.default_rng(0)
    config = trian_tf.Config(**SIZES, recurrence=recurrence)
    labels = dict.fromkeys(("pos_embedding", "ner_embedding", "relation_embedding"), LABELS)
    model = build_trian(config, {"word_embedding": WORDS, **labels})
    check_parity(trian_tf.READER, config, model, choice_batch(generator), generator)


def test_the_baselines_do_not_read_padding_that_only_the_product_needs():
    batch = choice_batch(np.random.default_rng(0))
    wider = {
        name: np.insert(array, [array.shape[2]] * 3, 0, axis=2) if array.ndim > 2 else array
        for name, array in batch.items()
    }
    torch.testing.assert_close(TriAN.batch_of(wider), TriAN.batch_of(batch))


def test_the_baselines_run_without_tensorflow():
    code = "import sys, benchmarks.measure_torch; print('tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
