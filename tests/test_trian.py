import functools

import numpy as np
import pytest
import tensorflow as tf

import trian_tf
from data_utils.records import Fact, Question
from data_utils.tagging import Tagged
from reader_core.explaining.evidence import words_of
from reader_core.layers.dropout import FastDropout
from reader_core.runs.arrays import load_arrays
from reader_core.text.texts import Texts
from tests import equations
from tests.files import needs_pipeline, write_questions
from tests.tiny import random_questions, tiny
from trian_tf.annotation import format_annotations
from trian_tf.race_filter import filter_race

QUESTIONS = [
    *random_questions(3, 4),
    Question("The cat sat in a tree.", "Where is it?", ("in the big tree", "a nest", "no")),
]
ATTENTIONS = [
    f"{pair}_attention" for pair in ("passage_question", "passage_answer", "question_answer")
]


@functools.cache
def reader():
    return tiny(trian_tf)


def unpadded(inputs, row, choice):
    example = {}
    for name, values in inputs.items():
        if name != "choice_mask":
            version = choice if name.startswith("choice") else 0
            text = {"question_ids": "question", "question_tags": "question", "choice_ids": "choice"}
            ids = inputs[f"{text.get(name, 'passage')}_ids"].numpy()[row]
            length = np.count_nonzero(ids[choice if name == "choice_ids" else 0])
            example[name] = values.numpy()[row, version, :length]
    return example


@pytest.mark.parametrize(
    ("changes", "widths"),
    [
        ({}, (645, 312, 900)),
        ({"layers": 2}, (645, 312, 900)),
        ({"use_relations": False}, (625, 312, 900)),
        ({"use_pos": False}, (633, 300, 900)),
        ({"use_ner": False}, (637, 312, 900)),
        ({"use_features": False}, (640, 312, 900)),
        ({"use_features": False, "use_relations": False}, (620, 312, 900)),
        ({"passage_question_attention": False}, (345, 312, 900)),
        ({"passage_answer_attention": False}, (645, 312, 600)),
        ({"question_answer_attention": False}, (645, 312, 600)),
        (dict.fromkeys(ATTENTIONS, False), (345, 312, 300)),
    ],
)
def test_each_ablation_has_the_papers_widths_and_matches_the_equations(changes, widths):
    full_size = reader().reader.build_model(trian_tf.Config(**changes), reader().vocabulary)
    layers = (full_size.get_layer(f"{text}_1") for text in ("passage", "question", "answer"))
    assert tuple(layer.input_dim for layer in layers) == widths

    model = tiny(trian_tf, **changes)
    inputs, scores = model.inputs(QUESTIONS), model.scores(QUESTIONS)
    weights = equations.weights_of(model.model)
    for row, question in enumerate(QUESTIONS):
        for choice in range(len(question.choices)):
            expected = equations.trian_logit(model.config, weights, unpadded(inputs, row, choice))
            assert scores[row, choice] == pytest.approx(expected, abs=1e-4)


def test_each_dropout_rate_acts_in_training_only():
    none = reader().rebuilt(dropout=0.0, output_dropout=0.0)
    expected, seed = none.scores(QUESTIONS), tf.constant(1)
    np.testing.assert_allclose(none.scores(QUESTIONS, seed), expected, atol=1e-4)
    for flag in ("dropout", "output_dropout"):
        dropping = none.rebuilt(**{flag: 0.5})
        assert not np.allclose(dropping.scores(QUESTIONS, seed), expected, atol=1e-4), flag
    np.testing.assert_array_equal(reader().scores(QUESTIONS), expected)


