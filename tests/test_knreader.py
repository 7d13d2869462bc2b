import dataclasses
import functools
import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import knreader_tf
from data_utils.lexicon import lemma_table, stop_words
from data_utils.records import Fact, Question
from knreader_tf import words
from knreader_tf.baseline import most_frequent_candidate
from tests import equations
from tests.tiny import random_facts, random_questions, tiny

FACTS = random_facts(0)


@functools.cache
def reader():
    return tiny(knreader_tf)


def brute_force_retrieval(question, facts, quota):
    ignored = set(stop_words())

    def lemmas(text):
        return {
            lemma_table().get(word, word) for word in text.lower().split() if word not in ignored
        }

    def weight(node):
        groups = ((4, " ".join(question.choices)), (3, question.question), (2, question.passage))
        return next((value for value, text in groups if lemmas(node) & lemmas(text)), 0)

    memory, remaining = [], list(facts)
    for choice in sorted(question.choices, key=str.lower):
        fitting = [
            fact for fact in remaining if lemmas(choice) & lemmas(f"{fact.subject} {fact.object}")
        ]
        remaining = [fact for fact in remaining if fact not in fitting]
        memory += sorted(fitting, key=lambda fact: -weight(fact.subject) - weight(fact.object))[
            :quota
        ]
    return memory


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_retrieval_matches_brute_force(seed):
    questions = random_questions(seed, 12)
    retrieved = reader().encode(questions).features["facts"].numpy()
    for question, numbers in zip(questions, retrieved, strict=True):
        found = [FACTS[number - 1] for number in numbers if number]
        assert found == brute_force_retrieval(question, FACTS, quota=2)


def expected_probabilities(reader, question):
    """From the text alone: ids, unknown tokens and retrieval are all worked out again here."""
    ids = {word: number for number, word in enumerate(reader.vocabulary.words)}
    unknown = {}

    def token_ids(text):
        return [ids.get(w) or unknown.setdefault(w, 1 + len(unknown)) for w in text.lower().split()]

    story, asked = token_ids(question.passage), token_ids(question.question)
    memory = brute_force_retrieval(question, FACTS, reader.config.num_facts // 10)
    subjects = [token_ids(fact.subject) for fact in memory]
    facts = [
        (subject, ids[words.relation_word(fact.relation)], token_ids(fact.object))
        for subject, fact in zip(subjects, memory, strict=True)
    ]
    tokens = question.passage.split()
    mentions = [[j for j, token in enumerate(tokens) if token == c] for c in question.choices]
    blank = question.question.split().index("XXXXX")
    weights = equations.weights_of(reader.model)
    return equations.knreader_probabilities(
        reader.config, weights, story, asked, blank, facts, mentions
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"softmax": "candidates"},
        {"memory": "obj_obj", "gamma": 0.3, "num_facts": 50},
        {"d_q": False, "dplus_qplus": False},
        {"d_qplus": False, "min_word_count": 1000},
        {"dplus_q": False, "d_qplus": False, "dplus_qplus": False},
        {"num_facts": 0, "min_word_count": 1},
    ],
)
def test_scores_match_the_equations(changes):
    model = tiny(knreader_tf, **changes)
    questions = [*random_questions(2, 8), Question("Zork met Qux", "XXXXX ran", ("Qux", "Zork"))]
    probabilities = model.model(model.inputs(questions))["probabilities"].numpy()
    for question, row in zip(questions, probabilities, strict=True):
        expected = expected_probabilities(model, question)
        np.testing.assert_allclose(row[: len(expected)], expected, atol=1e-5)


def test_unknown_tokens_are_random_in_training_and_repeatable_in_prediction():
    question = [Question("Qux met Vob and Qux", "XXXXX saw Vob", ("Qux", "Vob"))]

    def drawn(seed):
        inputs = reader().inputs(question, seed if seed is None else tf.constant(seed))
        qux, _, vob, _, again = inputs["story_ids"].numpy()[0]
        assert qux == again != vob == inputs["question_ids"].numpy()[0, 2]
        assert 1 <= qux <= 100
        return qux

    assert drawn(None) == drawn(None) == 1
    assert drawn(5) == drawn(5)
    assert len({drawn(seed) for seed in range(8)}) > 4


