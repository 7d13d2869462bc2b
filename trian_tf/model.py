"""TriAN (Wang et al., 2018) as a Keras Functional model. Equation numbers are the paper's."""

from collections.abc import Mapping
from typing import Any

import keras

from reader_core.features.featurizer import WORD_EMBEDDING
from trian_tf.config import Config
from trian_tf.layers import (
    AttentionPooling,
    BilinearOutput,
    BiLSTM,
    LabelEmbedding,
    SequenceAttention,
    WordEmbedding,
    shape_of,
)

_SHARED, _PER_CHOICE = (1, None), (None, None)


def build_model(config: Config, table_sizes: Mapping[str, int]) -> keras.Model:
    """`table_sizes` gives each embedding layer's number of rows."""
    inputs: dict[str, keras.KerasTensor] = {}
    outputs: dict[str, keras.KerasTensor] = {}

    def take(name: str, shape: tuple[Any, ...], dtype: str = "int32") -> keras.KerasTensor:
        inputs[name] = keras.Input(shape, dtype=dtype, name=name)
        return inputs[name]

    def labels(name: str, width: int) -> LabelEmbedding:
        return LabelEmbedding(table_sizes[name], width, config.dropout, name=name)

    seed = take("seed", ())
    passage, question = take("passage_ids", _SHARED), take("question_ids", _SHARED)
    answer = take("choice_ids", _PER_CHOICE)

    # (1) w_P = [E_glove; E_pos; E_ner; E_rel; f]
    glove = WordEmbedding(
        table_sizes[WORD_EMBEDDING],
        config.embedding_dim,
        config.tuned_words,
        config.dropout,
        name=WORD_EMBEDDING,
    )
    p = glove(passage, seed, text="passage")
    q = glove(question, seed, text="question")
    a = glove(answer, seed, text="answer")
    p_inputs, q_inputs, p_per_choice = [], [], []
    if config.use_pos:
        pos = labels("pos_embedding", config.pos_dim)
        p_inputs.append(pos(take("passage_tags", _SHARED), seed, text="passage"))
        q_inputs.append(pos(take("question_tags", _SHARED), seed, text="question"))
    if config.use_ner:
        ner = labels("ner_embedding", config.ner_dim)
        p_inputs.append(ner(take("passage_entities", _SHARED), seed, text="passage"))
    if config.use_relations:
        rel = labels("relation_embedding", config.relation_dim)
        p_inputs.append(rel(take("question_relations", _SHARED), seed, text="question"))
        p_per_choice.append(rel(take("choice_relations", _PER_CHOICE), seed, text="answer"))
    if config.use_features:
        p_inputs.append(take("passage_features", (*_SHARED, 3), "float32"))
        p_per_choice.append(take("choice_features", (*_PER_CHOICE, 2), "float32"))

    def attend(name: str, layer: int, u: Any, v: Any, v_ids: keras.KerasTensor) -> list[Any]:
        """(2) Att_seq, unless it is ablated."""
        if not getattr(config, name):
            return []
        attention = SequenceAttention(shape_of(u)[-1], config.precision, name=f"{name}_{layer}")
        attended = attention(u, v, v_ids)
        outputs.setdefault(name, attended["weights"])
        return [attended]

    def bilstm(
        name: str, ids: keras.KerasTensor, parts: list[Any], **more: Any
    ) -> keras.KerasTensor:
        return BiLSTM(
            sum(shape_of(part)[-1] for part in [*parts, *more.get("per_choice", ())]),
            config.hidden_dim,
            attended_rate=config.dropout,
            output_rate=config.output_dropout,
            recurrence=config.recurrence,
            precision=config.precision,
            name=name,
        )(parts, ids, seed, **more)

    for layer in range(1, config.layers + 1):
        p_q = attend("passage_question_attention", layer, p, q, question)
        a_q = attend("question_answer_attention", layer, a, q, question)
        a_p = attend("passage_answer_attention", layer, a, p, passage)
        # (3) A second layer takes these outputs as its words.
        p = bilstm(
            f"passage_{layer}", passage, [p, *p_q, *p_inputs], per_choice=p_per_choice, long=True
        )
        q = bilstm(f"question_{layer}", question, [q, *q_inputs])
        a = bilstm(f"answer_{layer}", answer, [a, *a_q, *a_p])
        p_inputs, q_inputs, p_per_choice = [], [], []

    # (4) q = Att_self(h_q), a = Att_self(h_a); the passage is summarised by attention from q.
    width = 2 * config.hidden_dim
    q, _ = AttentionPooling(width, bilinear=False, name="question_summary")(q, question)
    a, _ = AttentionPooling(width, bilinear=False, name="answer_summary")(a, answer)
    p, outputs["passage_attention"] = AttentionPooling(
        width, bilinear=True, name="passage_summary"
    )(p, passage, query=q)

    # (5) y = sigmoid(p' W3 a + q' W4 a)
    outputs["scores"], outputs["probabilities"] = BilinearOutput(width, config.loss, name="output")(
        p, q, a, take("choice_mask", (None,))
    )
    return keras.Model(inputs, outputs, name="trian")
