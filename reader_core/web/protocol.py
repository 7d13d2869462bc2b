"""TF Serving's JSON, to questions and from predictions, in the shapes that an export has."""

import base64
import re
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from command_line.errors import UserError
from data_utils.records import (
    MAX_CHOICES,
    MAX_OTHER_CHARACTERS,
    MAX_OWN_FACTS,
    MAX_PASSAGE_CHARACTERS,
    Question,
)
from reader_core.inference.predictor import Prediction, WeightedFact
from reader_core.inference.serving_format import (
    ANNOTATED_SIGNATURE,
    DEFAULT_SIGNATURE,
    EVIDENCE_FACTS,
    EVIDENCE_SIGNATURE,
    FACTS_SIGNATURE,
    INPUT_NAMES,
)
from reader_core.reader import Reader

_KNOWN_INPUTS = {*INPUT_NAMES, "facts", "id", "answer", "type"}
"""The last three are ignored, so that a line of a file of questions can be sent as it is."""
_ESCAPE_OR_BAR = re.compile(r"(\\[\\|]|\|)")
_ANSWER_OUTPUTS = {
    "answer": ("DT_STRING",),
    "answer_index": ("DT_INT32",),
    "probabilities": ("DT_FLOAT", MAX_CHOICES),
    "error": ("DT_STRING",),
}
_FACT_OUTPUTS = {
    "facts": ("DT_STRING", EVIDENCE_FACTS),
    "fact_weights": ("DT_FLOAT", EVIDENCE_FACTS),
}


class PredictRequest(NamedTuple):
    signature: str
    in_rows: bool
    questions: list[Question]


def read_request(body: dict[str, Any], reader: Reader, most_questions: int) -> PredictRequest:
    """A fault of the whole request raises. A bad instance becomes a question with an `error`."""
    signature = body.get("signature_name") or DEFAULT_SIGNATURE
    if signature not in _signatures(reader):
        raise UserError(_unknown_signature(signature, reader))
    in_rows = "instances" in body
    if in_rows == ("inputs" in body):
        raise UserError('the body needs either "instances" or "inputs"')
    instances = body["instances"] if in_rows else _rows_of(body["inputs"], most_questions + 1)
    if not isinstance(instances, list) or not instances:
        raise UserError("the request needs a list of one or more questions")
    if len(instances) > most_questions:
        raise UserError(f"there are more questions than the limit of {most_questions:,} a request")
    return PredictRequest(signature, in_rows, list(map(_question, instances)))


def write_reply(request: PredictRequest, predictions: Sequence[Prediction]) -> dict[str, Any]:
    rows = [_outputs(prediction, request.signature) for prediction in predictions]
    if request.in_rows:
        return {"predictions": rows}
    return {"outputs": {name: [row[name] for row in rows] for name in rows[0]}}


def signature_definitions(reader: Reader) -> dict[str, Any]:
    def tensor(name: str, dtype: str, *widths: int) -> dict[str, Any]:
        sizes = [{"size": str(size), "name": ""} for size in (-1, *widths)]
        return {"dtype": dtype, "tensor_shape": {"dim": sizes, "unknown_rank": False}, "name": name}

    def definition(signature: str) -> dict[str, Any]:
        inputs = (*INPUT_NAMES, "facts") if signature == FACTS_SIGNATURE else INPUT_NAMES
        outputs = _ANSWER_OUTPUTS | ({} if signature == DEFAULT_SIGNATURE else _FACT_OUTPUTS)
        return {
            "inputs": {name: tensor(name, "DT_STRING") for name in inputs},
            "outputs": {name: tensor(name, *kind) for name, kind in outputs.items()},
            "method_name": "tensorflow/serving/predict",
        }

    return {signature: definition(signature) for signature in _signatures(reader)}


def _signatures(reader: Reader) -> list[str]:
    return [DEFAULT_SIGNATURE, EVIDENCE_SIGNATURE, *[FACTS_SIGNATURE] * reader.takes_sentences]


