"""TriAN (Wang et al., 2018) as a Keras Functional model. Equation numbers are the paper's.

A text is `[batch, versions, time]`, with one version that a question's choices share, or one for
each choice. Layers broadcast the former.
"""

from collections.abc import Mapping

import keras
import tensorflow as tf

from reader_core.layers.base import Inputs
from reader_core.layers.choice import ChoiceSoftmax
from reader_core.layers.dropout import FastDropout
from reader_core.layers.links import LINK_SHAPES, FactLinks
from reader_core.layers.ops import softmax_losses
from reader_core.layers.rnn import BiRNN
from reader_core.text.featurizer import Features
from trian_tf.config import Config
from trian_tf.embeddings import LabelEmbedding, WordEmbedding
from trian_tf.encoding import AttentiveEncoder
from trian_tf.layers import AttentionPooling, BilinearOutput, SequenceAttention

_SHARED, _PER_CHOICE = (1, None), (None, None)
_SHAPES = {
    "passage_ids": _SHARED,
    "passage_tags": _SHARED,
    "passage_entities": _SHARED,
    "passage_features": (*_SHARED, 3),  # word and lemma in the question; log frequency
    "question_relations": _SHARED,  # from each passage word to the question
    "choice_features": (*_PER_CHOICE, 2),  # the passage's word and lemma in the answer
    "choice_relations": _PER_CHOICE,
    "question_ids": _SHARED,
    "question_tags": _SHARED,
    "choice_ids": _PER_CHOICE,
    "choice_mask": (None,),
}


def build_model(config: Config, sizes: Mapping[str, int]) -> keras.Model:
    """`sizes` gives each embedding layer's number of rows."""
    inputs = Inputs(_SHAPES | LINK_SHAPES, passage_features="float32", choice_features="float32")
    outputs: dict[str, keras.KerasTensor] = {}
    glove = WordEmbedding(
        sizes["word_embedding"], config.embedding_dim, config.tuned_words, name="word_embedding"
    )
    pos = LabelEmbedding(sizes["pos_embedding"], config.pos_dim, name="pos_embedding")
    ner = LabelEmbedding(sizes["ner_embedding"], config.ner_dim, name="ner_embedding")
    rel = LabelEmbedding(
        sizes["relation_embedding"], config.relation_dim, name="relation_embedding"
    )
    drop, drop_output = FastDropout(config.dropout), FastDropout(config.output_dropout)

    # (1) w_P = [E_glove; E_pos; E_ner; E_rel; f]
    ids = {
        "passage": inputs["passage_ids"],
        "question": inputs["question_ids"],
        "answer": inputs["choice_ids"],
    }
    masks = {text: ids[text] > 0 for text in ids}
    h = {text: drop(glove(ids[text])) for text in ids}
    to_question, to_answer = [], []
    features: dict[str, list[keras.KerasTensor]] = {text: [] for text in ids}
    if config.use_pos:
        features["passage"].append(drop(pos(inputs["passage_tags"])))
        features["question"].append(drop(pos(inputs["question_tags"])))
    if config.use_ner:
        features["passage"].append(drop(ner(inputs["passage_entities"])))
    if config.use_relations:
        to_question.append(drop(rel(inputs["question_relations"])))
        to_answer.append(drop(rel(inputs["choice_relations"])))
    if config.use_features:
        to_question.append(inputs["passage_features"])
        to_answer.append(inputs["choice_features"])
    features["passage"] += to_question + to_answer

    # (2) Each word-level attention: its name, whether it is on, and the text that it attends to.
    attends = {
        "passage": [("passage_question_attention", config.passage_question_attention, "question")],
        "question": [],
        "answer": [
            ("question_answer_attention", config.question_answer_attention, "question"),
            ("passage_answer_attention", config.passage_answer_attention, "passage"),
        ],
    }

    # (3) h = BiLSTM([w; Att_seq(w, other text); ...]). A second layer takes these as its words.
    for layer in range(1, config.layers + 1):
        words, h = h, {}
        for text, u in words.items():
            others = {name: other for name, is_on, other in attends[text] if is_on}
            attentions = [SequenceAttention(u.shape[-1], name=f"{name}_{layer}") for name in others]
            encoder = BiRNN("lstm", config.hidden_dim, long=text == "passage")
            states, weights = AttentiveEncoder(attentions, drop, encoder, name=f"{text}_{layer}")(
                [u, *(words[other] for other in others.values())],
                [masks[text], *(masks[other] for other in others.values())],
                features.pop(text, []),
            )
            h[text] = drop_output(states)
            outputs = dict(zip(others, weights, strict=True)) | outputs

    # (4) q = Att_self(h_q), a = Att_self(h_a); the passage is summarised by attention from q.
    q, _ = AttentionPooling(name="question_summary")(h["question"], masks["question"])
    a, _ = AttentionPooling(name="answer_summary")(h["answer"], masks["answer"])
    p, outputs["passage_attention"] = AttentionPooling(name="passage_summary")(
        h["passage"], masks["passage"], query=q
    )

    # (5) y = sigmoid(p' W3 a + q' W4 a)
    logits = BilinearOutput(name="output")(p, q, a)
    if config.fact_links:  # Not in the paper.
        logits, outputs["link_terms"] = FactLinks(name="fact_links")(
            logits, inputs["links"], inputs["link_features"], inputs["choice_mask"]
        )
    outputs["scores"], outputs["probabilities"] = ChoiceSoftmax(sigmoid=config.loss == "sigmoid")(
        logits, inputs["choice_mask"]
    )
    return keras.Model(dict(inputs), outputs, name="trian")


def losses(config: Config, batch: Features, scores: tf.Tensor) -> tf.Tensor:
    """Binary cross-entropy, summed over each question's choices."""
    present = tf.cast(batch["choice_mask"], tf.float32)
    if config.loss == "softmax":
        return softmax_losses(scores, batch["correct"]) * tf.reduce_sum(present, 1)
    labels = tf.cast(batch["correct"], tf.float32)
    return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels, scores) * present, 1)
