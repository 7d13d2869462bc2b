"""Accuracy with an interval, calibration, and a paired comparison of two models."""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from command_line.errors import UserError
from data_utils.records import UNLABELLED, Question, question_error

_BINS = 10
_SHOWN_ERRORS = 5


class Mark(NamedTuple):
    right: bool
    confidence: float
    error: str


def require_labels(questions: list[Question]) -> list[Question]:
    """Makes a missing label an error of its question, or of the whole set if none has one."""
    if not questions:
        raise UserError("there are no questions to score")
    if all(question.answer is None for question in questions):
        raise question_error(questions[0], questions[0].error or UNLABELLED)
    return [
        dataclasses.replace(q, error=q.error or UNLABELLED) if q.answer is None else q
        for q in questions
    ]


def summary(
    questions: Sequence[Question],
    marks: Sequence[Mark],
    baselines: Mapping[str, Callable[[Question], int]],
    others: Sequence[Mark] | None,
) -> dict[str, Any]:
    right = [mark.right for mark in marks]
    by_kind = collections.defaultdict(list)
    for question, is_right in zip(questions, right, strict=True):
        if question.kind:
            by_kind[question.kind].append(is_right)
    errors = [mark.error for mark in marks if mark.error]
    result = {
        **score(right),
        "unanswered": len(errors),
        **({"errors": errors[:_SHOWN_ERRORS]} if errors else {}),
        "by_type": {kind: score(by_kind[kind]) for kind in sorted(by_kind)},
        "calibration": calibration([mark for mark in marks if not mark.error]),
    }
    for name, guess in baselines.items():
        result[name] = score(
            [not q.error and bool(q.choices) and q.is_answer(guess(q)) for q in questions]
        )
    if others:
        theirs = [mark.right for mark in others]
        result["comparison"] = {"other": score(theirs), **paired_test(right, theirs)}
    return result


def score(right: Sequence[bool]) -> dict[str, Any]:
    """Accuracy, and its 95% Wilson interval."""
    from scipy.stats import binomtest  # Slow to import, and only `evaluate` needs it.

    correct, total = sum(right), len(right)
    ends = binomtest(correct, total).proportion_ci(method="wilson")
    interval = [round(float(end), 4) for end in ends]
    return {"accuracy": correct / total, "correct": correct, "total": total, "interval": interval}


def calibration(marks: Sequence[Mark]) -> dict[str, Any]:
    """The expected calibration error: the mean gap between confidence and accuracy, by bin."""
    groups = collections.defaultdict(list)
    for mark in marks:
        groups[min(int(mark.confidence * _BINS), _BINS - 1)].append(mark)
    bins = [
        {
            "confidence": round(sum(mark.confidence for mark in group) / len(group), 4),
            "accuracy": round(sum(mark.right for mark in group) / len(group), 4),
            "total": len(group),
        }
        for _, group in sorted(groups.items())
    ]
    gaps = sum(each["total"] * abs(each["confidence"] - each["accuracy"]) for each in bins)
    return {"error": round(gaps / max(len(marks), 1), 4), "bins": bins}


def paired_test(first: Sequence[bool], second: Sequence[bool]) -> dict[str, Any]:
    """McNemar's exact test, two-sided, on the questions where the two models differ."""
    from scipy.stats import binomtest

    pairs = collections.Counter(zip(first, second, strict=True))
    wins, losses = pairs[True, False], pairs[False, True]
    return {
        "difference": (wins - losses) / len(first),
        "only_model_right": wins,
        "only_other_right": losses,
        "p_value": float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0,
    }
