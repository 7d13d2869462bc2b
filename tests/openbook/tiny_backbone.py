"""A random Flan-T5 of a few thousand weights, and its tokeniser, written without a download."""

import json
import string
import struct

import numpy as np
from safetensors.numpy import save_file

_WORDS = "the a is in to of Facts: Question: Options: key mat pot red blue bird fish filler"
_NORMAL, _UNKNOWN, _CONTROL = 1, 2, 3
PIECES = [
    *("<pad>", "</s>", "<unk>", "▁"),
    *(f"▁{word}" for word in _WORDS.split()),
    *string.ascii_letters + string.digits + "é.,:;?!-_'()/>",
]
_WIDTH, _HEADS, _HEAD_WIDTH, _WIDE, _BUCKETS = 16, 2, 4, 24, 8


def text_of(token_ids):
    return "".join(PIECES[number] for number in token_ids if number).replace("▁", " ").strip()


def write_backbone(folder, seed=0):
    folder.mkdir(exist_ok=True)
    config = {
        "model_type": "t5",
        "feed_forward_proj": "gated-gelu",
        "vocab_size": len(PIECES),
        "d_model": _WIDTH,
        "d_ff": _WIDE,
        "num_heads": _HEADS,
        "d_kv": _HEAD_WIDTH,
        "num_layers": 2,
        "num_decoder_layers": 1,
        "relative_attention_num_buckets": _BUCKETS,
        "relative_attention_max_distance": 16,
        "layer_norm_epsilon": 1e-6,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "spiece.model").write_bytes(_sentencepiece_model())
    draws = np.random.default_rng(seed)
    weights = {
        f"{name}.weight": draws.normal(len(shape) == 1, 0.3, shape).astype(np.float32)
        for name, shape in _shapes()
    }
    save_file(weights, folder / "model.safetensors")
    return str(folder)


def _shapes():
    inner = _HEADS * _HEAD_WIDTH
    yield "shared", (len(PIECES), _WIDTH)
    yield "lm_head", (len(PIECES), _WIDTH)
    stacks = [
        ("encoder", 2, ["SelfAttention"]),
        ("decoder", 1, ["SelfAttention", "EncDecAttention"]),
    ]
    for side, depth, attentions in stacks:
        yield f"{side}.final_layer_norm", (_WIDTH,)
        yield f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias", (_BUCKETS, _HEADS)
        for block in range(depth):
            for number, kind in enumerate([*attentions, "DenseReluDense"]):
                layer = f"{side}.block.{block}.layer.{number}"
                yield f"{layer}.layer_norm", (_WIDTH,)
                inward, outward, width = ("qkv", "o", inner)
                if kind == "DenseReluDense":
                    inward, outward, width = ("wi_0", "wi_1"), "wo", _WIDE
                yield from ((f"{layer}.{kind}.{name}", (width, _WIDTH)) for name in inward)
                yield f"{layer}.{kind}.{outward}", (_WIDTH, width)


def _sentencepiece_model():
    """A protocol buffer of pieces, each with its text, its score and its type."""

    def first_field(content):
        return bytes([0x0A, len(content)]) + content

    types = [_CONTROL, _CONTROL, _UNKNOWN] + [_NORMAL] * (len(PIECES) - 3)
    return b"".join(
        first_field(first_field(piece.encode()) + struct.pack("<BfBB", 0x15, -1, 0x18, kind))
        for piece, kind in zip(PIECES, types, strict=True)
    )
