"""Fills a model's frozen weights from the backbone's files."""

from collections import defaultdict
from collections.abc import Iterator

import keras
import tensorflow as tf

from command_line.errors import UserError
from openbook_tf.backbone import Backbone
from openbook_tf.layers.blocks import Attention, FeedForward, Projection
from openbook_tf.layers.decoder import Decoder
from openbook_tf.layers.encoder import Encoder

Destinations = Iterator[tuple[str, keras.Variable | Projection]]
"""Weights by their names in a Transformers checkpoint."""


def load_backbone(model: keras.Model, backbone: Backbone, merge: bool = False) -> None:
    """With `merge`, the adapter's present values go into the kernels: see `Projection.load`."""
    destinations = defaultdict(list)
    for name, destination in _destinations(model):
        destinations[f"{name}.weight"].append(destination)
    for name, values in backbone.weights(set(destinations)):
        shared = tf.cast(values, tf.float32)
        for destination in destinations[name]:
            variable = destination.kernel if isinstance(destination, Projection) else destination
            if values.shape != tuple(variable.shape):
                raise UserError(f"{backbone.folder}: the weight {name} does not fit config.json")
            if isinstance(destination, Projection):
                destination.load(shared, merge)
            else:
                destination.assign(shared)


def _destinations(model: keras.Model) -> Destinations:
    for stack in model.layers:
        if not isinstance(stack, Encoder | Decoder):
            continue
        side = "encoder" if isinstance(stack, Encoder) else "decoder"
        yield "shared", stack.embeddings
        bias = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias"
        yield bias, stack.position_bias.scores
        yield f"{side}.final_layer_norm", stack.norm.scale
        for number, attention in enumerate(stack.attentions):
            block = f"{side}.block.{number}.layer"
            yield from _attention(f"{block}.0", "SelfAttention", attention)
            if isinstance(stack, Decoder):
                cross_attention = stack.cross_attentions[number]
                yield from _attention(f"{block}.1", "EncDecAttention", cross_attention)
            last = 2 if isinstance(stack, Decoder) else 1
            yield from _feed_forward(f"{block}.{last}", stack.feed_forwards[number])
        if isinstance(stack, Decoder):
            yield "lm_head", stack.vocabulary


def _attention(prefix: str, kind: str, layer: Attention) -> Destinations:
    yield f"{prefix}.layer_norm", layer.norm.scale
    for letter, projection in zip(
        "qkvo", (layer.query, layer.key, layer.value, layer.out), strict=True
    ):
        yield f"{prefix}.{kind}.{letter}", projection


def _feed_forward(prefix: str, layer: FeedForward) -> Destinations:
    yield f"{prefix}.layer_norm", layer.norm.scale
    yield f"{prefix}.DenseReluDense.wi_0", layer.gate
    yield f"{prefix}.DenseReluDense.wi_1", layer.expand
    yield f"{prefix}.DenseReluDense.wo", layer.contract
