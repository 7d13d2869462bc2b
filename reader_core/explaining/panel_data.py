"""An explanation as the JSON that `panels.js` draws."""

from typing import Any

from reader_core.explaining.explanation import Explanation, WeightedText, spaces_before

_DIGITS = 4
_FAINTEST_SHADE = 0.02


def panel_data(explanation: Explanation) -> dict[str, Any]:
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
