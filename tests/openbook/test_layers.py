"""The model against Transformers, and its speed tricks against the plain computation."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

from openbook_tf.backbone import find_backbone
from openbook_tf.calibration import best_temperature
from openbook_tf.config import Config
from openbook_tf.layers import decoder, encoder
from openbook_tf.model import build_model
from openbook_tf.pretrained import load_backbone
from openbook_tf.segments import END_ID, FIRST_CHOICE, PASSAGE, SHARED
from reader_core.layers.execution import executing
from reader_core.runtime import resolve_precision


def example(passage, question, choices):
    """Inputs for one question, from lists of token ids."""
    start = len(passage) + len(question)
    return {
        "token_ids": [*passage, *question, *(token for choice in choices for token in choice)],
        "positions": [*range(start), *(start + n for c in choices for n in range(len(c)))],
        "segments": [PASSAGE] * len(passage)
        + [SHARED] * len(question)
        + [FIRST_CHOICE + number for number, choice in enumerate(choices) for _ in choice],
        "target_ids": [token for choice in choices for token in (*choice, END_ID)],
        "target_choices": [n for n, choice in enumerate(choices, 1) for _ in (*choice, END_ID)],
        "choice_mask": [1] * len(choices),
    }


def batch(*examples):
    return {
        name: tf.ragged.constant([each[name] for each in examples]).to_tensor()
        for name in examples[0]
    }


def built(config, merge=False):
    """With adapters that do something."""
    backbone = find_backbone(config.backbone)
    model, draws = build_model(config, backbone.architecture), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(draws.normal(0, 0.1 if config.adapter_rank < 4 else 0.02, weight.shape))
    load_backbone(model, backbone, merge)
    return model


STORY = list(range(10, 50))
EXAMPLES = [
    example(STORY, [5, 6], [[7], [8, 9, 10]]),
    example([], [5, 9, 9], [[7, 7], [8], [11, 12]]),
    example(STORY[::-1], [5, 6], [[7], [8, 9, 10]]),
    example(STORY, [20, 21, 22], [[9, 8], [30]]),
]


def scores_of(model, *examples, **options):
    scores = model(batch(*examples), **options)["scores"].numpy()
    return np.concatenate([row[row > -1e29] for row in scores])


def test_a_batch_equals_its_examples_one_by_one(config, monkeypatch):
    model = built(config)
    alone = np.concatenate([scores_of(model, each) for each in EXAMPLES])
    assert len(set(alone.round(3))) == 9
    np.testing.assert_allclose(scores_of(model, *EXAMPLES), alone, atol=1e-5)
    np.testing.assert_allclose(scores_of(model, *EXAMPLES, training=True), alone, atol=1e-5)
    monkeypatch.setattr(encoder, "_GROUP_TOKENS", 100)
    monkeypatch.setattr(decoder, "_GROUP_TOKENS", 4)
    np.testing.assert_allclose(scores_of(model, *EXAMPLES), alone, atol=1e-5)


def test_the_order_of_choices_does_not_matter(config):
    choices = [[7, 7], [8], [11, 12, 13]]
    both = (example(STORY, [5], order) for order in (choices, choices[::-1]))
    given, turned = scores_of(built(config), *both).reshape(2, 3)
    np.testing.assert_allclose(given, turned[::-1], atol=1e-5)


def test_merging_and_bfloat16_keep_the_scores(config):
    expected = scores_of(built(config), *EXAMPLES)
    np.testing.assert_allclose(scores_of(built(config, True), *EXAMPLES), expected, atol=1e-5)
    # A CPU that only emulates bfloat16 may truncate products, which doubles their error.
    atol = 0.1 if resolve_precision("auto") == "bfloat16" else 0.2
    with executing(precision="bfloat16"):
        np.testing.assert_allclose(scores_of(built(config, True), *EXAMPLES), expected, atol=atol)


def test_only_the_adapters_learn_and_each_gets_a_gradient(config):
    model = built(config)
    with tf.GradientTape() as tape:
        loss = model(batch(*EXAMPLES), training=True)["probabilities"][:, 0]
    assert [weight.name for weight in model.trainable_weights] == ["adapter_down", "adapter_up"] * 7
    assert all(np.abs(each).max() > 0 for each in tape.gradient(loss, model.trainable_weights))


def test_keras_saves_and_reloads_the_model(config, tmp_path):
    model = built(config)
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(scores_of(reloaded, *EXAMPLES), scores_of(model, *EXAMPLES))


def test_the_temperature_that_made_the_labels_is_found():
    draws = np.random.default_rng(0)
    scores = draws.normal(0, 4, (4000, 4))
    correct = np.eye(4)[(scores / 2.5 + draws.gumbel(size=scores.shape)).argmax(1)]
    assert best_temperature(scores, correct) == pytest.approx(2.5, rel=0.1)
    assert best_temperature(scores[:5], np.eye(4)[scores[:5].argmax(1)]) == pytest.approx(
        1, abs=0.2
    )


def test_scores_match_transformers_on_flan_t5_small():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    config = dataclasses.replace(Config(), backbone="google/flan-t5-small", shared_layers=0)
    model = built(dataclasses.replace(config, length_exponent=0.0))
    theirs = transformers.T5ForConditionalGeneration.from_pretrained(
        find_backbone(config.backbone).folder
    ).requires_grad_(False)
    ours = model.get_layer("encoder")
    for block, attention, feed in zip(
        theirs.encoder.block, ours.attentions, ours.feed_forwards, strict=True
    ):
        a, f = block.layer[0].SelfAttention, block.layer[1].DenseReluDense
        linears = (a.q, a.k, a.v, a.o, f.wi_0, f.wi_1, f.wo)
        projections = (attention.query, attention.key, attention.value, attention.out)
        projections += (feed.gate, feed.expand, feed.contract)
        for linear, projection in zip(linears, projections, strict=True):
            linear.weight += torch.tensor(projection.up.numpy() @ projection.down.numpy())

    # Long enough for every bucket of distances, in both stacks.
    draws = np.random.default_rng(0)
    passage, *choices = (draws.integers(3, 5000, size).tolist() for size in (150, 1, 4, 20))
    inputs = example(passage, [822, 10], choices)
    positions, segments = torch.tensor(inputs["positions"]), torch.tensor(inputs["segments"])
    is_choice = segments >= FIRST_CHOICE
    rivals = is_choice[:, None] & is_choice & (segments[:, None] != segments)
    first = theirs.encoder.block[0].layer[0].SelfAttention
    bias = first.compute_bias(len(positions), len(positions))[:, :, positions][..., positions]
    first.compute_bias = lambda *_, **__: bias.masked_fill(rivals, -1e30)
    states = theirs.encoder(torch.tensor([inputs["token_ids"]]))
    labels = [torch.tensor([[*choice, END_ID]]) for choice in choices]
    expected = [-theirs(encoder_outputs=states, labels=y).loss.item() * y.numel() for y in labels]
    np.testing.assert_allclose(scores_of(model, inputs), expected, rtol=1e-4)