def _unknown_signature(signature: object, reader: Reader) -> str:
    if signature == FACTS_SIGNATURE:
        return reader.own_facts_refusal()
    if signature == ANNOTATED_SIGNATURE and reader.takes_annotations:
        return f"this server annotates text itself; send plain text to {DEFAULT_SIGNATURE}"
    known = ", ".join(_signatures(reader))
    return f"there is no signature {reprlib.repr(signature)}; use one of: {known}"


def _rows_of(columns: object, most: int) -> list[dict[str, Any]]:
    if not isinstance(columns, dict) or not all(isinstance(c, list) for c in columns.values()):
        raise UserError('"inputs" must hold a list for each input, with an item for each question')
    if len(set(map(len, columns.values()))) > 1:
        raise UserError('the lists in "inputs" must have the same length')
    rows = zip(*(column[:most] for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _question(instance: object) -> Question:
    try:
        if not isinstance(instance, dict) or not instance.keys() >= {"question", "choices"}:
            raise UserError('an instance must be an object with "question" and "choices"')
        if unknown := instance.keys() - _KNOWN_INPUTS:
            raise UserError(f"there is no input named {reprlib.repr(min(unknown))}")
        return Question(
            _text(instance.get("passage", ""), "the passage", MAX_PASSAGE_CHARACTERS),
            _text(instance["question"], "the question"),
            _choices(instance["choices"]),
            facts=_facts(instance.get("facts", [])),
        )
    except UserError as error:
        return Question("", "", (), error=str(error))


def _text(value: object, name: str, longest: int = MAX_OTHER_CHARACTERS) -> str:
    if isinstance(value, dict) and isinstance(value.get("b64"), str):
        try:
            value = base64.b64decode(value["b64"], validate=True).decode()
        except ValueError:
            raise UserError(f"{name} is not valid UTF-8 in base64") from None
    if not isinstance(value, str):
        raise UserError(f"{name} must be text, not {reprlib.repr(value)}")
    if len(value) > longest:
        raise UserError(f"{name} is over the limit of {longest:,} characters")
    return value


def _choices(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        value = _split_choices(_text(value, "the choices", MAX_PASSAGE_CHARACTERS))
    if not value:
        raise UserError("there are no choices")
    # One too many is enough for the model to refuse the question.
    return tuple(_text(choice, "a choice") for choice in value[: MAX_CHOICES + 1])


def _split_choices(joined: str) -> list[str]:
    if "\\" not in joined:
        return joined.split("|") if joined else []
    choices: list[list[str]] = [[]]
    for piece in _ESCAPE_OR_BAR.split(joined):
        if piece == "|":
            choices.append([])
        else:
            choices[-1].append(piece[1] if piece in ("\\\\", "\\|") else piece)
    return list(map("".join, choices))


def _facts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        lines = _text(value, "the facts", MAX_PASSAGE_CHARACTERS).split("\n")
        value = [line for line in lines if line.strip()]
    if len(value) > MAX_OWN_FACTS:
        raise UserError(f"it brings more facts than the limit of {MAX_OWN_FACTS}")
    return tuple(filter(str.strip, [_text(fact, "a fact") for fact in value]))


def _outputs(prediction: Prediction, signature: str) -> dict[str, Any]:
    outputs = {
        "answer": prediction.answer,
        "answer_index": prediction.answer_index,
        "probabilities": _padded(prediction.probabilities, MAX_CHOICES, 0.0),
        "error": prediction.error,
    }
    if signature != DEFAULT_SIGNATURE:
        facts = prediction.facts
        outputs["facts"] = _padded(list(map(_fact_text, facts)), EVIDENCE_FACTS, "")
        outputs["fact_weights"] = _padded([fact.weight for fact in facts], EVIDENCE_FACTS, 0.0)
    return outputs


def _fact_text(fact: WeightedFact) -> str:
    return "\t".join(fact[:3]) if fact.relation else fact.subject


def _padded(values: list[Any], width: int, filler: object) -> list[Any]:
    return values + [filler] * (width - len(values))
