import functools
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from reader_core.text.unicode import lower, normalize, strip_accents

nfkc = functools.partial(unicodedata.normalize, "NFKC")


def without_marks(text):
    return "".join(
        c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) != "Mn"
    )


EXPECTED = {
    normalize: nfkc,
    lower: lambda text: nfkc(nfkc(text).casefold()),
    strip_accents: without_marks,
}
each_function = pytest.mark.parametrize("function", EXPECTED)

# Characters that act on their neighbours, which random text would seldom put side by side.
INTERACTING = (
    "aAeEiIjJoOsSuUwW<= \0ßİıǰΐαΑηωΩςᾳᾼᾷậǖÅﬁ½´ｶﾞか\ufeff\uffff"
    "\u0300\u0301\u0302\u0304\u0307\u0308\u030a\u030c\u0313\u031b\u0323\u0327\u0328\u0338\u0342"
    "\u0344\u0345\u034f\u05b0\u093c\u0915\u0958\u0b47\u0b3e\u0cc6\u0cc2\u0cd5\u0dd9\u0dcf\u0dca"
    "\u0f71\u0f72\u0f73\u1100\u1161\u11a7\u11a8\uac00\uac01\u3131\u314f\u3099\U0001d15e\U0001d165"
)


def check(function, texts):
    results = [text.decode() for text in function(tf.constant(texts, tf.string)).numpy()]
    assert results == [EXPECTED[function](text) for text in texts]


@each_function
@settings(max_examples=150)
@given(st.lists(st.text(INTERACTING) | st.text(), max_size=8))
def test_texts_come_out_as_in_python(function, texts):
    check(function, texts)


@each_function
def test_every_assigned_character_whole_and_decomposed(function):
    characters = [c for c in map(chr, range(0x110000)) if unicodedata.category(c) not in "Cn Co Cs"]
    check(function, characters + [unicodedata.normalize("NFD", c) for c in characters])


@each_function
def test_a_long_run_of_marks(function):
    # In order already, since Python's own sort of marks is quadratic.
    ordered = "a" + "\u0323" * 50_000 + "\u0302" * 50_000
    mixed = "a" + "\u0302\u0323" * 50_000
    assert function(mixed).numpy().decode() == EXPECTED[function](ordered)


@each_function
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 1, 3)])
def test_shapes_are_kept(function, shape):
    texts = tf.fill(shape, "Éﬁ")
    traced = tf.function(function, autograph=False).get_concrete_function(texts)
    assert traced.structured_outputs.shape == shape
    np.testing.assert_array_equal(traced(texts), tf.fill(shape, EXPECTED[function]("Éﬁ")))


def test_a_saved_model_needs_no_resources(tmp_path):
    module = tf.Module()
    module.convert = tf.function(
        lambda texts: [function(texts) for function in EXPECTED],
        input_signature=[tf.TensorSpec(None, tf.string)],
        autograph=False,
    )
    assert not module.convert.get_concrete_function().captured_inputs
    tf.saved_model.save(module, str(tmp_path))
    results = tf.saved_model.load(str(tmp_path)).convert([["Plain", "Cafe\u0301 ß"]])
    assert [[text.decode() for text in result.numpy()[0]] for result in results] == [
        ["Plain", "Café ß"],
        ["plain", "café ss"],
        ["Plain", "Cafe ß"],
    ]
