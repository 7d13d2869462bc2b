import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from command_line.errors import UserError
from data_utils.questions import question_from_mapping, read_questions
from data_utils.records import Question

FIELDS = {"passage": "A bird.", "question": "Its XXXXX?", "choices": ["head", "wing"]}
STORY = "".join(f"{n} Line {n} .\n" for n in range(1, 21))
CBT = STORY + "21 XXXXX ran .\tTom\t\tAnn|Tom|tom||\n\n"
MCSCRIPT = """<?xml version="1.0" ?>
<!DOCTYPE data SYSTEM "MCScript.dtd">
<data>
  <instance id="3"><text>No questions.</text><questions/></instance>
  <instance id="4"><text>Tea &amp; cake.</text><questions>
    <question id="7" text="What?" type="commonsense">
      <answer correct="False" id="0" text="Milk"/>
      <answer correct="True" id="1" text="Tea"/>
    </question>
  </questions></instance>
</data>
"""
MCTEST = "mc.0\tAuthor: 1\tOne.\\newlineTwo.\tone: Who?\ta\tb\tc\td\tmultiple: Why?\te\tf\tg\th\r\n"
RACE = json.dumps(
    {"answers": ["B"], "options": [["x", "y"]], "questions": ["It is _ ."], "article": "Text."}
)


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, name="q.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return list(read_questions(str(tmp_path / name)))

    return write_and_read


def json_line(**changes):
    return json.dumps(FIELDS | changes) + "\n"


def test_cbt_keeps_order_and_case_and_drops_empty_candidates(read):
    first, second = read(CBT + CBT.replace("\tTom\t", "\ttom\t"))
    passage = " ".join(f"Line {n} ." for n in range(1, 21))
    assert first == Question(passage, "XXXXX ran .", ("Ann", "Tom", "tom"), 1, "1")
    assert (second.answer, second.id) == (2, "2")
    assert second.origin.endswith("q.txt:43")
    assert second.passage is first.passage


def test_cbt_may_be_unlabelled(read):
    assert read(CBT.replace("\tTom\t", "\t\t"))[0].answer is None


@pytest.mark.parametrize("text", [CBT, MCSCRIPT, json_line(answer=1) * 2])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.rstrip(),
        lambda text: text.replace("\n", " \n"),
        lambda text: text.replace("Line ", "Line\xa0").replace("A bird", "A\xa0bird"),
    ],
)
def test_a_resaved_file_gives_the_same_questions(read, text, resave):
    assert read(resave(text)) == read(text)


def test_json_lines(read):
    first, second = read(
        json_line(id=0, type="text", answer=1) + "\n" + json_line(choices=[*"abc"])
    )
    assert first == Question("A bird.", "Its XXXXX?", ("head", "wing"), 1, "0", "text")
    assert second == Question("A bird.", "Its XXXXX?", ("a", "b", "c"), None, "2")
    assert second.origin.endswith("q.txt:3")


@pytest.mark.parametrize(
    ("choices", "answer", "index"),
    [
        (["Wing", "wing"], "wing", 1),
        (["head", "wing"], " WING ", 1),
        (["tea", "café"], "cafe\u0301", 1),
        (["head", "wing"], "1", 1),
        (["head", "wing"], 1.0, 1),
        (["1", "0"], "1", 0),
        (["1", "0"], 1, 1),
        ([1990, 1991], "1991", 1),
        (np.array(["head", "wing"]), np.int64(1), 1),
    ],
)
def test_an_answer_is_an_index_or_a_text(choices, answer, index):
    mapping = FIELDS | {"choices": choices, "answer": answer}
    assert question_from_mapping(mapping, "here").answer == index


def test_mcscript(read):
    (question,) = read(MCSCRIPT)
    assert question == Question("Tea & cake.", "What?", ("Milk", "Tea"), 1, "4,7", "commonsense")
    assert question.origin.endswith("q.txt:6")


def test_mcscript_may_be_unlabelled(read):
    text = MCSCRIPT.replace('correct="False"', "").replace('correct="True"', "")
    assert read(text)[0].answer is None


def test_mctest_takes_answers_from_beside_it(read, tmp_path):
    assert [question.answer for question in read(MCTEST, "mc.tsv")] == [None, None]
    (tmp_path / "mc.ans").write_text("B\tD\n")
    assert read(MCTEST, "mc.tsv") == [
        Question("One.\nTwo.", "Who?", tuple("abcd"), 1, "mc.0,0", "one"),
        Question("One.\nTwo.", "Why?", tuple("efgh"), 3, "mc.0,1", "multiple"),
    ]
    with pytest.raises(UserError, match=r"mc\.ans: 1 lines of answers for 2 stories"):
        read(MCTEST * 2, "mc.tsv")


