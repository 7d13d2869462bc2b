"""Answers from a server, over TF Serving's REST interface."""

import collections
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

import requests

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.inference.predictor import Outputs, Predictor
from reader_core.inference.serving_format import request_of
from reader_core.reader import Reader

TOKEN_VARIABLE = "COMMONSENSE_READERS_TOKEN"

_REQUEST_QUESTIONS = 64
"""A server that batches refuses a request larger than its `max_batch_size`."""
_OUTPUT_NAMES = ("answer_index", "probabilities", "error", "facts", "fact_weights")


class ServerPredictor(Predictor):
    def __init__(self, reader: Reader, address: str, timeout: float) -> None:
        super().__init__(reader)
        address = address.rstrip("/").removesuffix(":predict")
        if "/v1/models/" not in address:
            raise UserError("a server's address must look like http://HOST:8501/v1/models/NAME")
        self._url = f"{address}:predict"
        # Messages leave out any password in the address.
        self._server = urlsplit(address).netloc.rpartition("@")[2]
        self._timeout = timeout
        self._session = requests.Session()
        if token := os.environ.get(TOKEN_VARIABLE):
            self._session.headers["Authorization"] = f"Bearer {token}"

    def run(self, questions: Sequence[Question]) -> Outputs:
        outputs: dict[str, list[Any]] = collections.defaultdict(list)
        for start in range(0, len(questions), _REQUEST_QUESTIONS):
            for name, values in self._ask(questions[start : start + _REQUEST_QUESTIONS]).items():
                outputs[name] += values
        return outputs

    def _ask(self, questions: Sequence[Question]) -> dict[str, list[Any]]:
        signature, inputs = request_of(questions)
        try:
            response = self._post({"signature_name": signature, "inputs": inputs})
        except TimeoutError, requests.Timeout:
            raise UserError(
                f"{self._server} did not answer in {self._timeout:g} s; --timeout allows longer"
            ) from None
        except requests.RequestException as error:
            raise UserError(f"cannot reach {self._server} ({type(error).__name__})") from None
        try:
            reply = dict(response.json())
        except ValueError, TypeError, RecursionError:
            reply = {}
        if not response.ok:
            reason = reply.get("error") or response.text[:300]
            raise UserError(f"{self._server} answered {response.status_code}: {reason}")
        try:
            outputs = {name: list(reply["outputs"][name]) for name in _OUTPUT_NAMES}
            if all(_is_sound(*row) for row in zip(questions, *outputs.values(), strict=True)):
                return outputs
        except KeyError, TypeError, ValueError:
            pass
        raise UserError(
            f"{self._server} does not serve one of this project's exports: "
            "its reply does not fit the questions"
        )

    def _post(self, body: dict[str, Any]) -> requests.Response:
        """`requests` times only each wait for bytes, which a trickle never reaches."""
        reply: Future[requests.Response] = Future()

        def send() -> None:
            try:
                reply.set_result(self._session.post(self._url, json=body, timeout=self._timeout))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        return reply.result(self._timeout)


def _is_sound(
    question: Question, index: Any, probabilities: Any, error: Any, facts: Any, weights: Any
) -> bool:
    if error or not isinstance(error, str):
        return isinstance(error, str)
    return (
        type(index) is int
        and 0 <= index < len(question.choices) <= len(probabilities)
        and all(0 <= value <= 1.001 for value in [*probabilities])
        and all(
            isinstance(fact, str) and fact.count("\t") in (0, 2) and weight >= 0
            for fact, weight in zip(facts, weights, strict=True)
        )
    )
