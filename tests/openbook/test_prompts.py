"""What goes into a prompt: the layout, the facts, and the parts of a long passage."""

import collections
import dataclasses
import math

import numpy as np
import pytest
import tensorflow as tf

from data_utils.records import Fact, Question
from openbook_tf.featurizer import MAX_ASKED_TOKENS, PromptFeaturizer
from openbook_tf.pieces import PieceVocabulary
from openbook_tf.segments import FIRST_CHOICE, PADDING, PASSAGE
from reader_core.text.facts import ALL_FACTS, NO_FACT
from reader_core.text.sentence_index import SentenceIndex, SentenceSearch, Terms, relevance
from tests.openbook.tiny_backbone import text_of

KEY = Question("", "Where is the key?", ("mat", "pot"))
FILLERS = [Fact.of_sentence(f"Filler {number}.") for number in range(20)]


@pytest.fixture(scope="module")
def vocabulary(config):
    english = PieceVocabulary(
        lemma_forms=np.array(["mice"], object), lemmas=np.array(["mouse"], object)
    )
    return PromptFeaturizer.build_vocabulary(config, [], None, english)[0]


@pytest.fixture(scope="module")
def encode(config, vocabulary):
    def encode(question, facts=(), left_out=NO_FACT):
        featurizer = PromptFeaturizer(config, vocabulary, SentenceIndex.build(facts, vocabulary))
        encoded = featurizer.encode(featurizer.texts([question]), tf.constant([left_out]), False)
        found = {name: values[0].numpy() for name, values in encoded.features.items()}
        text, fault = text_of(found["token_ids"]), encoded.faults()[0].numpy().decode()
        return {**found, "text": text, "fault": fault}

    return encode


def test_the_layout(encode):
    question = Question("The\nbird.", "It is [MASK].", ("a red bird",), facts=("a key", "A pot!"))
    found = encode(question)
    assert found["text"] == (
        "The bird. Facts: a key. A pot! Question: It is ____. Options: - a red bird</s>"
    )
    assert text_of(found["target_ids"]) == "a red bird</s>"
    assert text_of(found["token_ids"][found["token_facts"] == 2]) == "A pot!"
    assert text_of(found["token_ids"][found["token_words"] == 2]) == "bird."


def test_choices_start_together_in_an_order_of_their_own(encode):
    choices = ("a red bird", "pot", "the key")
    found, turned = (encode(Question("", "Which?", given)) for given in (choices, choices[::-1]))
    starts = {found["positions"][found["segments"] == FIRST_CHOICE + n][0] for n in range(3)}
    assert len(starts) == 1
    assert found["text"] == turned["text"]
    for number, choice in enumerate(choices, 1):
        assert text_of(found["target_ids"][found["target_choices"] == number]) == f"{choice}</s>"


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("It is XXXXX now", "It is ____ now"),
        ("It is ... now", "It is ____ now"),
        ("Well... is it?", "Well... is it?"),
        ("Zoë's café in Łódź", "Zoe's café in Lodz"),
        ("Is 1½ < 2π?", "Is 1 1/2 less than 2 pi ?"),
    ],
)
def test_blanks_and_unknown_characters_are_respelled(encode, given, read):
    assert f"Question: {read} Options:" in encode(Question("", given, ("a",)))["text"]


@pytest.mark.parametrize(
    ("question", "fault"),
    [
        (Question("", "Which?", ("猫", "狗")), "two choices differ only in characters"),
        (Question("", "Где ключ?", ("mat", "pot")), "knows none of these words"),
        (Question("", "Which?", ("pot", "\u200b")), "a choice is empty"),
        (Question("", " ", ("pot",)), "the question is empty"),
        (Question("a " * 20_001, "Which?", ("pot",)), "the passage is over the limit"),
        (Question("", "Which?", ("x" * MAX_ASKED_TOKENS,)), "and its choices are over the limit"),
    ],
)
def test_what_cannot_be_read_is_refused(encode, question, fault):
    assert fault in encode(question)["fault"]


def test_a_choice_may_be_repeated(encode):
    assert encode(Question("", "2 × 3?", ("pot", "pot ", "mat")))["fault"] == ""


def test_a_handful_of_facts_is_read_whole_or_not_at_all(encode):
    facts = [Fact.of_sentence("A fish is blue."), Fact("AtLocation", "key", "pot")]
    assert "Facts: A fish is blue. Key is found in pot. Q" in encode(KEY, facts)["text"]
    assert "Facts" not in encode(Question("", "Who sings?", ("a bird", "Sam")), facts)["text"]


