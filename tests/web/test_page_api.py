"""What the page calls."""

import csv
import io
import tempfile

import openpyxl
import pytest

from data_utils.records import Fact
from tests.web.fakes import AnsweringModel, FullModel, SentenceReader, TripleReader, wait_until

FORM = {"passage": "A cup.", "question": "What is in it?", "choices": "milk\n\n tea \n"}
QUIZ = "question,A,B,answer\nWhich drink?,milk,tea,B\n,x,y,A\n=Which pet?,cat,dog,B\n"


def answer(server, **changes):
    details = server.post("/api/ask", json=FORM | changes).json()["details"]
    return details["choices"][details["answer"]]


def upload(server, kind, content, name="quiz.csv", **query):
    return server.post(f"/api/{kind}", data=content, params={"name": name, **query})


def begin(server, questions, facts=None):
    keys = {"questions": upload(server, "questions", questions).json()["key"]}
    if facts:
        keys["facts"] = upload(server, "facts", facts, "facts.txt").json()["key"]
    return f"/api/sheets/{server.post('/api/sheets', json=keys).json()['key']}"


def finished(server, sheet):
    wait_until(lambda: not server.get(sheet).json()["running"])
    return server.get(sheet).json()


def downloaded(server, sheet, **query):
    text = server.get(f"{sheet}/answers.csv", params=query).content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("reader", [SentenceReader(), TripleReader()])
def test_typed_facts_decide_only_their_own_question(start, reader):
    server = start(FullModel(reader))
    assert answer(server, facts="cup, UsedFor, tea") == "tea"  # The opening example's, so warm.
    assert answer(server) == "milk"
    reply = server.post(
        "/v1/models/reader:predict", json={"instances": [FORM | {"choices": "milk|tea"}]}
    )
    assert reply.json()["predictions"][0]["answer"] == "milk"
    assert len(server.model.derived) == (not reader.takes_sentences)


def test_models_with_typed_triples_are_kept_but_few(start):
    server = start(FullModel(TripleReader(), [Fact("IsA", "tea", "tea")]), fact_models=2)
    server.model.derived.clear()
    for thing in "abab":
        assert answer(server, facts=f"{thing}, HasA, milk") == "milk"
    assert len(server.model.derived) == 2
    assert answer(server, facts="b, HasA, milk", keepOwn=True) == "tea"
    assert answer(server, facts="a, HasA, milk") == "milk"
    assert len(server.model.derived) == 4


def test_a_fact_that_was_not_used_is_pointed_out(start):
    form = FORM | {"facts": "cup, HasA, tea\nowl, hunts, mice"}
    notes = start(FullModel(TripleReader())).post("/api/ask", json=form).json()["notes"]
    assert notes[0] == "Not used: “owl, hunts, mice”" and "'hunts'" in notes[-1]


def test_mistakes_name_their_field(start):
    server = start(FullModel(TripleReader()))
    for field, text, message in [
        ("passage", "", "needs one"),
        ("passage", "a" * 400_001, "limit"),
        ("question", " ", "type a question"),
        ("question", ["a list"], "not text"),
        ("choices", "milk, tea", "own line"),
        ("choices", "tea\ntea", "the same"),
        ("choices", "\n".join(map(str, range(65))), "limit of 64"),
        ("facts", "\ncups hold tea", "line 2"),
        ("facts", "a, IsA, b\n" * 101, "100 facts"),
    ]:
        reply = server.post("/api/ask", json=FORM | {field: text}).json()
        assert reply["field"] == field and message in reply["error"]


def test_a_model_with_fixed_facts_still_answers(start):
    server = start(AnsweringModel(TripleReader(), [Fact("HasA", "cup", "tea")]))
    assert answer(server) == "tea"
    assert "fixed" in server.post("/api/ask", json=FORM | {"facts": "a, IsA, b"}).json()["error"]
    assert "fixed" in upload(server, "facts", "a,IsA,b").json()["error"]


def test_a_sheet_is_answered_from_its_own_facts(server):
    sheet, other = begin(server, QUIZ, "We drink tea."), begin(server, QUIZ)
    drink, bad, pet = finished(server, sheet)["rows"]
    assert (drink["answer"], drink["marks"], pet["marks"]) == ("tea", ["right"], ["wrong"])
    assert bad == {"error": "quiz.csv, line 3: the question is empty"}
    assert finished(server, other)["rows"][0]["answer"] == "milk"
    assert server.get(sheet, params={"from": 2}).json()["rows"] == [pet]
    assert server.get(f"{sheet}/evidence/0").json()["facts"][0][1] == "We drink tea."
    assert server.get(f"{other}/evidence/0").json()["facts"] == []
    rows = downloaded(server, sheet, min_confidence=0.7)
    assert [(row["right"], row["review"]) for row in rows] == [("yes", ""), ("", ""), ("no", "yes")]
    assert rows[2]["question"] == "'=Which pet?"
    for path, status in [("/evidence/1", 400), ("/evidence/3", 404), ("?from=x", 400), ("x", 404)]:
        assert server.get(sheet + path).status_code == status


