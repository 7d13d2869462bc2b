import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from command_line.errors import UserError
from data_utils import tagging
from data_utils.cache import CACHE_VARIABLE
from data_utils.spacy_pipeline import load_tagger, pipeline_digest, pipeline_path
from data_utils.tagging import Tagged, tag_texts, tag_tokens
from tests.files import needs_pipeline

PIPELINE = "en_core_web_sm"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def blank_pipeline(tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path / "blank")
    return tmp_path / "blank"


@needs_pipeline
def test_tags_entities_and_lemmas():
    assert tag_texts([" She bought\n\ntwo  apples in London.", " "], PIPELINE) == [
        Tagged(
            ["She", "bought", "two", "apples", "in", "London", "."],
            ["PRP", "VBD", "CD", "NNS", "IN", "NNP", "."],
            ["", "", "CARDINAL", "", "", "GPE", ""],
            ["she", "buy", "two", "apple", "in", "London", "."],
        ),
        Tagged([], [], [], []),
    ]


@needs_pipeline
def test_given_tokens_stay_whole():
    sentences = [["The", "milk-white", "horses", "ran"], []]
    assert tag_tokens(sentences, PIPELINE) == [["DT", "JJ", "NNS", "VBD"], []]


@needs_pipeline
@settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.text(max_size=30), max_size=5))
def test_any_text_keeps_its_characters_and_its_place(texts):
    results = tag_texts(texts, PIPELINE)
    for text, tagged in zip(texts, results, strict=True):
        assert "".join(tagged.tokens) == "".join(text.split())
        assert len(set(map(len, tagged))) == 1
    assert tag_texts(texts, PIPELINE) == results


@needs_pipeline
def test_each_distinct_text_is_tagged_once(monkeypatch):
    tagger, seen = load_tagger(PIPELINE), []
    make_doc = tagger.make_doc
    monkeypatch.setattr(tagger, "make_doc", lambda text: seen.append(text) or make_doc(text))
    monkeypatch.setattr(tagging, "_BATCH_CHARACTERS", 4)
    monkeypatch.setattr(tagging, "_COMMIT_CHARACTERS", 8)
    texts = ["badger", "owl", "badger", "ox", "heron"]
    assert [tagged.tokens for tagged in tag_texts(texts, PIPELINE)] == [[text] for text in texts]
    tag_texts(["owl", "wren"], PIPELINE)
    assert sorted(seen) == ["badger", "heron", "owl", "ox", "wren"]


@needs_pipeline
def test_a_cached_call_does_not_import_spacy():
    expected = tag_texts(["Owls hunt."], PIPELINE)
    code = (
        "import sys; from data_utils.tagging import tag_texts;"
        f"print(tag_texts(['Owls hunt.'], {PIPELINE!r}), 'spacy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == f"{expected} False"


@needs_pipeline
def test_the_cache_can_be_left_alone(cache):
    assert tag_texts(["Owls hunt."], PIPELINE, cache=False)[0].tokens == ["Owls", "hunt", "."]
    assert not cache.exists()


@needs_pipeline
def test_a_pipeline_loads_once_by_name_or_path_without_its_parser():
    assert load_tagger(PIPELINE) is load_tagger(pipeline_path(PIPELINE))
    assert "parser" not in load_tagger(PIPELINE).component_names


@needs_pipeline
def test_an_overlong_text_is_refused():
    with pytest.raises(UserError, match="at most 1,000,000"):
        tag_texts(["word " * 300_000], PIPELINE)


def test_a_missing_pipeline_names_the_install_command():
    with pytest.raises(UserError, match="python -m spacy download en_core_web_xl"):
        tag_texts(["Owls hunt."], "en_core_web_xl")


def test_a_pipeline_without_a_tagger_names_the_install_command(blank_pipeline):
    with pytest.raises(UserError, match=r"no tagger.*python -m spacy download en_core_web_sm"):
        tag_texts(["Owls hunt."], str(blank_pipeline))


def test_the_digest_follows_content_not_place(blank_pipeline, tmp_path):
    copy = shutil.copytree(blank_pipeline, tmp_path / "copy")
    assert pipeline_digest(copy) == pipeline_digest(blank_pipeline)
    (copy / "tokenizer").write_bytes((copy / "tokenizer").read_bytes()[::-1])
    assert pipeline_digest(copy) != pipeline_digest(blank_pipeline)
