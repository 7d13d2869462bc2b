"""Explanations as one HTML page that needs no network.

The page holds each question's evidence as compressed JSON, and draws it only when it is opened.
"""

import base64
import functools
import json
import zlib
from collections.abc import Sequence
from typing import Any

import jinja2

from reader_core.explaining import report_style
from reader_core.explaining.explanation import Explanation, WeightedText, spaces_before

_DIGITS = 4
_FAINTEST_SHADE = 0.02
_FILTERS = {
    "wrong": "Wrong",
    "fixed": "Fixed by facts",
    "broken": "Broken by facts",
    "changed": "Changed by facts",
    "doubtful": "To review",
}


def render_report(
    explanations: Sequence[Explanation], errors: Sequence[str] = (), min_confidence: float = 0.0
) -> str:
    """`errors` are those of the questions that got no answer."""
    return _render(explanations, False, errors, min_confidence)


def render_frame(explanation: Explanation) -> str:
    """For a notebook. A frame keeps its styles and scripts apart from those of the page."""
    page = _render([explanation], embedded=True)
    return _templates().get_template("frame.html").render(page=page)


def _render(
    explanations: Sequence[Explanation],
    embedded: bool,
    errors: Sequence[str] = (),
    min_confidence: float = 0.0,
) -> str:
    entries = [_entry(explanation, min_confidence) for explanation in explanations]
    counts = {tag: sum(tag in entry["tags"] for entry in entries) for tag in _FILTERS}
    labelled = [explanation for explanation in explanations if explanation.correct is not None]
    shown = {"changed": True, "doubtful": min_confidence}
    template = _templates().get_template("report.html")
    return template.render(
        embedded=embedded,
        style=report_style,
        entries=entries,
        details=(_packed(_details(explanation)) for explanation in explanations),
        counts=counts,
        errors=errors,
        filters={tag: label for tag, label in _FILTERS.items() if shown.get(tag, labelled)},
        labelled=len(labelled),
        right=sum(bool(explanation.correct) for explanation in labelled),
        right_without=sum(bool(explanation.correct_without_facts) for explanation in labelled),
    )


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reader_core.explaining"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["thousands"] = "{:,}".format
    return environment


def _entry(explanation: Explanation, min_confidence: float) -> dict[str, Any]:
    """What the list of questions needs."""
    tags = {
        "right": explanation.correct is True,
        "wrong": explanation.correct is False,
        "fixed": explanation.fixed,
        "broken": explanation.broken,
        "changed": explanation.changed,
        "doubtful": explanation.confidence < min_confidence,
    }
    return {
        "id": explanation.id,
        "question": explanation.question_text,
        "answer": explanation.answer,
        "confidence": round(explanation.confidence, _DIGITS),
        "tags": [tag for tag, holds in tags.items() if holds],
    }


def _details(explanation: Explanation) -> dict[str, Any]:
    return _rounded(
        {
            "verdict": explanation.verdict,
            "choices": explanation.question.choices,
            "answer": explanation.answer_index,
            "gold": explanation.question.answer,
            "withFacts": explanation.probabilities,
            "withoutFacts": explanation.probabilities_without_facts,
            "passageCaption": explanation.passage.caption,
            "passage": _runs(explanation.passage),
            "facts": explanation.facts,
            "matrices": [vars(matrix) for matrix in explanation.matrices],
        }
    )


def _packed(data: Any) -> str:
    return base64.b64encode(
        zlib.compress(json.dumps(data, separators=(",", ":")).encode())
    ).decode()


def _runs(text: WeightedText) -> list[Any]:
    """Plain stretches as strings, and other tokens as `[token, weight, shade, label, marked]`."""
    runs: list[Any] = [""]
    tokens = zip(text.tokens, text.weights, text.shades(), text.labels(), strict=True)
    for position, (space, (token, weight, shade, label)) in enumerate(
        zip(spaces_before(text.tokens), tokens, strict=True)
    ):
        marked = position in text.marked
        runs[-1] += space
        if marked or shade > _FAINTEST_SHADE:
            runs += [[token, weight, shade, label, int(marked)], ""]
        else:
            runs[-1] += token
    return runs


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return round(value, _DIGITS) if isinstance(value, float) else value
