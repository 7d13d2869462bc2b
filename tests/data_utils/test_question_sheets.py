import csv
import datetime
import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from command_line.errors import UserError
from data_utils.containers import workbook
from data_utils.questions import read_questions
from data_utils.records import Question
from tests.files import write_workbook

HEADER = "passage,question,A,B,C,answer\n"
ROWS = '"Léa ran, then sat.",Who ran?,Max,Léa,Kim,B\nIt rained.,What fell?,snow,,rain,C\n'
QUESTIONS = [
    Question("Léa ran, then sat.", "Who ran?", ("Max", "Léa", "Kim"), 1, "1"),
    Question("It rained.", "What fell?", ("snow", "rain"), 1, "2"),
]
CELLS = list(csv.reader(io.StringIO(HEADER + ROWS)))


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8", **options):
        (tmp_path / "q.csv").write_bytes(text.encode(encoding))
        return list(read_questions(str(tmp_path / "q.csv"), **options))

    return write_and_read


def delimited(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_delimiters_and_encodings(read, delimiter, encoding):
    assert read(delimited(CELLS, delimiter), encoding) == QUESTIONS


@pytest.mark.parametrize(
    "text",
    [
        "Week 3 quiz,,,,,\n,,,,,\n" + HEADER + "Part one\n" + ROWS + ",,,,,\nTotal,,,,,2\n",
        "Context,Question Text,Option (A),Option (B),Option (C),Correct Answer (A-C)\n" + ROWS,
        "article,stem,choice_1,choice_2,choice_3,answerKey\n" + ROWS,
        "story,question,option,option,option,key\n" + ROWS,
        "text,question,Options,,,answer\n" + ROWS,
        "text,question,Options,,,answer\n,,A,B,C,\n" + ROWS,
        HEADER + ROWS.replace("\nIt", "\n" + HEADER + "It"),
        HEADER + ROWS.replace(",B\n", ",(b)\n").replace(",C\n", ",Option C\n"),
        HEADER + ROWS.replace(",B\n", ",léa\n").replace(",C\n", ",C. rain\n"),
        HEADER + ROWS.replace(",B\n", ",2\n").replace(",C\n", ",3.0\n"),
        HEADER + ROWS.replace("Max,Léa,Kim", "A) Max,B) Léa,C) Kim"),
        delimited([row[::-1] for row in CELLS], ","),
    ],
)
def test_sheets_as_people_lay_them_out(read, text):
    assert read(text) == QUESTIONS


@pytest.mark.parametrize(
    "cell",
    [
        "oak|elm|ash",
        "oak; elm; ash",
        "oak, elm, ash",
        "oak/elm/ash",
        "oak\nelm\n\nash",
        '["oak", "elm", "ash"]',
        "['oak' 'elm' 'ash']",
        "(A) oak (B) elm (C) ash",
        "1. oak\n2. elm\n3. ash",
    ],
)
def test_choices_in_one_cell(read, cell):
    (question,) = read(delimited([["question", "choices", "answer"], ["Which?", cell, "B"]], ","))
    assert (question.choices, question.answer) == (("oak", "elm", "ash"), 1)


def test_a_right_answer_among_wrong_ones_has_no_fixed_place(read):
    questions = read("question,correct answer,wrong 1,wrong 2\nA?,oak,elm,ash\nB?,ant,fly,bee\n")
    assert [(q.choices[q.answer], q.answer) for q in questions] == [("oak", 2), ("ant", 0)]


def test_facts_come_one_a_line(read):
    (question,) = read('question,A,B,facts\nWhich?,x,y,"Oaks,  too, grow.\n\nElms fall."\n')
    assert question.facts == ("Oaks, too, grow.", "Elms fall.")


def test_unused_columns_are_named(read, notes):
    read("Lesetext,question,A,B\nOnce.,Which?,x,y\n")
    assert notes[0].endswith("columns not used: 'Lesetext'")


def test_an_empty_passage_below_a_full_one_is_pointed_out(read, notes):
    assert not read(HEADER + ROWS.replace("It rained.", ""))[1].passage
    assert "q.csv:3: no passage in 1 of 2 rows" in notes[0]


def test_two_stray_quote_marks_do_not_join_rows(read):
    text = 'question,A,B\nWhich?,x,"y\nWho?,a,b\nHow long?,1,2"\n'
    assert [bool(q.error) for q in read(text, keep_errors=True)] == [True, False, False]


def numbered(*answers, choices="x,y,z"):
    return "question,A,B,C,answer\n" + "".join(f"Which?,{choices},{a}\n" for a in answers)


@pytest.mark.parametrize(
    ("text", "answers_from", "answers"),
    [
        (numbered(*[1] * 600, 3), None, [0] * 600 + [2]),
        (numbered(1, 2, 0, "", -1), None, [1, 2, 0, None, None]),
        (numbered(1, 2), 0, [1, 2]),
        (numbered(1, 2), 1, [0, 1]),
        (numbered(1, 7, choices="7,8,1"), None, [2, 0]),
        (numbered("A", "B", choices="an,the,a"), None, [0, 1]),
        (numbered("a", "the", choices="an,the,a"), None, [2, 1]),
    ],
)
def test_the_whole_sheet_shows_how_answers_are_written(read, text, answers_from, answers):
    assert [q.answer for q in read(text, answers_from=answers_from)] == answers


@pytest.mark.parametrize("text", [numbered(1, 2), numbered(0, 3, 1)])
def test_numbers_with_no_clear_start_refuse_the_file(read, text):
    with pytest.raises(UserError, match=r"q\.csv:\d: .*--answers_from"):
        read(text, keep_errors=True)


BAD_ROWS = {
    "found 7 cells": "Then, it hailed.,What fell?,a,b,c,A",
    "' it hailed.' starts a cell": "Then, it hailed.,What fell?,hail,snow,",
    "keep an empty cell": "Hail.,What fell?,hail,snow,A",
    "does not close": '"Hail.,What fell?,hail,snow,,A',
    "'C' is not one of the choices": "Hail.,What fell?,hail,snow,,C",
    "choice 2 is #N/A": "Hail.,What fell?,hail,#N/A,,A",
    "only one choice": "Hail.,What fell?,hail,,,A",
    "is just 3": "Hail.,3,hail,snow,,A",
    "has no choices": ",What fell?,,,,",
}


@pytest.mark.parametrize("message", BAD_ROWS)
def test_one_bad_row_does_not_cost_the_sheet(read, message):
    text = HEADER + BAD_ROWS[message] + "\n" + ROWS
    bad, *good = read(text, keep_errors=True)
    assert message in bad.error and bad.origin.endswith("q.csv:2") and bad.id == "1"
    assert [question.choices for question in good] == [question.choices for question in QUESTIONS]
    with pytest.raises(UserError, match=r"q\.csv:2: "):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\t".join("abcdefgh") + "\n", "a sheet needs a header row"),
        ("Quiz\nquestion,left,right\n", "2: found 'question', 'left', 'right'"),
        ("question,A,B,answer,Answer\n", "given twice"),
        ("%PDF-1.4", "this is a PDF"),
    ],
)
def test_a_file_with_no_clear_header_is_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, keep_errors=True)