def test_the_learning_words_gradient_is_the_slope_of_the_scores():
    model = tiny(trian_tf)
    tuned = model.model.get_layer("word_embedding").tuned
    inputs = model.inputs(QUESTIONS, tf.constant(1))

    def total():
        scores = model.run(inputs, training=True)["scores"]
        return tf.reduce_sum(scores[inputs["choice_mask"] > 0])

    with tf.GradientTape() as tape:
        before = total()
    gradient = tf.convert_to_tensor(tape.gradient(before, tuned.value)).numpy()
    start, nudge = tuned.numpy(), np.random.default_rng(0).normal(0, 1e-3, tuned.shape)
    ends = []
    for sign in (1, -1):
        tuned.assign(start + sign * nudge)
        ends.append(float(total()))
    assert (ends[0] - ends[1]) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.02)


def test_dropout_keeps_the_mean_and_draws_afresh():
    layer = FastDropout(0.4)
    first, second = (layer(tf.ones([401, 99]), training=True).numpy() for _ in range(2))
    assert np.mean(first == 0) == pytest.approx(0.4, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert np.mean((first == 0) == (second == 0)) == pytest.approx(0.4**2 + 0.6**2, abs=0.01)
    assert np.mean((first[:, 1:] == 0) & (first[:, :-1] == 0)) == pytest.approx(0.16, abs=0.01)
    ones = tf.ones([7, 99])
    with tf.GradientTape() as tape:
        tape.watch(ones)
        dropped = layer(ones, training=True)
    np.testing.assert_array_equal(tape.gradient(dropped, ones), dropped)


def test_the_five_features():
    question = Question("The mice saw a Cat , the king", "Is the CAT a mouse ?", ("king", "cats"))
    inputs = reader().inputs([question])
    in_question = inputs["passage_features"].numpy()[0, 0]
    assert in_question[:, 0].tolist() == [0, 0, 0, 0, 1, 0, 0, 0]
    assert in_question[:, 1].tolist() == [0, 1, 0, 0, 1, 0, 0, 0]
    assert (
        in_question[6, 2] > in_question[7, 2] > in_question[5, 2] == pytest.approx(0.1 * np.log(10))
    )
    in_choices = inputs["choice_features"].numpy()[0]
    assert np.argwhere(in_choices).tolist() == [[0, 7, 0], [0, 7, 1], [1, 4, 1]]


def test_relations_are_undirected_cover_phrases_and_skip_stop_words():
    facts = [
        Fact("RelatedTo", "cat", "tree"),
        Fact("AtLocation", "tree", "cat"),
        Fact("HasA", "cat", "tree"),
        Fact("PartOf", "apple tree", "the garden"),
        Fact("HasA", "the", "tree"),
        Fact("HasA", "cat", "very big tree"),
    ]
    question = Question("the Cat saw the garden", "a very big tree ?", ("an apple tree", "no"))
    featurizer = reader().with_facts(facts)
    features = featurizer.encode([question]).features
    assert features["question_facts"].numpy().tolist() == [[0, 2, 0, 0, 0, 0, 0, 0]]
    assert features["choice_facts"].numpy().tolist() == [[[0, 2, 0, 0, 4, 0, 0, 0], [0] * 8]]


def test_annotations_are_read_with_slashes_cut_and_digits_spelled():
    tagged = Tagged(
        ["2", "and/or", "mice"], ["CD", "NNP", "NNS"], ["", "", ""], ["2", "and/or", "mouse"]
    )
    good = [format_annotations(tagged), "mouse\tNN\t\tmouse", "no\tNN\t\tno"]
    texts = Texts(
        tf.constant([good, ["plain words", *good[1:]]]),
        tf.constant([1, 1]),
        *[tf.constant(["", ""])] * 2,
    )
    encoded = reader().featurizer.encode(texts, tf.zeros(2, tf.int32), annotated=True)
    assert words_of(encoded.tokens["passage"].numpy()[0]) == ["two", "and", "/", "or", "mice"]
    assert encoded.features["passage_tags"].numpy()[0].tolist() == [1, 3, 3, 3, 4, 0, 0, 0]
    assert encoded.features["question_matches"].numpy()[0].tolist() == [0, 0, 0, 0, 2, 0, 0, 0]
    assert encoded.errors[0] == "" and b"joined by tabs" in encoded.errors.numpy()[1]


def test_only_the_ten_most_frequent_words_learn_and_unseen_words_get_their_vectors(tmp_path):
    words = ["cat", "the", "zebra", "unseen"]
    vectors = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
    lines = (
        " ".join([word, *map(repr, row.tolist())]) for word, row in zip(words, vectors, strict=True)
    )
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    rare = Question("the the the zebra " * 2, "the what", ("a", "b"), 0)
    frequent = Question("the " * 50, "the", ("a", "b"), 0)
    path = write_questions(tmp_path / "train.jsonl", [*random_questions(0, 30), rare, frequent])
    config = trian_tf.read_config(
        "flags/trian/sample.cfg",
        train_file=path,
        dev_file=path,
        test_file="",
        embedding_dim=6,
        vectors=tmp_path / "vectors.txt",
        run_dir=tmp_path / "run",
        max_steps=5,
    )
    trian_tf.train(config)
    (run,) = trian_tf.load(config.run_dir).runs
    vocabulary, layer = (
        list(run.vocabulary.words),
        trian_tf.READER.embeddings(*run[:2], run.model)[0],
    )
    assert vocabulary[0] == "the" and layer.variables[0].shape[0] == 10
    assert not np.array_equal(layer.table()[0], vectors[1])
    for word in ("zebra", "unseen"):
        assert (
            layer.table()[vocabulary.index(word)].tobytes() == vectors[words.index(word)].tobytes()
        )
    assert not any("frozen" in name for name in load_arrays(tmp_path / "run/training_state.npz"))


@needs_pipeline
def test_the_builtin_annotator_learns_from_spacy(tmp_path):
    passage = "Yesterday the children walked to London. They didn't buy 2 apples."
    questions = [Question(passage, "Where did the child walk?", ("to London", "home"), 0)] * 4
    path = write_questions(tmp_path / "train.jsonl", questions)
    trian_tf.train(
        trian_tf.Config(
            train_file=path,
            dev_file=path,
            run_dir=tmp_path / "run",
            embedding_dim=4,
            hidden_dim=4,
            max_steps=1,
            precision="float32",
        )
    )
    features = {}
    for annotator in ("spacy", "builtin"):
        featurizer = trian_tf.load(tmp_path / "run", annotator=annotator).runs[0].featurizer
        texts = featurizer.texts(questions[:1])
        features[annotator] = featurizer.encode(
            texts, tf.zeros(1, tf.int32), featurizer.annotates
        ).features
    for name in ("passage_ids", "passage_tags", "passage_entities", "question_matches"):
        np.testing.assert_array_equal(features["builtin"][name], features["spacy"][name], name)
    assert features["spacy"]["passage_entities"][0, 5] > 1
    assert features["spacy"]["question_matches"].numpy()[0, 2:4].tolist() == [2, 2]


def test_a_missing_pipeline_names_the_install_command(tmp_path):
    config = trian_tf.read_config(
        "flags/trian/sample.cfg", spacy_pipeline="en_absent", run_dir=tmp_path
    )
    with pytest.raises(trian_tf.UserError, match="python -m spacy download en_absent"):
        trian_tf.train(config)


def test_the_race_filter(tmp_path):
    known = write_questions(tmp_path / "known.jsonl", [Question("cat", "dog", ("a", "b"), 0)])
    choices = ("All of the above.", "a", "", "b")
    good = Question("cat dog " * 30, "what _", choices, 3)
    bad = [
        Question("cat " * 49, "q", choices, 1),
        Question("cat " * 501, "q", choices, 1),
        Question("cat cat cat zebra " * 20, "q", choices, 1),
        Question(good.passage, "q", choices, 0),
    ]
    kept = filter_race([good, *bad] * 500, known)
    assert set(kept) == {Question(good.passage, good.question, ("a", "b"), 1)}
    assert len(kept) == pytest.approx(300, abs=30)