def test_the_best_of_many_facts_follow_a_questions_own(encode):
    sentences = ["A mat is red.", "The key is old.", "The key is in the pot."]
    facts = [*FILLERS, *map(Fact.of_sentence, sentences)]
    question = dataclasses.replace(KEY, facts=("Birds sing.",))
    assert encode(question, facts)["facts"].tolist() == [24, 23, 22, NO_FACT]
    assert encode(question, facts, left_out=23)["facts"].tolist() == [24, 22, NO_FACT]
    assert "Facts" not in encode(question, facts, left_out=ALL_FACTS)["text"]


def test_the_passage_decides_between_facts_that_match_alike(encode):
    facts = [*FILLERS, *(Fact.of_sentence(f"A {name} is red.") for name in ("dax", "wug", "fep"))]
    question = Question("Sam has a fep.", "What colour?", ("red", "blue"))
    assert encode(question, facts)["facts"][0] == 23


def test_of_too_many_own_facts_the_relevant_are_read(encode, config):
    facts = (*(fact.subject for fact in FILLERS), "The key is in the pot.")
    found = encode(dataclasses.replace(KEY, facts=facts))
    assert "The key is in the pot." in found["text"]
    assert 0 < (found["token_facts"] > 0).sum() <= config.fact_tokens


@pytest.mark.parametrize("filler", ["filler filler. ", "filler filler "])
def test_a_long_passage_is_cut_to_the_parts_that_matter(encode, config, filler):
    passage = f"{filler * 7000}the key is in the pot. It is red. {filler * 2000}"
    found = encode(dataclasses.replace(KEY, passage=passage))
    assert "the key is in the pot. It is red." in found["text"]
    assert 0 < (found["token_words"] > 0).sum() <= config.passage_tokens


def test_only_a_long_passage_is_marked_for_sharing(encode):
    short, long = (encode(dataclasses.replace(KEY, passage="filler " * n)) for n in (9, 120))
    assert PASSAGE not in short["segments"]
    assert (long["segments"] == PASSAGE).sum() == 120


def test_fact_dropout_hides_whole_facts(encode, config, vocabulary):
    found = encode(dataclasses.replace(KEY, facts=("a key", "a pot", "a mat")))
    features = {name: tf.stack([found[name]] * 30) for name in PromptFeaturizer.axes}
    dropping = dataclasses.replace(config, fact_dropout=0.3)
    featurizer = PromptFeaturizer(dropping, vocabulary, SentenceIndex.build([], vocabulary))
    hidden = featurizer.model_inputs(features, tf.constant(1))["segments"].numpy() == PADDING
    assert not hidden[:, found["token_facts"] == 0].any()
    assert set(hidden[:, found["token_facts"] == 2].mean(1)) == {0, 1}


def test_scores_are_bm25_in_and_out_of_an_index(vocabulary):
    sentences = [
        "Mice eat cheese.",
        "A mouse hides from cats at night.",
        "Evaporation cools.",
        "Hi.",
    ]
    holds = [
        {"mouse", "eat", "cheese"},
        {"mouse", "hides", "cats", "night"},
        {"evapor", "cools"},
        {"hi"},
    ]
    holders = collections.Counter(term for terms in holds for term in terms)

    def bm25(asked, terms):
        rarity = sum(math.log(5 / (holders[term] + 0.5)) for term in asked & terms)
        return rarity * 2.2 / (1 + 1.2 * (0.5 + 0.5 * len(terms) / 2.5))

    pairs = [(bm25({"mouse", "evapor"}, terms), bm25({"cheese"}, terms)) for terms in holds]
    expected = [asked + 0.8 * chosen + 0.3 * math.sqrt(asked * chosen) for asked, chosen in pairs]
    terms = Terms(vocabulary)
    query = terms.query("Does a MOUSE evaporate?", tf.constant(["cheese", "a mouse"]))
    assert relevance(query, *terms(tf.constant(sentences)), 4).numpy() == pytest.approx(expected)
    index = SentenceIndex.build(map(Fact.of_sentence, sentences), vocabulary)
    numbers, scores = SentenceSearch(index)(query, 10)
    assert numbers.numpy().tolist() == [1, 3, 2]
    assert scores.numpy() == pytest.approx(sorted(expected, reverse=True)[:3])


def test_a_users_fact_goes_before_a_general_collections(vocabulary):
    facts = [
        *map(Fact.of_sentence, ["Spare keys live beside my old bread bin.", "A key."]),
        *FILLERS,
    ]
    query = Terms(vocabulary).query("Where are the keys, or a key?", tf.constant(["mat"]))
    for trusted, best in ((), 2), ([True] + [False] * 21, 1):
        search = SentenceSearch(SentenceIndex.build(facts, vocabulary, trusted))
        assert search(query, 1)[0].numpy().tolist() == [best]
