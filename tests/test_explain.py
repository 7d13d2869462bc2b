import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf

import knreader_tf
import trian_tf
from command_line.errors import UserError
from reader_core.api.functions import read_questions
from reader_core.inference import explainer
from reader_core.inference.run_predictor import RunPredictor
from reader_core.text.facts import ALL_FACTS

READERS = {
    "knreader": (knreader_tf, "sample:cloze_dev.jsonl"),
    "trian": (trian_tf, "sample:choice_dev.jsonl"),
}


def sample(name, count=20):
    return list(itertools.islice(read_questions(READERS[name][1]), count))


def ablated(model, **changes):
    """The same featurizer with an untrained model of other settings."""
    (run,) = model.runs
    config = dataclasses.replace(run.config, **changes)
    network = model.reader.build_model(config, run.vocabulary)
    return RunPredictor(model.reader, [run._replace(config=config, model=network)])


def triples(facts):
    return [tuple(fact[:3]) for fact in facts]


@pytest.fixture(params=READERS)
def name(request):
    return request.param


@pytest.fixture
def model(name, request):
    return request.getfixturevalue(name)


def test_agrees_with_predict(name, model):
    questions = sample(name)
    explanations = model.explain(questions)
    assert any(explanation.facts for explanation in explanations)
    for explanation, prediction in zip(explanations, model.predict(questions), strict=True):
        assert (explanation.id, explanation.answer) == (prediction.id, prediction.answer)
        assert explanation.probabilities == pytest.approx(prediction.probabilities, abs=1e-5)
        assert sum(explanation.passage.weights) == pytest.approx(1, abs=1e-4)
        attention = {fact[:3]: fact.attention for fact in explanation.facts}
        for fact in prediction.facts:
            assert attention[fact[:3]] == pytest.approx(fact.weight, abs=1e-5)
        for matrix in explanation.matrices:
            assert np.shape(matrix.values) == (len(matrix.rows), len(matrix.columns))


def test_effect_is_what_removing_the_fact_from_the_file_does(name, model, request, tmp_path):
    explanation = max(
        (each for each in model.explain(sample(name)) if each.facts),
        key=lambda each: abs(each.facts[0].effect),
    )
    strongest, *others = explanation.facts
    facts = tmp_path / "facts.tsv"
    kept = [*triples(others), ("IsA", "quokka", "marsupial")]
    facts.write_text("".join("\t".join(triple) + "\n" for triple in kept))
    reloaded = READERS[name][0].load(request.getfixturevalue(f"{name}_run"), facts=facts)
    (prediction,) = reloaded.predict([explanation.question])

    answer = explanation.answer_index
    change = explanation.probabilities[answer] - prediction.probabilities[answer]
    assert abs(change) > 1e-3
    assert strongest.effect == pytest.approx(change, abs=1e-4)
    assert strongest.decisive == (prediction.answer_index != answer)


def test_answer_without_facts_is_a_prediction_with_all_left_out(name, model):
    questions = sample(name, 5)
    texts = model.runs[0].featurizer.texts(questions)
    bare = model.answer(texts, tf.constant([ALL_FACTS] * len(questions)))
    explanations = model.explain(questions)
    for explanation, expected in zip(explanations, bare["probabilities"].numpy(), strict=True):
        found = explanation.probabilities_without_facts
        assert found == pytest.approx(expected[: len(found)], abs=1e-4)
        assert explanation.answer_index_without_facts == expected.argmax()


def test_a_question_that_no_fact_fits(model):
    question = {"passage": "Zib and Zob.", "question": "XXXXX left.", "choices": ["Zib", "Zob"]}
    (explanation,) = model.explain([question])
    assert explanation.facts == []
    assert explanation.probabilities_without_facts == explanation.probabilities


def test_a_mixed_batch_equals_its_questions_one_by_one(name, model):
    first, second = sample(name, 2)
    questions = [
        dataclasses.replace(first, choices=(first.choices[first.answer],), answer=None, id=None),
        dataclasses.replace(second, choices=(*second.choices, "the")),
    ]
    together = model.explain(questions)
    assert (together[0].id, together[0].correct) == ("1", None)
    for question, batched in zip(questions, together, strict=True):
        (alone,) = model.explain([question])
        assert len(batched.probabilities_without_facts) == len(question.choices)
        assert batched.passage.tokens == alone.passage.tokens
        assert batched.passage.weights == pytest.approx(alone.passage.weights, abs=1e-4)
        assert set(triples(batched.facts)) == set(triples(alone.facts))
        assert [matrix.columns for matrix in batched.matrices] == [
            matrix.columns for matrix in alone.matrices
        ]


