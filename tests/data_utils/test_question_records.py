import gzip
import json
import os
import subprocess
import sys
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from command_line.errors import UserError
from data_utils.questions import question_from_mapping, read_questions
from tests.files import ROOT, write_parquet

GOOD = {"question": "Which?", "choices": ["oak", "elm"], "answer": 1}
LABELLED = [{"label": "1", "text": "oak"}, {"label": "2", "text": "elm"}]
RECORDS = {
    "other names": {"query": "Which?", "options": ["oak", "elm"], "label": 1},
    "a letter": GOOD | {"answer": "B"},
    "ARC": {"question": {"stem": "Which?", "choices": LABELLED}, "answerKey": "2", "fact1": "No."},
    "Hugging Face": {
        "question_stem": "Which?",
        "choices": {"text": ["oak", "elm"], "label": ["A", "B"]},
        "answerKey": "B",
    },
    "by letter": {"question": "Which?", "options": {"A": "oak", "B": "elm"}, "answer": "B"},
    "a field each": {"sentence": "Which?", "option1": "oak", "option2": "elm", "answer": "2"},
    "marked": {
        "question": "Which?",
        "answers": [{"text": "oak"}, {"text": "elm", "correct": True}],
    },
}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "q").write_bytes(text.encode(errors="surrogateescape"))
        return list(read_questions(str(tmp_path / "q"), **options))

    return write_and_read


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_every_container_maps_fields_alike(read, tmp_path, record):
    questions = [
        question_from_mapping(record, "here"),
        *read(lines(record)),
        *read(json.dumps(record, indent=1)),
        *read(json.dumps([record])),
        *read(json.dumps({"version": 1, "data": [record]}, indent=1)),
    ]
    if "answers" not in record:
        questions += read_questions(write_parquet(tmp_path / "q.parquet", [record]))
    found = {(q.passage, q.question, q.choices, q.answer, q.facts) for q in questions}
    assert found == {("", "Which?", ("oak", "elm"), 1, ())}


def test_hugging_face_rows_of_race_and_cbt(read):
    race = {"example_id": "high3.txt", "article": "A.", "question": "Q", "options": ["x", "y"]}
    assert [(q.id, q.kind, q.case_blind) for q in read(lines(race, race))] == [
        ("high3.txt,0", "high", False),
        ("high3.txt,1", "high", False),
    ]
    row = {"sentences": ["A .", "B ."], "question": "XXXXX", "options": ["", "x", "Al", "al"]}
    (cbt,) = read(lines(row | {"answer": "Al"}))
    assert (cbt.passage, cbt.choices, cbt.answer) == ("A . B .", ("x", "Al", "al"), 1)
    assert cbt.is_answer(2)


def test_questions_that_share_a_passage(read):
    asked = {"question": "Who?", "choice": ["M", "the woman"], "answer": "the woman"}
    dream = read(json.dumps([[["M: Hi.", "W: Bye."], [asked, asked], "5-1"]], indent=1))
    assert [(q.id, q.passage, q.answer) for q in dream] == [
        (f"5-1,{n}", "M: Hi.\nW: Bye.", 1) for n in range(2)
    ]
    (nested,) = read(lines({"text": "Once.", "questions": [GOOD]}))
    assert nested.passage == "Once."


def test_a_list_on_one_long_line(read):
    assert len(read(json.dumps([GOOD | {"passage": "word " * 20_000}] * 60))) == 60


def test_facts_are_tidied(read):
    (question,) = read(lines(GOOD | {"facts": ["Oaks\n grow.", " ", "Elms fall."]}))
    assert question.facts == ("Oaks grow.", "Elms fall.")


def test_numbers_are_indexes_from_0_unless_told(read, notes):
    assert [q.answer for q in read(lines(GOOD, GOOD | {"answer": -1}))] == [1, None]
    assert read(lines(GOOD), answers_from=1)[0].answer == 0
    assert not notes
    assert read(lines(GOOD | {"choices": ["1", "5"]}))[0].answer == 1
    assert "taken as an index" in notes[0]


def test_other_rows_show_whether_a_letter_is_a_letter(read):
    unclear = GOOD | {"choices": ["the", "a"], "answer": "A"}
    with pytest.raises(UserError, match=r"q:1: .*ambiguous"):
        read(lines(unclear))
    assert read(lines(unclear, GOOD | {"answer": "B"}))[0].answer == 0
    assert read(lines(unclear, GOOD | {"answer": "elm"}))[0].answer == 1


