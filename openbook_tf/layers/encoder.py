"""T5's encoder, over a prompt whose choices stand side by side."""

from typing import Any

import keras
import tensorflow as tf

from openbook_tf.backbone import Architecture
from openbook_tf.layers.blocks import FeedForward, Part, PositionBias, RMSNorm, SelfAttention
from openbook_tf.layers.packing import Packing, in_groups, lengths_of, pad_to
from openbook_tf.segments import FIRST_CHOICE, PADDING, PASSAGE
from reader_core.layers.base import register
from reader_core.layers.execution import execution
from reader_core.layers.indexing import distinct

_GROUP_TOKENS = 4096


@register
class Encoder(Part):
    """A prompt's tokens to their states, `[batch, length, hidden_dim]`.

    token_ids, positions, segments: `[batch, length]`. A choice does not see the other choices. In
    the lowest `shared_layers`, a `PASSAGE` sees only itself, so questions on one passage share
    that work. The highest `adapter_layers` have adapters of `adapter_rank`.
    """

    def __init__(
        self,
        architecture: Architecture,
        shared_layers: int,
        adapter_layers: int,
        adapter_rank: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.architecture = architecture = Architecture(*architecture)
        self.shared_layers = shared_layers
        self.adapter_layers = adapter_layers
        self.adapter_rank = adapter_rank
        depth = architecture.encoder_layers
        ranks = [adapter_rank * (layer >= depth - adapter_layers) for layer in range(depth)]
        self.embeddings = self.add_pretrained(
            "embeddings", (architecture.vocabulary_size, architecture.hidden_dim), tf.float32
        )
        self.position_bias = PositionBias(architecture, bidirectional=True)
        self.attentions = [
            SelfAttention(architecture, rank, name=f"layer_{layer}_attention")
            for layer, rank in enumerate(ranks)
        ]
        self.feed_forwards = [
            FeedForward(architecture, rank, name=f"layer_{layer}_feed_forward")
            for layer, rank in enumerate(ranks)
        ]
        self.norm = RMSNorm(architecture)

    def call(
        self,
        token_ids: tf.Tensor,
        positions: tf.Tensor,
        segments: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        if training or execution().one_question:
            return self._encode(token_ids, positions, segments, training)
        lengths = lengths_of(segments != PADDING)

        def encode_group(examples: tf.Tensor) -> list[tf.Tensor]:
            longest = tf.reduce_max(tf.gather(lengths, examples))
            group = (tf.gather(x, examples)[:, :longest] for x in (token_ids, positions, segments))
            return [pad_to(self._encode(*group), tf.shape(token_ids)[1])]

        # Longest first, with the questions on one passage side by side.
        passage_lengths = lengths_of(segments == PASSAGE)
        keys = tf.where(passage_lengths > 0, passage_lengths + tf.shape(segments)[1], lengths)
        order = tf.math.top_k(keys, tf.size(keys)).indices
        shape = [None, self.architecture.hidden_dim]
        return in_groups(encode_group, order, lengths, _GROUP_TOKENS, [shape])[0]

    def _encode(
        self,
        token_ids: tf.Tensor,
        positions: tf.Tensor,
        segments: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        query, key = segments[:, :, None], segments[:, None, :]
        rivals = (query >= FIRST_CHOICE) & (key >= FIRST_CHOICE) & (query != key)
        visible = (key != PADDING) & ~rivals
        blocks = list(zip(self.attentions, self.feed_forwards, strict=True))

        shared = _packing_passages_once(token_ids, segments)
        apart = visible & ((query != PASSAGE) | (key == PASSAGE))
        bias = self.position_bias.call(positions, apart, training)
        x = tf.gather(self.embeddings, shared.pack(token_ids))
        heads = shared.by_head(self.architecture.num_heads)
        for attention, feed_forward in blocks[: self.shared_layers]:
            x = feed_forward.call(attention.call(x, heads, bias))

        packing = Packing.of(segments != PADDING)
        bias = self.position_bias.call(positions, visible, training)
        x = tf.gather(x, packing.pack(shared.rows))
        heads = packing.by_head(self.architecture.num_heads)
        for attention, feed_forward in blocks[self.shared_layers :]:
            x = feed_forward.call(attention.call(x, heads, bias))
        return packing.unpack(tf.cast(self.norm.call(x), tf.float32))

    def compute_output_spec(self, token_ids: Any, *_: Any, **__: Any) -> keras.KerasTensor:
        return keras.KerasTensor((*token_ids.shape, self.architecture.hidden_dim))


def _packing_passages_once(token_ids: tf.Tensor, segments: tf.Tensor) -> Packing:
    """A packing in which a repeated passage has the rows of its first occurrence."""
    in_passage = segments == PASSAGE
    examples = tf.range(tf.shape(token_ids)[0])
    firsts = tf.gather(*distinct(tf.where(in_passage, token_ids, -1)))
    repeated = in_passage & (firsts != examples)[:, None]
    places, rows = Packing.of((segments != PADDING) & ~repeated)
    return Packing(places, tf.where(repeated, tf.gather(rows, firsts), rows))
