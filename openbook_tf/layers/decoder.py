"""T5's decoder, which scores all of a question's choices in one teacher-forced pass."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from openbook_tf.backbone import Architecture
from openbook_tf.layers.blocks import (
    Attention,
    FeedForward,
    Part,
    PositionBias,
    Projection,
    RMSNorm,
    SelfAttention,
    hiding,
    product,
)
from openbook_tf.layers.packing import Packing, in_groups, lengths_of, pad_to, take
from openbook_tf.segments import END_ID, START_ID
from reader_core.layers.base import register
from reader_core.layers.execution import execution, product_dtype

_GROUP_TOKENS = 768
_PROMPT_TOKENS_PER_TOKEN = 32
"""In a group's budget, this many of a prompt's tokens count as one of the decoder's own."""


class Prompts(NamedTuple):
    """The encoder's states, and how each head of each decoder token finds those of its prompt."""

    states: tf.Tensor  # [batch, length, hidden_dim]
    bias: tf.Tensor  # [batch, 1, length] hides padding
    by_prompt: tf.Tensor  # [batch, tokens · heads] places in `[heads, rows]`
    by_head: tf.Tensor  # [heads, rows] places in `[batch, tokens · heads]`

    @classmethod
    def of(cls, states: tf.Tensor, mask: tf.Tensor, packing: Packing, count: int) -> Prompts:
        heads = tf.range(count)
        by_prompt = packing.rows[:, :, None] + heads * tf.size(packing.places)
        return cls(
            tf.cast(states, product_dtype()),
            hiding(mask)[:, None],
            tf.reshape(by_prompt, [tf.shape(states)[0], -1]),
            packing.places * count + heads[:, None],
        )


class CrossAttention(Attention):
    """x + W_out softmax(q (s W_keyᵀ)ᵀ) s W_valueᵀ, for the encoder's states s.

    A prompt has many more tokens than its choices, so the products are regrouped to leave s alone:
    (q W_key) sᵀ, and (weights s) W_valueᵀ.
    Also returns the weights, `[batch, tokens · heads, length]`.
    """

    def call(self, x: tf.Tensor, prompts: Prompts) -> tuple[tf.Tensor, tf.Tensor]:
        heads, width = self.num_heads, x.shape[-1]
        key, value = (
            tf.reshape(projection.kernel, [heads, self.head_dim, width])
            for projection in (self.key, self.value)
        )
        q = tf.reshape(self.query.call(self.norm.call(x)), [-1, heads, self.head_dim])
        probes = take(product(tf.transpose(q, [1, 0, 2]), key), prompts.by_prompt, width)
        weights = tf.nn.softmax(product(probes, prompts.states, transpose_b=True) + prompts.bias)
        read = take(product(weights, prompts.states), prompts.by_head, width)
        values = tf.transpose(product(read, value, transpose_b=True), [1, 0, 2])
        update = self.out.call(tf.reshape(values, [-1, heads * self.head_dim]))
        return x + tf.cast(update, x.dtype), weights


@register
class Decoder(Part):
    """log P(token | the prompt, and the earlier tokens of its choice), for each of `target_ids`.

    states: `[batch, length, hidden_dim]`, and state_mask: `[batch, length]`, from the encoder.
    target_ids: `[batch, targets]`, the choices end to end, each closed by the end token, then 0.
    Returns `[batch, targets]`, and the last layer's attention on the prompt, `[batch, length]`.
    """

    def __init__(self, architecture: Architecture, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.architecture = architecture = Architecture(*architecture)
        layers = range(architecture.decoder_layers)
        self.embeddings = self.add_pretrained(
            "embeddings", (architecture.vocabulary_size, architecture.hidden_dim), tf.float32
        )
        self.position_bias = PositionBias(architecture, bidirectional=False)
        self.attentions = [SelfAttention(architecture) for _ in layers]
        self.cross_attentions = [CrossAttention(architecture) for _ in layers]
        self.feed_forwards = [FeedForward(architecture) for _ in layers]
        self.norm = RMSNorm(architecture)
        self.vocabulary = Projection(architecture.hidden_dim, architecture.vocabulary_size)

    def call(
        self,
        states: tf.Tensor,
        state_mask: tf.Tensor,
        target_ids: tf.Tensor,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        if training or execution().one_question:
            return self._decode(states, state_mask, target_ids)
        lengths, targets = lengths_of(state_mask), lengths_of(target_ids != 0)

        def decode_group(examples: tf.Tensor) -> list[tf.Tensor]:
            length, count = (tf.reduce_max(tf.gather(x, examples)) for x in (lengths, targets))
            log_probabilities, attention = self._decode(
                tf.gather(states, examples)[:, :length],
                tf.gather(state_mask, examples)[:, :length],
                tf.gather(target_ids, examples)[:, :count],
            )
            return [
                pad_to(log_probabilities, tf.shape(target_ids)[1]),
                pad_to(attention, tf.shape(states)[1]),
            ]

        sizes = targets + lengths // _PROMPT_TOKENS_PER_TOKEN
        order = tf.math.top_k(sizes, tf.size(sizes)).indices
        log_probabilities, attention = in_groups(
            decode_group, order, sizes, _GROUP_TOKENS, [[None], [None]]
        )
        return log_probabilities, attention

    def _decode(
        self, states: tf.Tensor, state_mask: tf.Tensor, target_ids: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        # One start token serves every choice, and nothing is predicted from an end token.
        token_ids = tf.pad(target_ids, [[0, 0], [1, 0]], constant_values=START_ID)
        places = tf.range(tf.shape(token_ids)[1])
        is_start, is_end = places == 0, token_ids == END_ID
        is_input = is_start | ((token_ids != 0) & ~is_end)
        choices = tf.cumsum(tf.cast(is_end, tf.int32), 1)
        earlier = (choices[:, :, None] == choices[:, None, :]) & (places <= places[:, None])
        visible = is_start | (earlier & is_input[:, None, :])
        positions = tf.reduce_sum(tf.cast(visible, tf.int32), 2) - 1

        packing = Packing.of(is_input)
        bias = self.position_bias.call(positions, visible)
        heads = packing.by_head(self.architecture.num_heads)
        prompts = Prompts.of(states, state_mask, packing, self.architecture.num_heads)
        x = tf.gather(self.embeddings, packing.pack(token_ids))
        for attention, cross_attention, feed_forward in zip(
            self.attentions, self.cross_attentions, self.feed_forwards, strict=True
        ):
            x = attention.call(x, heads, bias)
            x, weights = cross_attention.call(x, prompts)
            x = feed_forward.call(x)
        logits = tf.cast(self.vocabulary.call(self.norm.call(x)), tf.float32)

        rows = tf.where(is_end, packing.rows[:, :1], packing.rows)[:, :-1]
        chosen = tf.gather_nd(logits, tf.stack([rows, target_ids], 2))
        log_probabilities = chosen - tf.gather(tf.reduce_logsumexp(logits, 1), rows)
        shares = tf.repeat(tf.cast(is_input, tf.float32), self.architecture.num_heads, 1)
        shares /= tf.reduce_sum(shares, 1, keepdims=True)
        attention = tf.matmul(shares[:, None], tf.cast(weights, tf.float32))[:, 0]
        return tf.where(target_ids != 0, log_probabilities, 0.0), attention

    def compute_output_spec(
        self, states: Any, state_mask: Any, target_ids: Any, **_: Any
    ) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        return keras.KerasTensor(target_ids.shape), keras.KerasTensor(state_mask.shape)