def test_quote_marks_in_unquoted_cells_are_text(read):
    (question,) = read('passage\tquestion\tA\tB\n"Run!" she said.\tWho?\tshe\the\n')
    assert question.passage == '"Run!" she said.'


TEXTS = st.text("xé\"',;|\t\n ", max_size=8).map(lambda middle: f"W{middle}z")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(*[TEXTS] * 4), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_any_text_survives_a_spreadsheet(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    table = [["passage", "question", "A", "B", "answer"], *([*row, "B"] for row in rows)]
    path.write_bytes(delimited(table, delimiter).encode())
    # Spaces before a line break are not kept.
    found = [(q.passage, q.question, *q.choices) for q in read_questions(str(path))]
    assert [[*map(str.split, row)] for row in found] == [[*map(str.split, row)] for row in rows]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 110), st.integers(0, 20), st.text('\t\n ",;|#1A[{(\0', max_size=4))
def test_an_edited_sheet_is_read_or_refused(tmp_path_factory, start, length, insert):
    path, text = tmp_path_factory.getbasetemp() / "edited.csv", HEADER + ROWS
    path.write_bytes((text[:start] + insert + text[start + length :]).encode())
    try:
        for q in read_questions(str(path), keep_errors=True):
            assert q.error or (all(q.choices) and q.answer in (None, *range(len(q.choices))))
    except UserError as error:
        assert "edited.csv" in str(error)


def test_every_visible_sheet_of_questions_is_read(tmp_path):
    def hide(book):
        book["Old"].sheet_state = "hidden"

    sheets = {"Notes": [["Hello"]], "One": CELLS[:2], "Old": CELLS, "Two": [[], *CELLS[::2]]}
    questions = list(read_questions(write_workbook(tmp_path / "q.xlsx", sheets, hide)))
    assert questions == QUESTIONS
    assert questions[1].origin.endswith("q.xlsx[Two]:3")


def test_cells_are_read_as_a_workbook_shows_them(tmp_path):
    def format_cells(book):
        book["Quiz"].merge_cells("A2:A3")
        book["Quiz"]["C3"].number_format = "0%"

    rows = [
        CELLS[0],
        ["Shared.", "Which?", 3.0, True, datetime.datetime(2020, 5, 1), "A"],
        [None, "Which?", 0.07, 0.1 + 0.2, None, "B"],
        [None, "Which?", "=1+1", "x", "y", "B"],
    ]
    path = write_workbook(tmp_path / "q.xlsx", {"Quiz": rows}, format_cells)
    first, second, third = read_questions(path, keep_errors=True)
    assert first.choices == ("3", "TRUE", "2020-05-01")
    assert (second.passage, second.choices) == ("Shared.", ("7%", "0.3"))
    assert not third.passage and "a formula with no result" in third.error


def test_a_damaged_or_swollen_workbook_is_refused(tmp_path, monkeypatch):
    path = write_workbook(tmp_path / "q.xlsx", {"Quiz": CELLS})
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "q.xlsx").read_bytes()[:-30])
    with pytest.raises(UserError, match="truncated or corrupt"):
        list(read_questions(str(tmp_path / "cut.xlsx")))
    monkeypatch.setattr(workbook, "MAX_CELLS", 10)
    with pytest.raises(UserError, match="limit of 10 cells"):
        list(read_questions(path))
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/padding.xml", bytes(workbook.MAX_UNPACKED_BYTES))
    with pytest.raises(UserError, match="limit of 100,000,000 unpacked bytes"):
        list(read_questions(path))
