"""The command, and the server around the bundled models."""

import gc
import importlib
import subprocess
import sys
import weakref

import pytest

import knreader_tf
from command_line.errors import UserError
from data_utils.records import Fact, Question
from reader_core.web.examples import read_examples
from reader_core.web.models import Knowledge, Models
from reader_core.web.server import listen
from reader_core.web.typed import typed_facts
from tests.files import ROOT
from tests.web.fakes import serving

READERS = ["knreader_tf", "openbook_tf", "trian_tf"]


def test_help_does_not_load_tensorflow():
    script = (
        "import runpy, sys\n"
        f"for name in {READERS}: runpy.run_module(name + '.serve', run_name='__main__')\n"
        "assert 'tensorflow' not in sys.modules"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "--help"], cwd=ROOT, text=True)
    assert output.count("--port='8501'") == len(READERS)


def test_a_port_that_is_taken_is_one_plain_error():
    with listen("127.0.0.1", 0) as first, pytest.raises(UserError, match="another --port"):
        listen("127.0.0.1", first.getsockname()[1])


def test_a_model_with_a_users_facts_is_freed():
    model = knreader_tf.load().with_facts([Fact("UsedFor", "tea", "drink")])
    model.predict([model.reader.example] * 2)
    graph = weakref.ref(model.answer.get_concrete_function().graph)
    del model
    gc.collect()
    assert graph() is None


@pytest.mark.thorough
def test_a_real_model_answers_through_the_server_as_it_does_alone():
    model = knreader_tf.load(facts=ROOT / "examples/facts.csv")
    questions = list(knreader_tf.read_questions(ROOT / "examples/cloze.jsonl"))
    expected = model.predict(questions)
    with serving(model) as server:
        assert knreader_tf.load(f"{server.address}/v1/models/reader").predict(questions) == expected


@pytest.mark.thorough
@pytest.mark.parametrize("name", READERS)
def test_each_example_is_answered_rightly_and_follows_its_edit(name):
    package = importlib.import_module(name)
    if name == "openbook_tf":
        from huggingface_hub import try_to_load_from_cache

        if not try_to_load_from_cache(package.Config.backbone, "config.json"):
            pytest.skip("the backbone has not been downloaded")
    models, sentences = Models(package.load(), 1), package.READER.takes_sentences
    for example in read_examples(package.READER):
        typed, (old, new, edited_answer) = "\n".join(example.facts), example.edit
        assert edited_answer != example.answer
        for text, answer in ((typed, example.answer), (typed.replace(old, new, 1), edited_answer)):
            facts = typed_facts({"facts": text}, sentences, 100)
            own = tuple(fact.subject for fact in facts) if sentences else ()
            question = Question(example.passage, example.question, example.choices, facts=own)
            details = models.evidence(question, Knowledge(() if sentences else facts))
            assert details["choices"][details["answer"]] == answer, text
