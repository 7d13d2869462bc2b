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
from reader_core.explaining.explanation import Explanation, WeightedText

_FILTERS = ("doubtful", "wrong", "fixed", "broken", "changed")
_DIGITS = 4
_FAINTEST_SHADE = 0.02


def render_report(
    explanations: Sequence[Explanation],
    errors: Sequence[str] = (),
    min_confidence: float = 0.0,
    embedded: bool = False,
) -> str:
    """`errors` are those of the questions that got no answer."""
    entries = [_entry(explanation, min_confidence) for explanation in explanations]
    labelled = [explanation for explanation in explanations if explanation.correct is not None]
    shown = {"changed": True, "doubtful": min_confidence}
    template = templates().get_template("report.html")
    return template.render(
        embedded=embedded,
        entries=entries,
        details=(_packed(panel_data(explanation)) for explanation in explanations),
        counts={tag: sum(tag in entry["tags"] for entry in entries) for tag in _FILTERS},
        errors=errors,
        filters=[tag for tag in _FILTERS if shown.get(tag, labelled)],
        labelled=len(labelled),
        right=sum(bool(explanation.correct) for explanation in labelled),
        right_without=sum(bool(explanation.correct_without_facts) for explanation in labelled),
    )


@functools.cache
def templates(*packages: str) -> jinja2.Environment:
    """The report's templates, and those of other packages that build on them."""
    loaders = map(jinja2.PackageLoader, (*packages, "reader_core.explaining"))
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(list(loaders)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["thousands"] = "{:,}".format
    environment.globals["style"] = report_style
    return environment


def panel_data(explanation: Explanation) -> dict[str, Any]:
    """What `panels.js` draws, with its numbers rounded."""
    data = {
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
    return json.loads(json.dumps(data), parse_float=lambda number: round(float(number), _DIGITS))


def _entry(explanation: Explanation, min_confidence: float) -> dict[str, Any]:
    """What the list of questions needs."""
    question = explanation.question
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
        "confidence": explanation.confidence,
        "expected": question.choices[question.answer or 0] if tags["wrong"] else "",
        "tags": [tag for tag, holds in tags.items() if holds],
    }


def _runs(text: WeightedText) -> list[Any]:
    """Plain stretches as strings, and other tokens as `[token, weight, shade, label, marked]`."""
    runs: list[Any] = [""]
    for space, token, weight, shade, label, marked in text.styled():
        runs[-1] += space
        if marked or shade > _FAINTEST_SHADE:
            runs += [[token, weight, shade, label, int(marked)], ""]
        else:
            runs[-1] += token
    return runs


def _packed(data: Any) -> str:
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()
