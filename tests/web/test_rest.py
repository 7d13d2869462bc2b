"""TF Serving's protocol, batching and the limits."""

import base64
import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from data_utils.records import Fact, Question
from reader_core.inference.client import ServerPredictor
from tests.web.fakes import Client, FullModel, SentenceReader, TripleReader, wait_until

MODEL = "/v1/models/reader"
PREDICT = f"{MODEL}:predict"
TEA = {"passage": "I made tea.", "question": "What did I make?", "choices": "milk|tea"}


def ask(server, *instances, **body):
    with Client(server.address, server.model) as client:
        return client.post(PREDICT, json={"instances": instances, **body})


def test_rows_and_columns_have_an_exports_shapes(server):
    expected = {
        "answer": "tea",
        "answer_index": 1,
        "probabilities": [0.25, 0.75] + [0] * 62,
        "error": "",
    }
    assert ask(server, TEA).json() == {"predictions": [expected]}
    columns = {name: [value] * 2 for name, value in TEA.items()}
    reply = server.post(PREDICT, json={"signature_name": "evidence", "inputs": columns}).json()
    expected |= {"facts": [""] * 100, "fact_weights": [0] * 100}
    assert reply == {"outputs": {name: [value] * 2 for name, value in expected.items()}}


def test_the_projects_client_gets_what_predict_gives(start):
    model = FullModel(SentenceReader(), [Fact("UsedFor", "cup", "tea")])
    questions = [
        Question("", "Which?", ("milk", "tea")),
        Question("", "Which?", ("milk", "tea"), facts=("Milk is white.", "Cats like milk.")),
        Question("c d", "Which?", ("a|b\\", "\\|c\\d", "\\\\")),
    ] * 30
    client = ServerPredictor(model.reader, start(model).address + MODEL, 10)
    assert client.predict(questions) == model.predict(questions)


@pytest.mark.parametrize(
    ("change", "answer"),
    [
        ({"choices": ["milk", "hot|tea"]}, "hot|tea"),
        ({"choices": r"a\\|\|tea\x"}, r"|tea\x"),
        ({"facts": ["It was milk."]}, "milk"),
        ({"facts": "\nIt was hot.\nIt was milk."}, "milk"),
        ({"passage": {"b64": base64.b64encode(b"milk").decode()}}, "milk"),
        ({"id": "7", "answer": 0}, "tea"),
    ],
)
def test_other_forms_of_an_instance(server, change, answer):
    assert ask(server, TEA | change).json()["predictions"][0]["answer"] == answer


def test_a_bad_instance_gets_its_own_error(server):
    faults = [
        ("text", "must be an object"),
        ({"question": "Why?"}, '"choices"'),
        (TEA | {"fact": "x"}, "no input named 'fact'"),
        (TEA | {"question": 3}, "must be text"),
        (TEA | {"choices": ""}, "no choices"),
        (TEA | {"choices": ["a", None]}, "must be text"),
        (TEA | {"choices": ["a"] * 5000}, "limit of 64"),
        (TEA | {"facts": ["a"] * 101}, "limit of 100"),
        (TEA | {"passage": "a" * 400_001}, "limit of 400,000"),
        (TEA | {"passage": "\ud800"}, "UTF-8"),
        (TEA | {"passage": {"b64": "6Q=="}}, "UTF-8"),
    ]
    first, *bad, last = ask(server, TEA, *(row for row, _ in faults), TEA).json()["predictions"]
    assert first["answer"] == last["answer"] == "tea"
    for row, (_, message) in zip(bad, faults, strict=True):
        assert message in row["error"]
        assert (row["answer"], row["answer_index"], row["probabilities"]) == ("", -1, [0] * 64)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "JSON object"),
        ({}, "either"),
        ({"instances": [TEA], "inputs": {}}, "either"),
        ({"instances": []}, "one or more"),
        ({"instances": [{}] * 1025}, "limit of 1,024"),
        ({"inputs": TEA}, "a list for each input"),
        ({"inputs": {"question": ["a"], "choices": []}}, "same length"),
        ({"instances": [TEA], "signature_name": ["x"]}, "no signature"),
    ],
    ids=range(10),
)
def test_a_bad_request_is_refused(server, body, message):
    reply = server.post(PREDICT, data=body if isinstance(body, str) else json.dumps(body))
    assert reply.status_code == 400 and message in reply.json()["error"]


