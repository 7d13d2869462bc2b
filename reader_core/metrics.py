"""Accuracy with an interval, and a paired comparison of two models."""

import collections
import math
from collections.abc import Sequence
from typing import Any

from data_utils.records import Question

_Z_95 = 1.959964


def accuracy_summary(questions: Sequence[Question], right: Sequence[bool]) -> dict[str, Any]:
    by_kind = collections.defaultdict(list)
    for question, is_right in zip(questions, right, strict=True):
        if question.kind:
            by_kind[question.kind].append(is_right)
    return {**score(right), "by_type": {kind: score(by_kind[kind]) for kind in sorted(by_kind)}}


def score(right: Sequence[bool]) -> dict[str, Any]:
    """Accuracy, and its 95% Wilson interval."""
    correct, total = sum(right), len(right)
    centre = (correct + _Z_95**2 / 2) / (total + _Z_95**2)
    reach = (
        _Z_95 * math.sqrt(correct * (total - correct) / total + _Z_95**2 / 4) / (total + _Z_95**2)
    )
    interval = [max(round(centre - reach, 4), 0.0), min(round(centre + reach, 4), 1.0)]
    return {"accuracy": correct / total, "correct": correct, "total": total, "interval": interval}


def paired_test(first: Sequence[bool], second: Sequence[bool]) -> dict[str, Any]:
    """McNemar's exact test, two-sided, on the questions where the two models differ."""
    pairs = collections.Counter(zip(first, second, strict=True))
    wins, losses = pairs[True, False], pairs[False, True]
    tail, term = 0, 1
    for count in range(min(wins, losses) + 1):
        tail += term
        term = term * (wins + losses - count) // (count + 1)
    return {
        "difference": (wins - losses) / len(first),
        "only_model_right": wins,
        "only_other_right": losses,
        "p_value": min(2 * tail / 2 ** (wins + losses), 1.0),
    }
