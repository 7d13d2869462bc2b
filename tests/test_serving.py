"""Exports, run in a clean process behind real HTTP. A real TF Serving is used if on the PATH."""

import base64
import contextlib
import dataclasses
import json
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pytest
import requests
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import saved_model_pb2

import knreader_tf
import trian_tf
from command_line.errors import UserError
from reader_core.inference import export
from reader_core.inference.answering import combine
from reader_core.inference.serving_format import request_of
from reader_core.runs.arrays import load_arrays, save_arrays
from tests.files import ROOT, free_port, wait_for
from tests.serving_ops import SAFE_OPS
from tests.tiny import random_questions


def request_inputs(questions):
    return request_of(questions)[1]


class Served(NamedTuple):
    package: Any
    local: Any
    folder: Path
    address: str
    questions: list


def disturbed_copy(run, target):
    shutil.copytree(run, target)
    draws = np.random.default_rng(0)
    weights = load_arrays(target / "best_weights.npz")
    noisy = {name: values + draws.normal(0, 0.1, values.shape) for name, values in weights.items()}
    save_arrays(target / "best_weights.npz", noisy)
    return target


def start_server(folder, port):
    if real := shutil.which("tensorflow_model_server"):
        command = [real, f"--rest_api_port={port}", f"--port={free_port()}", "--model_name=reader"]
        command.append(f"--model_base_path={folder}")
    else:
        command = [sys.executable, "-I", ROOT / "tests/session_server.py", folder / "1", str(port)]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)


def is_up(address):
    try:
        return "AVAILABLE" in requests.get(address, timeout=5).text
    except requests.ConnectionError:
        return False


@pytest.fixture(scope="module", params=["knreader", "trian"])
def served(request, tmp_path_factory):
    """The Knowledgeable Reader is exported as an ensemble. Both are exported beside a GPU."""
    folder = tmp_path_factory.mktemp("serving")
    package, task = (knreader_tf, "cloze") if request.param == "knreader" else (trian_tf, "choice")
    model = request.getfixturevalue(f"{request.param}_run")
    local = request.getfixturevalue(request.param)
    if package is knreader_tf:
        model += f",{disturbed_copy(model, folder / 'member')}"
        local = package.load(model)
    devices = tf.config.list_logical_devices
    with mock.patch.object(
        tf.config,
        "list_logical_devices",
        lambda kind=None: ["a GPU"] if kind == "GPU" else devices(kind),
    ):
        assert package.export(model, folder / "first") == folder / "first/1"
    moved = (folder / "first").rename(folder / "moved")
    port = free_port()
    address = f"http://127.0.0.1:{port}/v1/models/reader"
    questions = [*package.read_questions(f"sample:{task}_dev.jsonl"), *random_questions(0, 20)]
    with start_server(moved, port) as server:
        try:
            wait_for(lambda: is_up(address), server)
            yield Served(package, local, moved, address, questions)
        finally:
            server.kill()


def post(served, **body):
    def refuse(constant):
        raise AssertionError(f"{constant} in a reply")

    response = requests.post(f"{served.address}:predict", json=body, timeout=120)
    assert response.ok, response.text
    return json.loads(response.text, parse_constant=refuse)


def assert_same(predictions, expected):
    for ours, theirs in zip(predictions, expected, strict=True):
        assert (ours.id, ours.answer, ours.answer_index) == (
            theirs.id,
            theirs.answer,
            theirs.answer_index,
        )
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-4)
        assert {f[:3]: f[3] for f in ours.facts} == pytest.approx(
            {f[:3]: f[3] for f in theirs.facts}, abs=1e-4
        )


def test_a_server_and_an_export_folder_answer_as_the_run_does(served):
    expected = served.local.predict(served.questions)
    assert expected[0].facts
    for model in (served.address, served.folder):
        assert_same(served.package.load(model).predict(served.questions), expected)