@pytest.mark.parametrize("packing", [None, "gztar", "zip"])
def test_race_is_read_one_split_at_a_time(tmp_path, packing):
    root = tmp_path / "data"
    for name in ("train/middle/1.txt", "train/high/2.txt", "dev/high/3.txt"):
        (root / "RACE" / name).parent.mkdir(parents=True)
        (root / "RACE" / name).write_text(RACE)
    path = shutil.make_archive(str(root), packing, root) if packing else str(root)
    assert list(read_questions(f"{path}/RACE/train")) == [
        Question("Text.", "It is _ .", ("x", "y"), 1, "high2.txt,0", "high"),
        Question("Text.", "It is _ .", ("x", "y"), 1, "middle1.txt,0", "middle"),
    ]
    assert [question.id for question in read_questions(f"{path}/RACE/dev")] == ["high3.txt,0"]
    with pytest.raises(UserError, match=r"several splits.*RACE/dev, .*RACE/train"):
        list(read_questions(path))


BAD_FILES = {
    " the file is empty": " \n",
    " there are no questions": "<data/>",
    "1: found 'Once', but a sheet needs": "Once",
    "2: not valid JSON": json_line() + "{",
    "1: not valid JSON .*recursion": '{"a":' + "[" * 10_000,
    "1: .*'id' is given twice": '{"id": 1, "id": 2}',
    "1: the question is empty": json_line(question=None),
    "1: the choices must be a list": json_line(choices="head"),
    "1: the question has no choices": json_line(choices=[]),
    "1: choice 2 is empty": json_line(choices=["a", " "]),
    "1: the passage holds .* surrogate": json_line(passage="\ud800"),
    "1: the answer 2 .* from 0 to 1.*--answers_from=1": json_line(answer=2),
    "1: the answer True": json_line(answer=True),
    "1: the answer 'tail' is not": json_line(answer="tail"),
    "1: .* fits several": json_line(choices=["Wing", "wing"], answer="WING"),
    "1: .* an index or a choice": json_line(choices=[1, 2], answer=1),
    "20: the file ends before": STORY,
    "5: .* starts with 5": CBT.replace("5 Line 5 .\n", ""),
    "21: expected the question": STORY + "21 XXXXX ran .\tTom",
    "21: the answer 'Sam' is not": CBT.replace("\tTom\t", "\tSam\t"),
    "23: the story before": CBT.replace("\t", " ") + CBT,
    "6: one answer must be .* not 2": MCSCRIPT.replace("False", "True"),
    "7: .*undefined entity": MCSCRIPT.replace("Milk", "caf&eacute;"),
    "11: not valid XML": MCSCRIPT.replace("</data>", ""),
    "1: a <question> must be in": "<data><question/></data>",
    "1: custom XML entities": '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><a>&d;</a>',
    "1: found 12 tab-separated": MCTEST.replace("\th", ""),
    "1: .*differ in length": RACE.replace('["B"]', '["B", "A"]'),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_input_is_refused_with_its_place(read, message):
    with pytest.raises(UserError, match=rf"q\.txt:{message}"):
        read(BAD_FILES[message])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from([CBT, MCSCRIPT, MCTEST, RACE, json_line(answer=1)]), st.data())
def test_an_edited_file_is_read_or_refused(tmp_path_factory, text, data):
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 20))
    insert = data.draw(st.text('\t\n |"<>/&{}[],:1aé\0', max_size=4))
    path = tmp_path_factory.getbasetemp() / "edited.txt"
    path.write_bytes((text[:start] + insert + text[end:]).encode())
    try:
        for question in read_questions(str(path)):
            assert question.question and question.id and all(question.choices)
            assert question.answer in (None, *range(len(question.choices)))
    except UserError as error:
        assert "edited.txt" in str(error)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "1", "²"])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from([*FIELDS, "answer", "id", "type"]), SCALARS | st.lists(SCALARS, max_size=3))
def test_any_value_in_a_mapping_is_read_or_refused(key, value):
    try:
        question = question_from_mapping(FIELDS | {"answer": 0, key: value}, "here")
        assert question.answer in (None, *range(len(question.choices)))
    except UserError as error:
        assert str(error).startswith("here: ")
