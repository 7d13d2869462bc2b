"""Writes a SavedModel that a stock TF Serving answers plain text from."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import tensorflow as tf

from command_line.errors import UserError
from reader_core.answering import answer
from reader_core.features.featurizer import NO_FACT, Features
from reader_core.features.texts import FIRST_CHOICE, texts_of_request
from reader_core.reader import Reader
from reader_core.serving import serving_format
from reader_core.serving.serving_format import (
    ANNOTATED_SIGNATURE,
    DEFAULT_SIGNATURE,
    EVIDENCE_SIGNATURE,
    INPUT_NAMES,
)
from reader_core.serving.warmup import write_warmup
from reader_core.trained import Trained

_EVIDENCE_FACTS = 100
_EVIDENCE_OUTPUTS = ("facts", "fact_weights")
_INPUTS = [tf.TensorSpec([None], tf.string, name) for name in INPUT_NAMES]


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
    archive._tf_trackable.featurizers = [run.featurizer for run in runs]
    evidence = _answering_function(reader, runs, annotated=False, most_facts=_EVIDENCE_FACTS)

    def answers_only(passage: tf.Tensor, question: tf.Tensor, choices: tf.Tensor) -> Features:
        outputs = evidence(passage, question, choices)
        return {name: outputs[name] for name in outputs if name not in _EVIDENCE_OUTPUTS}

    # The first endpoint is the default signature.
    archive.add_endpoint(DEFAULT_SIGNATURE, answers_only, _INPUTS)
    archive.add_endpoint(EVIDENCE_SIGNATURE, evidence)
    if reader.takes_annotations:
        annotated = _answering_function(reader, runs, annotated=True, most_facts=0)
        archive.add_endpoint(ANNOTATED_SIGNATURE, annotated)
    archive.write_out(str(folder), verbose=False)

    description = {
        "format_version": serving_format.FORMAT_VERSION,
        "reader": reader.package.name,
        "members": len(runs),
    }
    description_file = folder / serving_format.DESCRIPTION_FILE
    description_file.parent.mkdir(exist_ok=True)
    description_file.write_text(json.dumps(description, indent=2) + "\n")
    request = serving_format.request_inputs([reader.example])
    write_warmup(folder, [DEFAULT_SIGNATURE, EVIDENCE_SIGNATURE], request)
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _answering_function(
    reader: Reader, runs: Sequence[Trained], annotated: bool, most_facts: int
) -> Callable[..., Features]:
    @tf.function(input_signature=_INPUTS, autograph=False)
    def serve(passage: tf.Tensor, question: tf.Tensor, choices: tf.Tensor) -> Features:
        texts = texts_of_request(passage, question, choices)
        left_out = tf.fill(tf.shape(passage), NO_FACT)
        outputs = answer(reader, runs, texts, left_out, annotated=annotated, most_facts=most_facts)
        index = outputs["answer_index"]
        chosen = tf.gather(texts.strings, FIRST_CHOICE + tf.maximum(index, 0), batch_dims=1)
        if annotated:
            chosen = tf.strings.regex_replace(chosen, r"\t[^ ]*", "")
        outputs["answer"] = tf.where(index >= 0, chosen, "")
        if most_facts:
            width = tf.reduce_max(tf.math.count_nonzero(outputs["facts"], 1, dtype=tf.int32))
            for name in _EVIDENCE_OUTPUTS:
                outputs[name] = outputs[name][:, : tf.maximum(width, 1)]
        return outputs

    serve.get_concrete_function()
    return serve