def test_the_user_can_say_how_answers_are_numbered(server):
    sheet = "question,A,B,answer\nWhich?,milk,tea,1\n"
    refused = upload(server, "questions", sheet).json()
    assert refused["field"] == "numbering" and "--" not in refused["error"]
    for first, marks in ((0, ["wrong"]), (1, ["right"])):
        key = upload(server, "questions", sheet, answers_from=first).json()["key"]
        started = server.post("/api/sheets", json={"questions": key}).json()
        assert finished(server, f"/api/sheets/{started['key']}")["rows"][0]["marks"] == marks


def test_a_workbook_says_which_sheets_were_skipped(server):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in csv.reader(io.StringIO(QUIZ)):
        workbook.active.append(row)
    workbook.create_sheet("Notes").append(["Remember the milk"])
    workbook.save(file)
    receipt = upload(server, "questions", file.getvalue(), "Year 5.xlsx").json()
    assert receipt["count"] == 3
    assert receipt["notes"][0].startswith("Year 5.xlsx[Notes]: skipped")
    assert "Year 5.xlsx[Sheet], row 3: the question is empty" in receipt["notes"][1]


@pytest.mark.parametrize("kind", ["questions", "facts"])
@pytest.mark.parametrize("content", [b"", b"%PDF-1", b"PK\x03\x04x", b"<a>", b"\x1f\x8b"])
def test_a_bad_file_is_named_as_the_user_knows_it(server, kind, content):
    reply = upload(server, kind, content, r"C:\mine\my (1) file.csv")
    assert reply.status_code == 400 and reply.json()["error"].startswith("my (1) file.csv")
    assert tempfile.gettempdir() not in reply.text


def test_a_name_opens_no_file(server, tmp_path):
    (tmp_path / "quiz.csv").write_text(QUIZ)
    assert "empty" in upload(server, "questions", b"", str(tmp_path / "quiz.csv")).json()["error"]
    assert upload(server, "questions", "question,A,B\nWhy?,a,b", str(tmp_path / "quiz.csv")).ok
    assert (tmp_path / "quiz.csv").read_text() == QUIZ
    assert "unpack" in upload(server, "questions", QUIZ, "quiz.zip").json()["error"]


def test_uploads_are_limited_and_the_oldest_forgotten(start):
    server = start(sheet_questions=3, sheet_facts=1, upload_bytes=500, kept_bytes=25_000)
    assert "limit of 3 questions" in upload(server, "questions", QUIZ + "Why?,a,b,A").text
    assert "limit of 1 facts" in upload(server, "facts", "Tea is hot.\nIce is cold.").text
    assert upload(server, "questions", " " * 501).status_code == 413
    keys = [upload(server, "questions", QUIZ).json()["key"] for _ in range(3)]
    assert "choose it again" in server.post("/api/sheets", json={"questions": keys[0]}).text
    assert server.post("/api/sheets", json={"questions": keys[2]}).ok


def test_few_sheets_run_at_once_and_one_can_be_stopped(start):
    server = start(running_sheets=1)
    server.model.gate.clear()
    sheet = begin(server, QUIZ)
    again = {"questions": upload(server, "questions", QUIZ).json()["key"]}
    assert server.post("/api/sheets", json=again).status_code == 503
    server.post(f"{sheet}/stop")
    assert finished(server, sheet)["answered"] == 0
    assert ["not reached" in row["error"] for row in downloaded(server, sheet)] == [True] * 3
    assert server.post("/api/sheets", json=again).ok


def test_a_sheet_that_is_unwatched_or_fails_says_so(start, server):
    impatient = start(unwatched_seconds=0)
    assert "closed" in finished(impatient, begin(impatient, QUIZ))["failure"]
    assert "its log" in finished(server, begin(server, "question,A,B\ncrash,a,b"))["failure"]


@pytest.mark.parametrize("reader", [SentenceReader(), TripleReader()])
def test_the_example_sheets_can_be_sent_back(start, reader):
    server = start(FullModel(reader))
    files = [server.get(f"/example-{kind}.csv").content for kind in ("questions", "facts")]
    rows = finished(server, begin(server, *files))["rows"]
    assert [row["marks"] for row in rows] == [["right"]] * 2