BAD_ROWS = {
    "not valid JSON": '{"question": "Which?",',
    "Expecting value": "oops",
    "given twice": '{"id": 1, "id": 2}',
    "not UTF-8": '{"question": "café caf\udce9", "choices": ["a", "b"]}',
    '"choices" is missing': json.dumps({"question": "Which?"}),
    "choice 2 is empty": json.dumps(GOOD | {"choices": ["oak", ""]}),
    "limit of 64": json.dumps(GOOD | {"choices": [*map(str, range(65))]}),
    "limit of 100": json.dumps(GOOD | {"facts": ["Oaks grow."] * 101}),
    "limit of 1,000,000": json.dumps(GOOD | {"facts": ["x" * 20_000] * 51}),
}


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("message", BAD_ROWS)
def test_one_bad_line_does_not_cost_the_file(read, message, place):
    text = lines(*[GOOD] * place) + BAD_ROWS[message] + "\n" + lines(GOOD, GOOD)
    questions = read(text, keep_errors=True)
    bad = questions.pop(place)
    assert message in bad.error and bad.origin.endswith(f"q:{place + 1}")
    assert [question.answer for question in questions] == [1] * (place + 2)


def test_a_bad_item_keeps_its_line_and_its_sound_fields(read):
    items = [json.dumps(item) for item in (GOOD, GOOD | {"id": "x", "answer": 9}, 7, GOOD)]
    first, bad, number, last = read("[\n" + ",\n".join(items) + "\n]", keep_errors=True)
    assert (bad.id, bad.question, bad.choices, bad.answer) == ("x", "Which?", ("oak", "elm"), None)
    assert bad.origin.endswith("q:3") and number.origin.endswith("q:4")
    assert [bool(q.error) for q in (first, bad, number, last)] == [False, True, True, False]


def test_a_broken_list_is_a_fault_of_the_file(read):
    with pytest.raises(UserError, match=r"q:3: not valid JSON"):
        read(f"[\n{json.dumps(GOOD)},\n{{", keep_errors=True)


CBT = "1 Al ran .\n2 Bo sat .\n3 XXXXX ran .\tAl\t\tAl|Bo\n\n"
XML = '<question text="Who?"><answer text="Al" correct="True"/><answer text="Bo"/></question>\n'
MCTEST = "mc\tby\tAl ran.\tone: Who?\ta\tb\tc\td\n"


@pytest.mark.parametrize(
    "text",
    [
        CBT + CBT.replace("2 Bo sat .\n", "") + CBT,
        CBT + CBT.replace("\tAl\t", "\tCy\t") + CBT,
        CBT + CBT.partition("3")[0] + CBT,
        f"<instance><text>Al ran.</text>{XML}{XML.replace('True', 'Maybe')}{XML}</instance>",
        MCTEST + MCTEST.replace("\td", "") + MCTEST,
    ],
)
def test_one_bad_question_does_not_cost_a_data_set(read, text):
    assert [bool(q.error) for q in read(text, keep_errors=True)] == [False, True, False]


def test_standard_input_is_not_read_ahead(monkeypatch):
    unclear = GOOD | {"choices": ["the", "a"], "answer": "A"}
    reading_end, writing_end = os.pipe()
    os.set_blocking(reading_end, False)  # Reading ahead then ends the input, and does not hang.
    with os.fdopen(reading_end) as stdin, os.fdopen(writing_end, "w") as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        questions = read_questions("-", keep_errors=True)
        for line, is_bad in [("oops\n", True), (lines(unclear), True), (lines(GOOD), False)]:
            print(line, end="", file=pipe, flush=True)
            assert bool(next(questions).error) == is_bad


def test_over_long_rows_are_not_kept(tmp_path):
    row = lines(GOOD | {"passage": "x" * 2_000_000}).encode()
    (tmp_path / "q.gz").write_bytes(gzip.compress(row, 1) * 60)
    tracemalloc.start()
    questions = list(read_questions(str(tmp_path / "q.gz"), keep_errors=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ["limit of 400,000 characters" in question.error for question in questions] == [
        True
    ] * 60
    assert peak < 60_000_000  # The rows have 120 MB.


def test_parquet_that_is_damaged_or_swells_is_refused(tmp_path):
    path = tmp_path / "q.parquet"
    repeats = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 1_000_000])
    pq.write_table(pa.table({"choices": pa.ListArray.from_arrays([0, 1000], repeats)}), path)
    with pytest.raises(UserError, match="limit of 500,000,000 unpacked bytes"):
        list(read_questions(str(path)))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match="truncated or corrupt"):
        list(read_questions(str(path)))


def test_heavy_libraries_wait_until_they_are_needed():
    code = "import sys, data_utils.questions, data_utils.facts; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "data_utils.facts" in modules
    assert {"ftfy", "numpy", "openpyxl", "pyarrow", "spacy"}.isdisjoint(modules)