def test_bad_examples_are_marked_and_the_others_answered(served):
    questions = served.questions[-2:]
    columns = request_inputs(questions)
    first, second = ({name: values[row] for name, values in columns.items()} for row in (0, 1))
    invalid = {"b64": base64.b64encode(b"caf\xe9").decode()}
    faults = [
        ({"passage": ""}, "empty"),
        ({"choices": ""}, "no choices"),
        ({"choices": "a||b"}, "a choice is empty"),
        ({"choices": "|".join("a" * 5000)}, "limit of 64"),
        ({"passage": "a " * 20_001}, "limit of 20,000"),
        *(({name: invalid}, "UTF-8") for name in first),
        (dict.fromkeys(first, ""), "no choices"),
    ]
    if served.package is knreader_tf:
        faults.append(({"question": "Which?"}, "no blank"))
    expected = served.local.predict(questions)
    for signature in ("serving_default", "evidence"):
        rows = [first, *(first | change for change, _ in faults), second]
        replies = post(served, signature_name=signature, instances=rows)["predictions"]
        for reply, (_, message) in zip(replies[1:-1], faults, strict=True):
            assert message in reply["error"]
            assert (reply["answer"], reply["answer_index"], max(reply["probabilities"])) == (
                "",
                -1,
                0,
            )
        for reply, prediction in zip((replies[0], replies[-1]), expected, strict=True):
            count = len(prediction.probabilities)
            assert (reply["error"], reply["answer"]) == ("", prediction.answer)
            assert reply["probabilities"][:count] == pytest.approx(
                prediction.probabilities, abs=1e-4
            )
            assert not any(reply["probabilities"][count:])
            assert len(reply["probabilities"]) == 64 and len(reply.get("facts", [""] * 100)) == 100
    (alone,) = post(served, instances=[dict.fromkeys(first, "")])["predictions"]
    assert alone["error"]


def test_a_choice_may_hold_a_bar_or_a_backslash(served):
    question = knreader_tf.Question("I saw a|b and c\\d\\ there.", "I saw XXXXX", ("a|b", "c\\d\\"))
    (expected,) = served.local.predict([question])
    assert_same(served.package.load(served.address).predict([question]), [expected])
    assert post(served, inputs=request_inputs([question]))["outputs"]["answer"] == [expected.answer]


@pytest.mark.parametrize("served", ["trian"], indirect=True)
def test_the_annotated_signature_takes_spacys_annotations(served):
    def annotated(text):
        return " ".join(f"{word}\tNN\t\t{word}" for word in text.split())

    question = knreader_tf.Question("a turik lay there", "what for", ("to dig", "to cut"))
    tagged = knreader_tf.Question(
        *map(annotated, (question.passage, question.question)),
        tuple(map(annotated, question.choices)),
    )
    reply = post(served, signature_name="annotated", inputs=request_inputs([tagged]))["outputs"]
    (expected,) = served.local.predict([question])
    assert reply["answer"] == [expected.answer]
    assert reply["probabilities"][0][:2] == pytest.approx(expected.probabilities, abs=1e-4)


def test_the_export_is_portable(served):
    saved = saved_model_pb2.SavedModel.FromString((served.folder / "1/saved_model.pb").read_bytes())
    graph = saved.meta_graphs[0].graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    ops = {node.op for node in nodes}
    assert ops - SAFE_OPS == set()
    assert not any("_XlaMustCompile" in part.attr for part in (*nodes, *functions))
    types = {attr.type for node in nodes for attr in node.attr.values()}
    assert not types & {tf.bfloat16.as_datatype_enum, tf.float16.as_datatype_enum}


def prediction_log_type():
    """TF Serving's messages, as far as a warm-up record uses them."""
    file = descriptor_pb2.FileDescriptorProto(name="log.proto", package="log")
    for message, fields in {
        "Log": [("predict_log", 6, "PredictLog")],
        "PredictLog": [("request", 1, "Request")],
        "Request": [("model_spec", 1, "Spec"), ("inputs", 2, "Input")],
        "Spec": [("signature_name", 3, None)],
        "Input": [("key", 1, None), ("value", 2, None)],
    }.items():
        added = file.message_type.add(name=message)
        for name, number, kind in fields:
            added.field.add(
                name=name,
                number=number,
                label=3 if name == "inputs" else 1,
                type=11 if kind else 12,
                type_name=kind,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("log.Log"))


def test_each_warm_up_request_gets_an_answer(served):
    records = list(
        tf.data.TFRecordDataset(served.folder / "1/assets.extra/tf_serving_warmup_requests")
    )
    assert len(records) == 2
    for record in records:
        request = prediction_log_type().FromString(record.numpy()).predict_log.request
        inputs = {
            entry.key.decode(): [
                text.decode() for text in tensor_pb2.TensorProto.FromString(entry.value).string_val
            ]
            for entry in request.inputs
        }
        reply = post(
            served, signature_name=request.model_spec.signature_name.decode(), inputs=inputs
        )
        assert reply["outputs"]["error"] == [""]


