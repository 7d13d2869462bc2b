"""Questions as people type them, questions that they get wrong, and the limits."""

import dataclasses
import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import knreader_tf
import trian_tf
from command_line.errors import UserError
from data_utils.records import Question
from knreader_tf.words import tokenize
from tests.files import finish, start, write_questions
from tests.tiny import random_questions


@pytest.fixture(params=["knreader", "trian"])
def model(request):
    return request.getfixturevalue(request.param)


def tokens(text):
    found = tokenize(tf.constant([text]))
    return " ".join(word.decode() for word in tf.gather(found.types, found.type_ids).numpy())


def test_prose_and_treebank_text_give_the_same_tokens():
    prose = "“I can’t,” said Mr. O'Hara (at 10:30)—the dogs’ well-fed owner… ‘Cannot you, ____?’"
    treebank = (
        "`` I ca n't , '' said Mr. O'Hara -LRB- at 10:30 -RRB- -- the dogs ' well-fed owner ... "
        "` Can not you , XXXXX ? '"
    )
    assert (
        tokens(prose)
        == tokens(treebank)
        == (
            "\" I ca n't , \" said Mr O'Hara ( at 10:30 ) -- the dogs ' well-fed owner ... "
            "' Can not you , XXXXX ? '"
        )
    )


TIDY = Question(
    'The girl said, "It\'s a café -- not a shed." A turik lay by the door, and a lidak.',
    "To cut, the girl took the XXXXX .",
    ("lidak", "turik"),
)
TYPED = [
    {"passage": "The girl said, “It’s a café—not a shed.” A turik lay by the door, and a lidak."},
    {"passage": unicodedata.normalize("NFD", TIDY.passage)},
    {"passage": "\ufeff" + TIDY.passage.replace(" -- ", " – ").replace("A t", "A\u00a0t")},
    {"passage": TIDY.passage.replace(" -- ", " - ").replace(", and", ",\r\n\tand")},
    {"choices": (" lidak", "turik\n")},
]
TYPED_CLOZE = [
    {"question": "To cut, the girl took the xxxxx."},
    {"question": "To cut,the girl took the ________."},
    *(
        {"question": f"To cut, the girl took the {blank} ."}
        for blank in ("_", "[MASK]", "___1___", "....")
    ),
    {"choices": ("Lidak", "TURIK")},
    {"choices": ("“lidak”", "turik.")},
]


def assert_same_answers(model, variations):
    expected, *others = model.predict([TIDY, *(dataclasses.replace(TIDY, **v) for v in variations)])
    for variation, other in zip(variations, others, strict=True):
        assert other.probabilities == pytest.approx(expected.probabilities, abs=1e-6), variation


def test_typed_prose_gives_the_tidy_texts_answer(model):
    assert_same_answers(model, TYPED)


def test_typed_blanks_and_choices_give_the_tidy_texts_answer(knreader):
    assert_same_answers(knreader, TYPED_CLOZE)
    assert knreader.predict([TIDY])[0].answer == "turik"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"passage": " \n"}, "the passage is empty"),
        ({"question": ""}, "the question is empty"),
        ({"choices": ()}, "there are no choices"),
        ({"choices": ("turik", " ")}, "a choice is empty"),
        ({"passage": "turik \ud800"}, "not valid UTF-8"),
        ({"choices": ("turik",) * 65}, "more choices than the limit of 64"),
        ({"passage": "turik " * 20_001}, "the passage is over the limit of 20,000 tokens"),
        ({"passage": "a" * 2_000_001}, "the passage is over the limit of 2,000,000 bytes"),
        ({"question": "XXXXX" + " a" * 1000}, "the question is over the limit of 1,000 tokens"),
        ({"choices": ("turik", "a " * 1001)}, "a choice is over the limit of 1,000 tokens"),
    ],
)
def test_a_bad_question_is_refused_with_its_place(model, changes, message):
    bad = dataclasses.replace(TIDY, origin="mine.jsonl:2", **changes)
    for questions in ([TIDY, bad], [bad]):
        with pytest.raises(UserError, match=f"^mine.jsonl:2: .*{message}"):
            model.predict(questions)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question": "What did she take?"}, "no blank"),
        ({"question": "The XXXXX took the ____."}, "more than one blank"),
        ({"choices": ("turik", "the door")}, "several words"),
        ({"choices": ("turik", "knife")}, 'the choice "knife" is not in the passage'),
    ],
)
def test_a_question_that_is_no_cloze_is_refused(knreader, changes, message):
    with pytest.raises(UserError, match=message):
        knreader.predict([dataclasses.replace(TIDY, **changes)])


