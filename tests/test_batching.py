import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import knreader_tf
import trian_tf
from reader_core.layers._recurrence.packing import Sequences, pack
from reader_core.layers.indexing import round_size
from reader_core.layers.ops import masked_softmax
from reader_core.text.chunks import cut_batches
from reader_core.training.batching import BatchPlan
from reader_core.training.examples import Examples, encode_examples
from tests.tiny import random_questions, tiny


@given(st.lists(st.tuples(st.integers(1, 500), st.integers(1, 6)), max_size=60), st.integers(1, 16))
def test_batches_cover_everything_within_their_budgets(examples, batch_size):
    lengths, units = [length for length, _ in examples], [unit for _, unit in examples]
    cuts = cut_batches(lengths, units, batch_size, 100)
    assert cuts[0] == 0 and cuts[-1] == len(examples) and cuts == sorted(set(cuts))
    for start, end in itertools.pairwise(cuts):
        if end - start > 1:
            assert sum(units[start:end]) <= batch_size
            assert (end - start) * max(lengths[start:end]) * max(
                units[start:end]
            ) <= batch_size * 100


def sampled(plan, count, seed=1, jitter=0.0, first_step=0):
    return [batch.numpy().tolist() for batch in plan.sampled(seed, jitter, first_step).take(count)]


def test_batches_are_sorted_by_length_sampled_at_random_and_resumable():
    lengths = np.random.default_rng(0).permutation(640) + 1
    plan = BatchPlan(lengths, np.ones(640, int), 64)
    batches = sampled(plan, 20)
    by_length = np.argsort(lengths).reshape(10, 64).tolist()
    assert sorted(batches[:10]) == sorted(batches[10:]) == sorted(by_length)
    assert by_length != batches[:10] != batches[10:]
    assert sampled(plan, 7, first_step=13) == batches[13:]
    assert sampled(plan, 10, seed=2) != batches[:10]
    mixed = sampled(plan, 10, jitter=0.2)
    assert sorted(itertools.chain(*mixed)) == list(range(640)) and sorted(mixed) != sorted(
        by_length
    )


def test_one_very_long_passage_gets_a_small_batch():
    plan = BatchPlan(np.array([20_000] + [400] * 100), np.ones(101, int), 64)
    assert [batch.numpy().tolist() for batch in plan.in_order()][-1] == [0]


@pytest.mark.parametrize("package", [knreader_tf, trian_tf])
def test_stored_examples_come_back_as_the_featurizer_gave_them(package):
    reader = tiny(package)
    questions = sorted(random_questions(4, 12), key=lambda q: (-len(q.passage), q.passage))
    examples = Examples(reader.featurizer, encode_examples(reader.featurizer, questions)[0])
    batch = examples.batch(tf.constant([7, 2, 11]))
    chosen = [questions[index] for index in (7, 2, 11)]
    for name, expected in reader.encode(chosen).features.items():
        np.testing.assert_array_equal(batch[name], expected, name)
    assert batch["correct"].numpy().argmax(1).tolist() == [question.answer for question in chosen]


@settings(max_examples=40)
@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=7), st.booleans(), st.integers(1, 4), st.data()
)
def test_each_wanted_output_has_read_its_own_position(lengths, reverse, block_steps, data):
    steps = [data.draw(st.integers(0, length - 1)) for length in lengths]
    rows = tf.reshape(tf.range(9 * len(lengths)), [-1, 9])
    sequences = Sequences(
        rows, tf.constant(lengths), reverse, tf.range(len(lengths)), tf.constant(steps)
    )
    packing = pack(sequences, block_steps, few_shapes=data.draw(st.booleans()))
    positions = [n - 1 - step if reverse else step for n, step in zip(lengths, steps, strict=True)]
    read = tf.gather(packing.table_rows, packing.reads).numpy().tolist()
    assert read == [row * 9 + position for row, position in enumerate(positions)]


@given(st.integers(0, 2**30))
def test_a_round_size_is_enough_and_wastes_little(size):
    rounded = int(round_size(tf.constant(size)))
    assert max(size, 1) <= rounded <= max(size + 3, size * 1.125)
    assert round_size(tf.constant([rounded])).numpy().tolist() == [rounded]


@given(st.lists(st.tuples(st.floats(-1e4, 1e4, width=32), st.booleans()), min_size=1, max_size=8))
def test_masked_softmax_ignores_what_is_masked(pairs):
    scores, mask = (np.array(column) for column in zip(*pairs, strict=True))
    weights = masked_softmax(tf.constant(scores, tf.float32), mask).numpy()
    assert (weights[~mask] == 0).all()
    assert weights.sum() == pytest.approx(float(mask.any()), abs=1e-5)
