"""Facts that link a choice to the question."""

import functools
import random

import numpy as np
import pytest
import tensorflow as tf

import knreader_tf
import trian_tf
from data_utils.records import Fact, Question
from reader_core.layers.links import LINK_FEATURES
from reader_core.runs.knowledge import index_facts
from reader_core.text.texts import texts_of
from tests.tiny import random_questions, tiny

QUESTION = Question(
    "The prince had a horse and a sword in the castle .",
    "In the forest that evening he rode his XXXXX",
    ("horse", "sword"),
)


@functools.cache
def linking(package):
    own = {"retrieval": "links", "num_facts": 40} if package is knreader_tf else {}
    return tiny(package, fact_links=True, **own)


def links_of(reader, facts, left_out=0):
    featurizer = reader.with_facts(facts).featurizer
    features = featurizer.encode(texts_of([QUESTION]), tf.constant([left_out]), False).features
    numbers = features["links"].numpy()[0]
    return [[facts[number - 1] for number in row if number] for row in numbers], features


@pytest.mark.parametrize("package", [knreader_tf, trian_tf])
def test_links_to_the_question_win_among_many_competing_facts(package):
    near, far = Fact("UsedFor", "horse", "ride"), Fact("AtLocation", "horse", "forest")
    story = Fact("AtLocation", "horses", "castle")
    useless = [Fact("Antonym", "horse", "horse"), Fact("Antonym", "horse", "sword")]
    useless += [Fact("HasA", "horse", f"thing{number}") for number in range(500)]
    facts = [*useless, story, far, near]
    random.Random(0).shuffle(facts)
    links, features = links_of(linking(package), facts)
    assert links == [[near, far, story], []]
    if package is knreader_tf:
        assert [facts[number - 1] for number in features["facts"].numpy()[0]] == links[0]
    assert links_of(linking(package), facts, facts.index(near) + 1)[0] == [[far, story], []]


def test_a_rare_word_links_better_than_a_common_one():
    common, rare = Fact("RelatedTo", "horse", "forest"), Fact("RelatedTo", "horse", "evening")
    others = [Fact("HasA", "forest", f"tree{number}") for number in range(600)]
    question_only = links_of(linking(trian_tf), [common, rare, *others])[0]
    assert question_only == [[rare, common], []]


def test_a_links_features():
    _, features = links_of(linking(knreader_tf), [Fact("NotCapableOf", "ride fast", "sword")])
    found = dict(zip(LINK_FEATURES, features["link_features"].numpy()[0, 1, 0], strict=True))
    expected = {"trusted": 1, "negative": 1, "choice_is_object": 1, "node_in_choice": 4}
    expected |= {"choice_in_node": 4, "other_in_question": 2, "other_words_in_question": 1}
    assert found == dict.fromkeys(LINK_FEATURES, 0) | expected | {"nearness": 3, "rarity": 4}


@pytest.mark.parametrize(
    ("question", "negative"),
    [("Which is not used to ride ?", 1), ("He can't ride without it", 0), ("To ride or not ?", 0)],
)
def test_a_not_before_the_linking_word_turns_the_fact_round(question, negative):
    reader = linking(trian_tf).with_facts([Fact("UsedFor", "horse", "ride")])
    features = reader.encode([Question(QUESTION.passage, question, QUESTION.choices)]).features
    assert features["links"][0, 0, 0] == 1
    assert features["link_features"][0, 0, 0, LINK_FEATURES.index("negative")] == negative


def test_a_small_file_is_trusted_beside_a_large_one(monkeypatch):
    monkeypatch.setattr("reader_core.runs.knowledge.MOST_TRUSTED", 2)
    large = [Fact("HasA", "cat", word) for word in ("paw", "fur", "tail")]
    reader = linking(trian_tf)
    index = index_facts(reader.reader, reader.vocabulary, [large[1:2], large], None)
    assert list(zip(index, index.trust(), strict=True))[:2] == [(large[1], True), (large[0], False)]
    assert len(index) == 3


@pytest.mark.parametrize("package", [knreader_tf, trian_tf])
def test_a_batch_equals_its_examples_one_by_one(package):
    reader, questions = linking(package), random_questions(7, 5)
    assert reader.inputs(questions)["links"].numpy().any()
    for row, question in zip(reader.scores(questions), questions, strict=True):
        np.testing.assert_allclose(
            row[: len(question.choices)], reader.scores([question])[0], atol=1e-3
        )