def test_the_client_reports_the_servers_error_and_a_bad_questions_place(served):
    with pytest.raises(UserError, match="answered 404: Servable not found"):
        served.package.load(served.address + "x").predict(served.questions[:1])
    bad = dataclasses.replace(served.questions[0], passage="", origin="mine.jsonl:7")
    with pytest.raises(UserError, match=r"mine\.jsonl:7: the passage is empty"):
        served.package.load(served.address).predict([bad])
    with pytest.raises(UserError, match="--facts cannot change an export"):
        served.package.load(served.folder, facts="none")


def test_the_client_times_out_and_says_when_nothing_listens():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}/v1/models/reader"
        with pytest.raises(UserError, match=r"^127\.0\.0\.1:\d+ did not answer in 0\.2 s"):
            knreader_tf.load(address, timeout=0.2).predict(random_questions(0, 1))
    with pytest.raises(UserError, match=r"^cannot reach 127"):
        knreader_tf.load(address).predict(random_questions(0, 1))


@contextlib.contextmanager
def answering_with(write_reply):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            with contextlib.suppress(OSError):
                write_reply(self.wfile)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/models/reader"
        server.shutdown()


@pytest.mark.parametrize(
    "change",
    [
        {"answer_index": [7]},
        {"answer_index": [-1]},
        {"answer_index": ["0"]},
        {"probabilities": [[1.0]]},
        {"probabilities": [[float("nan"), 0.5]]},
        {"facts": [["a\tb"]]},
        {"error": [None]},
        {"error": []},
    ],
)
def test_the_client_refuses_a_reply_that_does_not_fit(change):
    outputs = {"answer_index": [0], "probabilities": [[0.6, 0.4]], "error": [""]}
    outputs |= {"facts": [[""]], "fact_weights": [[0.0]]}

    def ask(outputs):
        body = b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"outputs": outputs}).encode()
        with answering_with(lambda stream: stream.write(body)) as address:
            return trian_tf.load(address).predict([trian_tf.READER.example])

    assert ask(outputs)[0].answer == "tea"
    with pytest.raises(UserError, match="its reply does not fit"):
        ask(outputs | change)


def test_the_timeout_holds_for_a_reply_that_trickles():
    stop = threading.Event()

    def trickle(stream):
        stream.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(500):
            stream.write(b" ")
            stop.wait(0.02)

    with answering_with(trickle) as address:
        with pytest.raises(UserError, match=r"did not answer in 0\.3 s"):
            trian_tf.load(address, timeout=0.3).predict([trian_tf.READER.example])
        stop.set()


def test_versions_count_up_and_an_interrupted_export_leaves_none(tmp_path):
    def save(reader, runs, folder):
        folder.mkdir()
        assert [path.name for path in tmp_path.glob("[0-9]*")] == ["9"]
        if runs:
            raise KeyboardInterrupt

    (tmp_path / "9").mkdir()
    with mock.patch.object(export, "_save", save):
        with pytest.raises(KeyboardInterrupt):
            export.write_export(None, ["interrupted"], tmp_path)
        assert export.write_export(None, [], tmp_path) == tmp_path / "10"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]


def test_a_newer_export_is_refused(tmp_path):
    (tmp_path / "1/assets.extra").mkdir(parents=True)
    (tmp_path / "1/saved_model.pb").touch()
    (tmp_path / "1/assets.extra/export.json").write_text('{"format_version": 7}')
    with pytest.raises(UserError, match="format version 7"):
        knreader_tf.load(tmp_path)


def test_votes_beat_the_mean_and_the_mean_breaks_ties():
    members = tf.constant([[[0.5, 0.4, 0.1]], [[0.5, 0.4, 0.1]], [[0.0, 1.0, 0.0]]])
    assert combine(members, votes=True)[0] == [0]
    assert combine(members, votes=False)[0] == [1]
    assert combine(members[1:], votes=True)[0] == [1]
    np.testing.assert_allclose(combine(members, votes=True)[1], [[1 / 3, 0.6, 0.2 / 3]], atol=1e-6)
