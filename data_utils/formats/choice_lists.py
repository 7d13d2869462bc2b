"""A question's choices, from the many ways that one field can list them."""

import ast
import re
import string
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

from data_utils.containers.json_values import parse_json
from data_utils.containers.rows import BadRow, field_key
from data_utils.formats.values import is_missing, text_of
from data_utils.records import MAX_TOTAL_CHARACTERS

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_PRINTED_LIST = re.compile(rf"[\[(]\s*(?:{_QUOTED}[\s,]*)+[\])]")
_FIRST_MARK = re.compile(r"(\(?)([Aa1])([.):])\s*")
# The first that is present separates. Those inside numbers, as in 1,000 and 1/2, do not.
_SEPARATORS = (r"\n\s*", r"\t", r"\|", ";", r"(?<!\d),|,(?!\d{3}\b)", r"(?<!\d)/|/(?!\d)")
_NOT_A_LIST = 'the choices must be a list, such as ["head", "wing"] or head|wing'


class ChoiceList(NamedTuple):
    values: list[Any]
    labels: tuple[str, ...] = ()
    """What the list itself calls its choices, such as A and B."""
    marked: tuple[int, ...] = ()
    """Those that the list itself marks as right."""


def list_choices(written: object) -> ChoiceList:
    if isinstance(written, list) and written and isinstance(written[0], str):
        return ChoiceList(written)
    if is_missing(written):
        return ChoiceList([])
    if isinstance(written, str):
        return _from_text(text_of(written, "the list of choices", MAX_TOTAL_CHARACTERS))
    if isinstance(written, Mapping):
        if "text" in written:  # Hugging Face's {"text": [...], "label": [...]}.
            values, labels = as_list(written["text"]), as_list(written.get("label", ()))
            return ChoiceList(values, _labels(labels) if len(labels) == len(values) else ())
        present = {label: value for label, value in written.items() if value is not None}
        return ChoiceList([*present.values()], _labels(present))
    values = as_list(written)
    if values and isinstance(values[0], dict) and all(isinstance(v, dict) for v in values):
        return _from_objects([{field_key(key): v[key] for key in v} for v in values])
    return ChoiceList(values)


def lettered(choices: object) -> dict[str, Any]:
    """Choices in the form that makes an answer of B the second, whatever their texts are."""
    count = len(choices) if isinstance(choices, list) else 0
    return {"text": choices, "label": [*string.ascii_uppercase[:count]]}


def as_list(written: object) -> list[Any]:
    if isinstance(written, list):
        return written
    if isinstance(written, BadRow):
        raise written
    if isinstance(written, str | bytes | Mapping | Set) or not isinstance(written, Iterable):
        raise BadRow(_NOT_A_LIST)
    return list(written)


def printed_list(text: str) -> list[Any] | None:
    """The items of a list that JSON, Python or NumPy printed into a cell."""
    if text.startswith("[") and isinstance(value := parse_json(text), list):
        return value
    if _PRINTED_LIST.fullmatch(text):
        try:
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, text)]
        except SyntaxError, ValueError:
            return None
    return None


def without_marks(choices: list[str]) -> list[str]:
    """`x` and `y` for `A. x` and `B. y`, if every choice has its letter."""
    if len(choices) < 2 or not (first := _FIRST_MARK.match(choices[0])) or first[2] == "1":
        return choices
    marks = _marks(first)[: len(choices)]
    stripped = [choice.removeprefix(mark) for choice, mark in zip(choices, marks, strict=False)]
    is_marked = len(marks) == len(choices) and all(
        not choice or (rest != choice and rest[:1].isspace())
        for choice, rest in zip(choices, stripped, strict=True)
    )
    return [rest.lstrip() for rest in stripped] if is_marked else choices


def _from_objects(objects: list[dict[str, Any]]) -> ChoiceList:
    def each(*keys: str) -> list[Any]:
        return [next((item[key] for key in keys if key in item), None) for item in objects]

    labels = each("label", "key", "letter")
    marks = each("correct", "iscorrect")
    return ChoiceList(
        each("text", "answer", "choice", "option", "value"),
        () if None in labels else _labels(labels),
        tuple(place for place, mark in enumerate(marks) if str(mark).lower() in ("true", "1")),
    )


def _from_text(text: str) -> ChoiceList:
    if (printed := printed_list(text)) is not None:
        return list_choices(printed)
    if text.startswith("{"):
        if not isinstance(mapping := parse_json(text), dict):
            raise BadRow(_NOT_A_LIST)
        return list_choices(mapping)
    if (first := _FIRST_MARK.match(text)) and len(values := _split_at_marks(text, first)) > 1:
        return ChoiceList(values, _labels(range(1, len(values) + 1)) if first[2] == "1" else ())
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    for separator in _SEPARATORS:
        if len(values := re.split(separator, text.strip("|;,"))) > 1:
            return ChoiceList(values)
    raise BadRow(_NOT_A_LIST)


def _split_at_marks(text: str, first: re.Match[str]) -> list[str]:
    """Splits `(A) x (B) y` and `1. x; 2. y`."""
    if first[3] != ")" and not first[0][-1].isspace():
        return []  # Such as 1.5, or a.m.
    values, rest = [], text[first.end() :]
    for mark in _marks(first)[1:]:
        # Marks at the starts of lines come first, since a choice may end in "vitamin B."
        separator = r"\n\s*" if "\n" in text else r"(?:[,;|]\s*|\s)"
        pieces = re.split(separator + re.escape(mark) + r"(?:\s|(?<=\)))", rest, maxsplit=1)
        if len(pieces) == 1:
            break
        values.append(pieces[0].rstrip(" |"))
        rest = pieces[1]
    return [*values, rest]


def _marks(first: re.Match[str]) -> list[str]:
    names = {"A": string.ascii_uppercase, "a": string.ascii_lowercase}.get(first[2], range(1, 100))
    return [f"{first[1]}{name}{first[3]}" for name in names]


def _labels(written: Iterable[object]) -> tuple[str, ...]:
    return tuple(str(label).strip().lower() for label in written)
