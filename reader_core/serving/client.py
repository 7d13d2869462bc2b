"""Answers from TF Serving, over its REST interface."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import requests

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.predictor import Outputs, Predictor
from reader_core.serving.serving_format import EVIDENCE_SIGNATURE, request_inputs

_REQUEST_QUESTIONS = 64
"""A server that batches refuses a request larger than its `max_batch_size`."""
_OUTPUT_NAMES = ("answer_index", "probabilities", "error", "facts", "fact_weights")


class ServerPredictor(Predictor):
    def __init__(self, address: str, timeout: float) -> None:
        address = address.rstrip("/").removesuffix(":predict")
        if "/v1/models/" not in address:
            raise UserError("a server's address must look like http://HOST:8501/v1/models/NAME")
        self._url = f"{address}:predict"
        # Messages leave out any password in the address.
        self._server = urlsplit(address).netloc.rpartition("@")[2]
        self._timeout = timeout
        self._session = requests.Session()

    def run(self, questions: Sequence[Question]) -> Outputs:
        outputs: dict[str, list[Any]] = collections.defaultdict(list)
        for start in range(0, len(questions), _REQUEST_QUESTIONS):
            for name, values in self._request(questions[start : start + _REQUEST_QUESTIONS]):
                outputs[name] += values
        return outputs

    def _request(self, questions: Sequence[Question]) -> Iterator[tuple[str, list[Any]]]:
        body = {"signature_name": EVIDENCE_SIGNATURE, "inputs": request_inputs(questions)}
        try:
            response = self._session.post(self._url, json=body, timeout=self._timeout)
        except requests.Timeout:
            raise UserError(
                f"{self._server} did not answer in {self._timeout:g} s; --timeout allows longer"
            ) from None
        except requests.RequestException as error:
            raise UserError(f"cannot reach {self._server} ({type(error).__name__})") from None
        try:
            reply = dict(response.json())
        except (ValueError, TypeError):
            reply = {}
        if not response.ok:
            reason = reply.get("error") or response.text[:300]
            raise UserError(f"{self._server} answered {response.status_code}: {reason}")
        outputs = reply.get("outputs")
        for name in _OUTPUT_NAMES:
            values = outputs.get(name) if isinstance(outputs, dict) else None
            if not isinstance(values, list) or len(values) != len(questions):
                raise UserError(f"{self._server} does not serve one of this project's exports")
            yield name, values
