"""Writes a SavedModel that a stock TF Serving answers plain text from."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import tensorflow as tf

from command_line.errors import UserError
from reader_core.files import write_json
from reader_core.inference import serving_format
from reader_core.inference.answering import Answering
from reader_core.inference.warmup import write_warmup
from reader_core.layers.execution import executing
from reader_core.reader import Reader
from reader_core.runs.folder import NOTICE_FILE
from reader_core.runs.opening import Trained
from reader_core.text.facts import NO_FACT
from reader_core.text.featurizer import Features
from reader_core.text.texts import FIRST_CHOICE, texts_of_request

_INPUTS = [tf.TensorSpec([None], tf.string, name) for name in serving_format.INPUT_NAMES]
_INPUTS_WITH_FACTS = [*_INPUTS, tf.TensorSpec([None], tf.string, "facts")]


def write_export(reader: Reader, runs: Sequence[Trained], export_dir: Path) -> Path:
    """Returns the new version's folder, which appears complete or not at all."""
    export_dir.mkdir(parents=True, exist_ok=True)
    # A server loads any folder with a number for a name at once, so the work is done elsewhere.
    partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=export_dir))
    try:
        _save(reader, runs, partial / "model")
        while True:
            target = export_dir / str(max(serving_format.versions(export_dir), default=0) + 1)
            try:
                return (partial / "model").rename(target)
            except OSError:
                if not target.exists():
                    raise  # Otherwise another export took the number first.
    except tf.errors.OpError as error:
        raise UserError(f"cannot write to {export_dir}: {error.message}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _save(reader: Reader, runs: Sequence[Trained], folder: Path) -> None:
    archive = keras.export.ExportArchive()
    for run in runs:
        archive.track(run.model)
        archive.track(run.featurizer)
    serve = _serving_function(Answering(reader, runs, False, serving_format.EVIDENCE_FACTS))

    def without_facts(function: Callable[..., Features], *left_out: str) -> Callable[..., Features]:
        def call(passage: tf.Tensor, question: tf.Tensor, choices: tf.Tensor) -> Features:
            outputs = function(passage, question, choices, tf.zeros_like(passage))
            return {name: outputs[name] for name in outputs if name not in left_out}

        return call

    # The first endpoint is the default signature.
    plain = {
        serving_format.DEFAULT_SIGNATURE: without_facts(serve, "facts", "fact_weights"),
        serving_format.EVIDENCE_SIGNATURE: without_facts(serve),
    }
    for signature, function in plain.items():
        archive.add_endpoint(signature, function, _INPUTS)
    if reader.takes_sentences:
        archive.add_endpoint(serving_format.FACTS_SIGNATURE, serve)
    if reader.takes_annotations:
        annotated = _serving_function(Answering(reader, runs, True, 0))
        archive.add_endpoint(serving_format.ANNOTATED_SIGNATURE, without_facts(annotated), _INPUTS)
    archive.write_out(str(folder), verbose=False)

    description_file = folder / serving_format.DESCRIPTION_FILE
    description = {"reader": reader.name, "members": len(runs)}
    write_json(description_file, {"format_version": serving_format.FORMAT_VERSION, **description})
    shutil.copyfile(NOTICE_FILE, description_file.with_name(NOTICE_FILE.name))
    _, request = serving_format.request_of([reader.example])
    request.pop("facts", None)
    write_warmup(folder, list(plain), request)
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _serving_function(answering: Answering) -> Callable[..., Features]:
    @tf.function(input_signature=_INPUTS_WITH_FACTS, autograph=False)
    def serve(
        passage: tf.Tensor, question: tf.Tensor, choices: tf.Tensor, facts: tf.Tensor
    ) -> Features:
        texts = texts_of_request(passage, question, choices, facts)
        # The fast recurrence is plain ops; Keras's layers would bring cuDNN along from a GPU.
        with executing(precision="float32", recurrence="fast"):
            outputs = answering.in_groups(texts, tf.fill(tf.shape(passage), NO_FACT))
        index = outputs["answer_index"]
        chosen = tf.gather(texts.strings, FIRST_CHOICE + tf.maximum(index, 0), batch_dims=1)
        if answering.annotated:
            chosen = tf.strings.regex_replace(chosen, r"\t[^ ]*", "")
        return {**outputs, "answer": tf.where(index >= 0, chosen, "")}

    serve.get_concrete_function()
    return serve
