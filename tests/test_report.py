import dataclasses

import matplotlib
import matplotlib.image
import pytest

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.explaining.explanation import (
    FactEvidence,
    Matrix,
    WeightedText,
    leading_choices,
)
from reader_core.explaining.report import render_report
from reader_core.explaining.viewable import ViewableExplanation
from tests.browser import chromium

SENTENCE = "A bird that is asleep keeps its head warm by hiding it under one of its wings."
MARKUP = "</script><!--<b id=\"leak\">&amp; {{7}} $\\frac{$ 'x'"


def explained(id="q", answer=0, without=0, gold=0, word="bird"):
    """`word` appears in every place that a user's text can."""

    def favouring(index):
        return [0.8, 0.2] if index == 0 else [0.2, 0.8]

    facts = [
        FactEvidence(word, word, word, 0.6, 0.25, True, word),
        FactEvidence("PartOf", "feather", "wing", 0.3, -0.05),
        *(FactEvidence("IsA", f"thing {number}", "thing", 0.01, None) for number in range(10)),
    ]
    return ViewableExplanation(
        id,
        Question("unused", f"The {word} hid its XXXXX.", (word, "wing"), gold),
        answer,
        favouring(answer),
        without,
        favouring(without),
        WeightedText(
            "Shaded.", ["A", word, "'s", "wing", "."], [0, 0.8, 0, 0.2, 0], frozenset({1})
        ),
        facts,
        [Matrix("Grid", "Shares.", [word], [word, "wing"], [[0.75, 0.25]])],
    )


def oversized():
    count, long = 20_000, "unbroken" * 40
    labels = [f"{long}{number}" for number in range(10)]
    return dataclasses.replace(
        explained(id=long, word=long),
        question=Question("unused", "why " * 1000, (long, *["many words " * 20] * 63), 63),
        probabilities=[1 / 64] * 64,
        probabilities_without_facts=[1 / 64] * 64,
        passage=WeightedText("Shaded.", ["word"] * count, [0] * (count - 1) + [1.0], frozenset()),
        matrices=[Matrix("Grid", "Shares.", labels, labels, [[0.1] * 10] * 10)],
    )


def from_sentences():
    return dataclasses.replace(
        explained(),
        passage=WeightedText("", [], [], frozenset()),
        facts=[FactEvidence("", SENTENCE, "", 0.5, 0.25, True)] * 2,
        matrices=[],
    )