def test_a_reader_of_triples_refuses_a_questions_own_facts(start):
    server = start(FullModel(TripleReader()))
    assert "cannot take" in ask(server, TEA, signature_name="with_facts").json()["error"]
    assert "cannot take" in ask(server, TEA | {"facts": ["x"]}).json()["predictions"][0]["error"]


def test_status_metadata_and_versions(server):
    for path in (MODEL, f"{MODEL}/versions/1"):
        (status,) = server.get(path).json()["model_version_status"]
        assert (status["version"], status["state"]) == ("1", "AVAILABLE")
        found = server.get(f"{path}/metadata").json()["metadata"]["signature_def"]["signature_def"]
        assert list(found) == ["serving_default", "evidence", "with_facts"]
        assert list(found["with_facts"]["inputs"]) == ["passage", "question", "choices", "facts"]
        assert server.post(f"{path}:predict", json={"instances": [TEA]}).ok
    for path in ("/v1/models/other", f"{MODEL}/versions/2", f"{MODEL}/labels/stable"):
        for reply in (server.get(path), server.post(f"{path}:predict", json={"instances": [TEA]})):
            assert reply.status_code == 404 and "not found" in reply.json()["error"]
    assert server.get("/README.md").json() == {"error": "Not Found"}


def test_concurrent_requests_share_batches_and_get_their_own_answers(start):
    server = start()
    server.model.delay = 0.002

    def converse(client):
        names = [f"c{client}n{number}" for number in range(1 + client % 3)]
        rows = [{"question": "Who?", "choices": ["x", name], "facts": [name]} for name in names]
        for _ in range(3):
            assert [row["answer"] for row in ask(server, *rows).json()["predictions"]] == names

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(converse, range(32)))
    assert max(server.model.batches) > 8


def test_a_small_request_gets_past_a_large_one(start):
    server = start()
    server.model.gate.clear()
    server.model.batches.clear()
    server.model.delay = 0.002
    with ThreadPoolExecutor() as pool:
        large = pool.submit(ask, server, *[TEA] * 500)
        wait_until(lambda: server.model.batches)
        server.model.gate.set()
        assert ask(server, TEA).ok and not large.done()
        assert len(large.result().json()["predictions"]) == 500


@pytest.mark.parametrize("limit", [{"waiting_questions": 3}, {"held_bytes": 300}])
def test_a_full_server_refuses_at_once_and_recovers(start, limit):
    server = start(**limit)
    server.model.gate.clear()
    server.model.batches.clear()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, server, TEA, TEA)
        wait_until(lambda: server.model.batches)
        refused = ask(server, TEA, TEA)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        server.model.gate.set()
        assert first.result().ok and ask(server, TEA, TEA).ok


def test_late_answers_are_given_up_and_their_work_dropped(start):
    server = start(seconds=0.2)
    server.model.gate.clear()
    server.model.batches.clear()
    assert [ask(server, *[TEA] * count).status_code for count in (50, 3)] == [504, 504]
    server.model.gate.set()
    assert ask(server, TEA).ok
    assert server.model.batches == [4, 1]


def test_large_and_slow_bodies_are_refused(start):
    server = start(request_bytes=1000, body_seconds=0.2)
    assert server.post(PREDICT, data=iter([b" " * 600] * 2)).status_code == 413
    for length, status in ((10**9, 413), (500, 408)):
        connection = http.client.HTTPConnection(server.address.removeprefix("http://"), timeout=5)
        started = time.monotonic()
        connection.request("POST", PREDICT, headers={"Content-Length": str(length)})
        assert connection.getresponse().status == status
        assert time.monotonic() - started < 3
        connection.close()


def test_a_failing_model_gives_no_details_and_the_server_goes_on(server):
    reply = ask(server, TEA | {"question": "crash"})
    assert reply.status_code == 500 and "secret" not in reply.text
    assert ask(server, TEA).ok