def test_text_in_another_script_is_refused(model):
    question = Question("Кот сидел на крыше", "Где ____ ?", ("Кот", "крыше"))
    with pytest.raises(UserError, match="knows none of these words"):
        model.predict([question])


def test_a_papers_reader_says_that_it_cannot_take_a_questions_own_facts(model):
    with pytest.raises(UserError, match="cannot take a question's own facts"):
        model.predict([dataclasses.replace(TIDY, facts=("A turik cuts.",))])


@pytest.mark.parametrize(
    ("passage_tokens", "choices"), [(20_000, ("a",) * 21), (1000, ("a " * 1000,) * 41)]
)
def test_trian_refuses_what_is_too_large_in_combination(trian, passage_tokens, choices):
    with pytest.raises(UserError, match=r"times the number of choices .*over the limit"):
        trian.predict([Question("the " * passage_tokens, "What?", choices)])


@pytest.mark.parametrize("name", ["knreader", "trian"])
def test_order_of_choices_and_batch_mates_change_nothing(name, request):
    model = request.getfixturevalue(name)
    pool = list(knreader_tf.read_questions("sample:cloze_dev.jsonl"))[:30] + random_questions(5, 30)

    @settings(max_examples=25)
    @given(st.sampled_from(pool), st.lists(st.sampled_from(pool), max_size=5), st.data())
    def check(question, mates, data):
        order = data.draw(st.permutations(range(len(question.choices))))
        shuffled = dataclasses.replace(question, choices=tuple(question.choices[i] for i in order))
        (alone,) = model.predict([question])
        among = model.predict([*mates, shuffled])[-1]
        assert among.probabilities == pytest.approx(
            [alone.probabilities[i] for i in order], abs=1e-5
        )

    check()


def test_a_long_question_alone_is_answered_as_in_a_batch(model):
    """One question has a graph of its own, whose loops must carry on from block to block."""
    filler = " ".join(question.passage for question in random_questions(6, 20))
    question = Question(
        f"{filler} {TIDY.passage} {filler}",
        f"{filler[:200]} {TIDY.question}",
        (*TIDY.choices, "door"),
    )
    (alone,), (among, _) = model.predict([question]), model.predict([question, TIDY])
    assert alone.probabilities == pytest.approx(among.probabilities, abs=1e-5)
    assert 1e-3 < max(alone.probabilities) < 1 - 1e-5


def test_any_text_gets_probabilities_or_a_clear_error(model):
    text = st.text(
        st.sampled_from("ab '\".-_|\\/\t\0\u0301\u200b😀X") | st.characters(), max_size=12
    )

    @settings(max_examples=150)
    @given(text, text, st.lists(text, max_size=3))
    def check(passage, question, choices):
        try:
            (prediction,) = model.predict(
                [Question(f"{passage} {' '.join(choices)}", f"{question} ____", tuple(choices))]
            )
        except UserError:
            return
        assert sum(prediction.probabilities) == pytest.approx(1, abs=1e-5)

    check()


def test_just_below_the_limits_works_at_paper_size_in_bounded_memory(tmp_path):
    words = [f"w{number}x" for number in range(2000)]
    passage, question = " ".join(words * 10), "the XXXXX " + " ".join(words[:998])
    longest = [
        Question(passage, question, tuple(words[:20])),
        Question(" ".join(words * 3), question, tuple(words[:64])),
        Question(passage, question, (" ".join(words[:100]),) * 20),
    ]
    path = write_questions(tmp_path / "long.jsonl", [*longest, *random_questions(0, 63)])
    result = finish(start("tests.capped_prediction", path))
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [package.__name__ for package in (knreader_tf, trian_tf)]