OUTCOMES = [
    explained("kept"),
    explained("fixed-1", without=1),
    explained("fixed-2", without=1),
    explained("broken", answer=1),
    explained("missed", answer=1, without=1),
    explained("unlabelled", without=1, gold=None),
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Opens HTML from a file, and fails the test on any error or further request."""
    page = browser.new_page()
    path = tmp_path / "report.html"
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_html(html, width=1280):
        path.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("summary, .evidence, iframe")
        return page

    yield open_html
    page.close()
    assert (requests, errors) == ([path.as_uri()], [])


def listed(page):
    return [id.removeprefix("#") for id in page.locator("summary .id").all_text_contents()]


def test_verdicts():
    assert explained(without=1).verdict == (
        "The model answers “bird” (80%), which is right. Without facts it answers “wing” (80%)."
    )
    assert dataclasses.replace(explained(answer=1, without=1), facts=[]).verdict == (
        "The model answers “wing” (80%), but “bird” is right. It used no facts."
    )


def test_thinly_spread_attention_looks_pale():
    text = WeightedText("", ["word"] * 250, [0.004] * 250, frozenset())
    *_, shades, labels, _ = zip(*text.styled(), strict=True)
    assert max(shades) < 0.1
    assert not any(labels)


def test_leading_choices_keep_the_needed_ones():
    assert leading_choices([0.2, 0.05, 0.45, 0.3], 3, 1, None) == [2, 3, 1]


def test_summary_counts_only_labelled_questions(show):
    page = show(render_report(OUTCOMES))
    assert page.locator("#summary b").all_text_contents() == ["60.0%", "40.0%", "2", "1"]


def test_filters_and_search(show):
    page = show(render_report(OUTCOMES))
    expected = {
        "Wrong": ["broken", "missed"],
        "Fixed by facts": ["fixed-1", "fixed-2"],
        "Broken by facts": ["broken"],
        "Changed by facts": ["fixed-1", "fixed-2", "broken", "unlabelled"],
    }
    for label, ids in expected.items():
        page.get_by_label(f"{label} {len(ids)}").check()
        assert listed(page) == ids
    page.get_by_role("searchbox").fill("FIXED-2")
    assert listed(page) == ["fixed-2"]
    page.get_by_role("searchbox").fill("kept")
    assert page.get_by_role("status").text_content() == "No question matches."


def test_unlabelled_questions_get_no_accuracy(show):
    page = show(render_report([explained(gold=None), explained(gold=None, without=1)]))
    assert page.locator("#summary dt").all_text_contents() == ["Changed by facts"]
    assert page.get_by_role("radio").count() == 2


def test_confidence_sorts_the_list_and_marks_answers_for_review(show):
    explanations = [
        dataclasses.replace(
            explained(str(percent)), probabilities=[percent / 100, 1 - percent / 100]
        )
        for percent in (65, 99, 51)
    ]
    page = show(render_report(explanations, min_confidence=0.7))
    assert page.locator(".confidence").all_text_contents() == ["65% sure", "99% sure", "51% sure"]
    page.get_by_label("Order").select_option("Most sure first")
    assert listed(page) == ["99", "65", "51"]
    page.get_by_label("Order").select_option("Least sure first")
    page.get_by_label("To review 2").check()
    assert listed(page) == ["51", "65"]
    assert page.locator(".badge.doubtful").count() == 2


@pytest.mark.parametrize("answered", [1, 2])
def test_rows_with_no_answer_are_listed(show, answered):
    page = show(render_report(OUTCOMES[:answered], ["quiz.csv:3: no choices", MARKUP]))
    assert page.locator("#unanswered li").all_text_contents() == ["quiz.csv:3: no choices", MARKUP]


def test_sentences_and_a_missing_passage(show):
    page = show(render_report([from_sentences()]))
    assert page.locator(".facts tbody th").first.text_content() == SENTENCE
    assert page.locator(".relation, .passage").count() == 0


def test_keyboard_reaches_filters_and_evidence(show):
    page = show(render_report(OUTCOMES))
    for key in ("Tab", "ArrowRight", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator(".verdict").text_content() == OUTCOMES[3].verdict


def test_panels_show_the_numbers(show):
    page = show(render_report([explained(without=1)]))
    assert page.locator(".passage .scroller").text_content() == "A bird80%'s wing20%."
    assert page.locator(".chosen .meter").all_text_contents() == [
        "with facts80.0%",
        "without facts20.0%",
    ]
    assert page.locator(".effect").all_text_contents() == ["◆ +25.00", "−5.00"]
    assert page.locator(".matrix td").all_text_contents() == ["75", "25"]
    page.get_by_role("button", name="Show all 12 facts").click()
    assert page.get_by_text("not measured").count() == 10


def test_a_big_report_draws_only_what_is_asked_for(show):
    page = show(render_report([explained(str(number)) for number in range(2000)]))
    assert (len(listed(page)), page.locator(".evidence").count()) == (50, 0)
    page.get_by_role("button", name="Show more").click()
    assert listed(page) == [str(number) for number in range(100)]


def test_users_text_stays_text(show):
    page = show(render_report([explained(MARKUP, word=MARKUP), explained()]))
    page.locator("summary").first.click()
    places = ".id .question .answer .verdict .token .choice .relation .note .matrix"
    for place in places.split():
        assert MARKUP in page.locator(place).first.text_content()
    assert page.locator("#leak").count() == 0


def test_nothing_overflows_a_phone(show):
    page = show(render_report([oversized(), explained()]), width=360)
    page.locator("summary").first.click()
    page.wait_for_selector(".evidence")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_notebook_holds_several_undisturbed(show):
    explanations = [explained(word=MARKUP), explained(answer=1)]
    cells = "".join(explanation._repr_html_() for explanation in explanations)
    page = show(f"<!doctype html><meta charset=utf-8><h1>Notes</h1>{cells}")
    for frame, explanation in zip(page.frames[1:], explanations, strict=True):
        assert frame.locator(".verdict").text_content() == explanation.verdict
        frame.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done)))")
        assert frame.evaluate("Math.abs(document.body.offsetHeight - innerHeight)") <= 1
    assert page.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"
    assert page.locator("#leak").count() == 0


def test_save_html_writes_the_report(tmp_path):
    explained().save_html(str(tmp_path / "one.html"))
    assert (tmp_path / "one.html").read_text(encoding="utf-8") == render_report([explained()])


@pytest.mark.parametrize(
    "explanation",
    [
        explained(word=MARKUP),
        dataclasses.replace(explained(gold=None), facts=[], matrices=[]),
        from_sentences(),
        oversized(),
    ],
    ids=["markup", "bare", "sentences", "oversized"],
)
def test_figure_fits_a_page(explanation, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        explanation.save_png(tmp_path / "figure.png")
    pixels = matplotlib.image.imread(tmp_path / "figure.png")
    assert pixels.shape[1] == 7 * 300
    assert pixels.shape[0] < 10 * 300
    assert pixels.min() < 0.2
    for edge in (pixels[:5], pixels[-5:], pixels[:, :5], pixels[:, -5:]):
        assert edge.min() == 1


def test_figure_reports_missing_characters_once(tmp_path, caplog):
    explained(word="小鳥").save_png(tmp_path / "figure.png")
    assert caplog.text.count("font lacks some characters") == 1


def test_an_unwritable_figure_is_a_user_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="cannot write"):
        explained().save_png(tmp_path / "file" / "figure.png")
