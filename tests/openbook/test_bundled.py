"""The bundled adapter, and the questions that are made for it."""

import dataclasses
import random

import pytest

import openbook_tf
from openbook_tf.mix.rule_questions import rule_questions
from openbook_tf.reader import READER
from reader_core.runs.arrays import load_arrays
from reader_core.runs.folder import RunFolder
from reader_core.web.examples import read_examples
from tests.files import ROOT


def test_it_is_small_and_is_what_its_flagfile_trains():
    folder = RunFolder(READER, READER.bundled_model)
    assert sum(path.stat().st_size for path in folder.path.iterdir()) <= 15e6
    assert len(load_arrays(folder.facts_file)["triples"]) == 0
    assert folder.config() == openbook_tf.read_config("flags/openbook/bundled.cfg", threads=1)


def test_no_everyday_question_is_trained_on():
    def texts(questions):
        return {(each.passage, each.question, frozenset(each.choices)) for each in questions}

    made = rule_questions(1000, random.Random(0))
    assert all(len(set(each.choices)) == len(each.choices) > each.answer for each in made)
    written = openbook_tf.read_questions(ROOT / "openbook_tf/mix/written_questions.jsonl")
    trained_on = texts([*made, *written])
    for name in ("everyday", "everyday_test"):
        assert not trained_on & texts(openbook_tf.read_questions(ROOT / f"examples/{name}.jsonl"))


@pytest.mark.thorough
def test_editing_a_fact_changes_the_answer_to_each_of_the_pages_examples():
    """This downloads the backbone."""
    model = openbook_tf.load()
    for example in read_examples(READER):
        old, new, changed_answer = example.edit
        asked = openbook_tf.Question(
            *example[1:3], tuple(example.choices), facts=tuple(example.facts)
        )
        edited = dataclasses.replace(asked, facts=tuple(f.replace(old, new) for f in asked.facts))
        answers = [prediction.answer for prediction in model.predict([asked, edited])]
        assert answers == [example.answer, changed_answer]
