"""The page, in Chromium."""

from pathlib import Path

import pytest

from data_utils.records import Fact
from reader_core.web.access import Access
from tests.browser import chromium
from tests.web.fakes import AnsweringModel, FullModel, TripleReader

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img id=leak src=x></textarea>{{7}}&amp;"
QUIZ = "question,A,B,answer\nWhich drink?,milk,tea,B\n,x,y,A\nWhich pet?,cat,dog,B\n"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Fails the test on a script's error, or on a request to anywhere else."""
    page = browser.new_page()
    page.set_default_timeout(10_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))

    def open_page(server, view="", width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"{server.address}/{view}")
        return page

    yield open_page
    page.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, kind, text, name="quiz.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator(f"#{kind}-file").set_input_files(file)


def expect_answer(page, answer):
    expect(page.locator("#result:not(.stale) #headline b")).to_have_text(answer)


def test_it_opens_with_an_answer_that_follows_its_fact(visit, server):
    page = visit(server)
    expect_answer(page, "tea")
    expect(page.locator("#headline .confidence")).to_have_text("90% sure")
    expect(page.locator(".effect")).to_have_text("◆ +40.00")
    press(page, "change “tea” to “milk”")
    expect_answer(page, "milk")
    expect(page.locator("#headline")).to_contain_text("Before your edit: “tea”")
    page.locator("#facts").fill("It holds tea.")
    expect_answer(page, "tea")


def test_an_error_is_beside_its_field_and_nothing_typed_is_lost(visit, start):
    page = visit(start(FullModel(TripleReader())))
    typed = {"passage": "Mine.", "question": "Who?", "choices": "Al\nBo", "facts": "Bo did it"}
    for field, text in typed.items():
        page.locator(f"#{field}").fill(text)
    press(page, "Answer")
    expect(page.locator("#facts-error")).to_contain_text("Line 1")
    expect(page.locator("#facts")).to_be_focused()
    press(page, "Pet")
    expect_answer(page, "dog")
    press(page, "Clear")
    page.reload()
    press(page, "Bring back what I typed")
    page.reload()
    assert {field: page.locator(f"#{field}").input_value() for field in typed} == typed
    page.locator("#facts").fill("Bo, IsA, thief")
    page.keyboard.press("Control+Enter")
    expect_answer(page, "Bo")
    expect(page.locator("#facts-error")).to_be_empty()


def test_a_server_that_is_gone_is_reported(visit, server):
    page = visit(server)
    expect_answer(page, "tea")
    page.context.set_offline(True)
    press(page, "Answer")
    expect(page.locator("#ask-error")).to_contain_text("does not answer")


def test_a_sheet_is_watched_reviewed_and_downloaded(visit, start):
    server = start()
    page = visit(server, "#sheet-view")
    press(page, "Answer the sheet")
    expect(page.locator("#questions-file-error")).to_contain_text("Choose a file")
    dropped = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "quiz.csv"));
            return transfer;
        }""",
        QUIZ,
    )
    page.dispatch_event("#questions-drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#questions-chosen")).to_have_text("quiz.csv: 3 questions")
    choose(page, "facts", "%PDF-1", "facts.pdf")
    expect(page.locator("#facts-file-error")).to_contain_text("facts.pdf: this is a PDF")
    press(page, "Answer the sheet")
    expect(page.locator("#sheet-error")).to_contain_text("could not be used")
    choose(page, "facts", "We drink tea.", "facts.txt")
    press(page, "Answer the sheet")
    expect(page.locator("#progress-text")).to_have_text("quiz.csv, with facts.txt: done")
    page.reload()
    expect(page.locator("#summary b")).to_have_text(["2", "50%", "1", "1"])
    expect(page.locator("#unanswered li")).to_have_text("quiz.csv, line 3: the question is empty")
    page.get_by_label("Wrong 1").check()
    expect(page.locator("#list .expected")).to_have_text("Expected: dog")
    page.locator("#threshold").fill("95")
    page.get_by_label("To review 2").check()
    page.locator("#list summary").first.click()
    expect(page.locator("#list .facts tbody th")).to_have_text("We drink tea.")
    with page.expect_download() as download:
        press(page, "Download the answers")
    assert download.value.suggested_filename == "quiz-answers.csv"
    assert "Which drink?,tea,0.9000,tea,yes,yes" in Path(download.value.path()).read_text("utf-8")


def test_numbering_is_asked_for_and_a_long_sheet_can_be_stopped(visit, start):
    server = start()
    server.model.delay = 0.02
    page = visit(server, "#sheet-view")
    choose(page, "questions", "question,A,B,answer\n" + "Which?,milk,tea,1\n" * 2000)
    page.get_by_label("How the answers are numbered").select_option("1 is the first choice")
    press(page, "Answer the sheet")
    expect(page.locator("#progress-text")).to_contain_text("of 2,000 questions")
    press(page, "Stop")
    expect(page.locator("#progress-text")).to_contain_text("stopped after")
    expect(page.locator("#summary b").nth(1)).to_have_text("100%")


def test_users_text_stays_text_and_fits_a_phone(visit, server):
    text = MARKUP + "unbroken" * 20
    page = visit(server, width=360)
    for field in ("passage", "question", "facts"):
        page.locator(f"#{field}").fill(text)
    page.locator("#choices").fill(f"{text}\nother")
    page.reload()
    expect_answer(page, text)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="A sheet of questions").click()
    choose(
        page, "questions", f"question,A,B,answer\n{text},{text},b,A\nWhy?,a,b,{text}", "<i id=leak>"
    )
    press(page, "Answer the sheet")
    page.locator("#list summary").click()
    expect(page.locator("#list .verdict")).to_contain_text(text)
    expect(page.locator("#unanswered")).to_contain_text("<i id=leak>")
    assert page.locator("#leak").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_page_asks_for_the_token(visit, start):
    page = visit(start(access=Access(token="a-token-for-these-tests")))
    page.get_by_label("Access token").fill("wröng")
    press(page, "Continue")
    expect(page.locator("#token-error")).to_contain_text("not the right one")
    page.get_by_label("Access token").fill("a-token-for-these-tests")
    press(page, "Continue")
    expect_answer(page, "tea")


def test_an_export_gets_a_page_with_no_place_for_facts(visit, start):
    page = visit(start(AnsweringModel(TripleReader(), [Fact("HasA", "cup", "tea")])))
    expect_answer(page, "tea")
    expect(page.locator("#facts")).to_be_hidden()
    assert page.locator(".meter.without").count() == 0