def test_candidates_are_matched_by_word_when_unknown_tokens_run_out():
    story = " ".join(f"w{number}x" for number in range(150))
    inputs = reader().inputs([Question(story, "XXXXX", ("w3x", "w103x"))])
    assert inputs["story_ids"][0, 3] == inputs["story_ids"][0, 103]
    assert inputs["mention_positions"].numpy().tolist() == [[3, 103]]
    assert inputs["mention_choices"].numpy().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("passage", "choices", "mentions"),
    [
        ("Bill got the bill . Bill left", ("bill", "Bill"), {0: 2, 3: 1, 5: 2}),
        ("The King met a cat", ("king", "CAT"), {1: 1, 4: 2}),
        ("a cat.He ran", ("cat",), {1: 1}),
        ("a cat/dog", ("dog", "cat"), {1: 2, 3: 1}),
        ('a <b>cat</b> <a href="x">dog</a>', ("cat", "dog"), {1: 1, 9: 2}),
        ("a cat.. b dog.\u00b2 c owl\u00b9", ("cat", "dog", "owl"), {1: 1, 4: 2, 8: 3}),
        ("two mice in caf\u00e9s", ("mouse", "cafe"), {1: 1, 3: 2}),
        ("a cat and cats", ("cat",), {1: 1}),
        ("some turiks and a #cat", ("turik", "cat"), {1: 1, 4: 2}),
    ],
)
def test_where_a_choice_is_found(passage, choices, mentions):
    encoded = reader().encode([Question(passage, "the XXXXX", choices)])
    found = encoded.features["story_choices"].numpy()[0]
    assert {place: found[place] for place in np.flatnonzero(found)} == mentions
    assert encoded.faults() == [""]


@pytest.mark.parametrize(
    ("passage", "choices", "absent"),
    [
        ("the cats sat", ("cats", "cat"), "cat"),
        ("the King sat", ("King", "king"), "king"),
        ("the king rode", ("king", "rides", "ride"), "rides"),
    ],
)
def test_a_word_of_the_story_stands_for_one_choice_only(passage, choices, absent):
    (fault,) = reader().encode([Question(passage, "the XXXXX", choices)]).faults().numpy()
    assert f'the choice "{absent}" is not in the passage' in fault.decode()


def test_a_constant_model_scores_near_chance():
    constant = reader().rebuilt()
    constant.model.set_weights([np.zeros_like(weight) for weight in constant.model.get_weights()])
    choices = ("cat", "egg", "nest", "tree")
    questions = [Question(" ".join(choices), "XXXXX", choices, number % 4) for number in range(40)]
    answers = constant.scores(questions).argmax(1)
    assert (
        np.mean([q.is_answer(answer) for q, answer in zip(questions, answers, strict=True)]) == 0.25
    )


def test_improvements_change_training_only():
    questions = [Question("Anna saw the cat and Anna ran", "the XXXXX saw", ("cat", "Anna"))] * 20
    plain = tiny(knreader_tf, questions=questions, random_unknowns=False)
    seed = tf.constant(1)
    for name in ("hide_names", "fact_dropout", "dropout", "output_dropout"):
        changed = tiny(knreader_tf, questions=questions, random_unknowns=False, **{name: 0.9})
        np.testing.assert_array_equal(changed.scores(questions), plain.scores(questions))
        assert not np.allclose(changed.scores(questions, seed), plain.scores(questions, seed)), name


def test_token_features_mark_capitals_and_the_questions_words():
    question = Question("Anna saw the cat", "the XXXXX ran to Anna", ("cat", "Anna"))
    inputs = tiny(knreader_tf, token_features=True).inputs([question])
    assert inputs["story_marks"].numpy().tolist() == [[1 + 2, 0, 2 + 4, 0]]


def test_an_unknown_relation_and_new_words_still_reach_the_memory():
    swapped = reader().with_facts([Fact("Eats", "cat", "quux")])
    inputs = swapped.inputs([Question("cat quux", "XXXXX", ("cat",))])
    assert inputs["relation_ids"].numpy().tolist() == [[[words.UNKNOWN_RELATION]]]
    assert inputs["object_ids"][0, 0, 0] == inputs["story_ids"][0, 1]


def test_most_frequent_candidate_ignores_case_punctuation_and_order():
    question = Question("A cat, the Cat and a well-fed dog.", "XXXXX", ("dog", "CAT", "well-fed"))
    assert most_frequent_candidate(question) == 1
    assert most_frequent_candidate(dataclasses.replace(question, choices=("well-fed", "dog"))) == 1


def test_knowledge_gains_25_points_on_the_sample(knreader_run, tmp_path):
    off = dict.fromkeys(("dplus_q", "d_qplus", "dplus_qplus"), False)
    config = knreader_tf.read_config("flags/knreader/sample.cfg", run_dir=tmp_path, **off)
    with_knowledge = json.loads(Path(knreader_run, "result.json").read_text())
    assert with_knowledge["dev_accuracy"] >= knreader_tf.train(config)["dev_accuracy"] + 0.25