def test_a_bad_question_raises_or_is_kept_as_in_predict(name, model):
    good, bad = sample(name, 2)
    questions = [good, dataclasses.replace(bad, passage=" ")]
    with pytest.raises(UserError, match="the passage is empty") as predicting:
        model.predict(questions)
    with pytest.raises(UserError) as explaining:
        model.explain(questions)
    assert str(explaining.value) == str(predicting.value)
    assert [each.error for each in model.explain(questions, True)] == ["", str(predicting.value)]


def test_no_questions_give_no_explanations(model):
    assert model.explain([]) == []


def test_past_the_budget_only_the_most_attended_facts_are_measured(knreader, monkeypatch):
    monkeypatch.setattr(explainer, "REREAD_CHARACTERS", 0)
    monkeypatch.setattr(explainer, "_FEWEST_EFFECTS", 1)
    facts = max((each.facts for each in knreader.explain(sample("knreader", 5))), key=len)
    measured = [fact.attention for fact in facts if fact.effect is not None]
    assert min(measured) >= max(fact.attention for fact in facts if fact.effect is None)


def test_knreader_shades_the_mentions_that_make_up_each_probability(knreader):
    (explanation,) = knreader.explain(sample("knreader", 1))
    passage, choices = explanation.passage, explanation.question.choices
    sums = dict.fromkeys(map(str.lower, choices), 0.0)
    for position in passage.marked:
        sums[passage.tokens[position].lower()] += passage.weights[position]
    assert list(sums.values()) == pytest.approx(explanation.probabilities, abs=1e-4)
    memory, interactions = explanation.matrices
    assert memory.columns == ["(question)", *interactions.columns]
    assert len(interactions.rows) == 5


def test_trian_names_the_words_that_each_edge_links(trian):
    explanation = max(trian.explain(sample("trian")), key=lambda each: len(each.facts))
    named = set()
    for fact in explanation.facts:
        words = fact.note.split(" → ")[0].split(", ")
        assert set(words) <= set(f"{fact.subject} {fact.object}".split())
        named.update(words)
    passage = explanation.passage
    assert named == {passage.tokens[position].lower() for position in passage.marked}


def test_trian_sums_the_attention_on_a_repeated_word(trian):
    question = {"passage": "tea and tea and tea", "question": "the", "choices": ["tea", "milk"]}
    (explanation,) = trian.explain([question])
    (matrix,) = (m for m in explanation.matrices if m.title == "Choice 1 aligned to the passage")
    assert matrix.columns == ["tea", "and"]
    assert sum(matrix.values[0]) == pytest.approx(1, abs=1e-5)


def test_knreader_without_knowledge(knreader):
    model = ablated(knreader, dplus_q=False, d_qplus=False, dplus_qplus=False, softmax="candidates")
    (explanation,) = model.explain(sample("knreader", 1))
    (interactions,) = explanation.matrices
    assert explanation.facts == []
    assert interactions.rows == ["story · question"]
    choices = map(explanation.question.choices.index, interactions.columns)
    expected = [explanation.probabilities[choice] for choice in choices]
    assert interactions.values[0] == pytest.approx(expected, abs=1e-5)


def test_knreader_shows_only_the_attention_that_it_uses(knreader):
    model = ablated(knreader, d_q=False, dplus_q=False, dplus_qplus=False)
    (explanation,) = model.explain(sample("knreader", 1))
    memory, interactions = explanation.matrices
    assert (memory.columns, interactions.rows) == (["(question)"], ["story · question⁺"])


def test_trian_leaves_out_what_is_ablated(trian):
    model = ablated(
        trian,
        use_relations=False,
        passage_answer_attention=False,
        question_answer_attention=False,
        layers=2,
    )
    for explanation in model.explain(sample("trian", 5)):
        assert not explanation.facts
        assert not explanation.passage.marked
        assert [each.title for each in explanation.matrices] == ["Passage aligned to the question"]
