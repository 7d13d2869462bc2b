"""Writes TF Serving's warm-up file.

The package that defines its messages pins a TensorFlow of its own, so the few fields needed
are written straight in protobuf's wire format.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import tensorflow as tf

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

# Field numbers from tensorflow_serving/apis: prediction_log.proto, predict.proto and model.proto.
_PREDICT_LOG, _REQUEST, _MODEL_SPEC, _INPUTS, _SIGNATURE_NAME = 6, 1, 1, 2, 3
_MAP_KEY, _MAP_VALUE = 1, 2


def write_warmup(folder: Path, signatures: Sequence[str], inputs: Mapping[str, list[str]]) -> None:
    """One `PredictionLog` for each signature."""
    tensors = {name: tf.make_tensor_proto(inputs[name]).SerializeToString() for name in inputs}
    entries = b"".join(
        _field(_INPUTS, _field(_MAP_KEY, name.encode()) + _field(_MAP_VALUE, tensor))
        for name, tensor in tensors.items()
    )
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as writer:
        for signature in signatures:
            request = _field(_MODEL_SPEC, _field(_SIGNATURE_NAME, signature.encode())) + entries
            writer.write(_field(_PREDICT_LOG, _field(_REQUEST, request)))


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited field: its tag, its length as a varint, and its bytes."""
    header, length = [number << 3 | 2], len(payload)
    while length >= 0x80:
        length, low_bits = divmod(length, 0x80)
        header.append(low_bits | 0x80)
    return bytes([*header, length]) + payload
