"""The Knowledgeable Reader (Mihaylov and Frank, 2018) as a Keras Functional model."""

from typing import Any

import keras

from knreader_tf.config import Config
from knreader_tf.encoding import FactEncoder, TokenEmbedding, TokenEncoder
from knreader_tf.layers import AttentionSum, Interactions, KeyValueMemory
from reader_core.layers.base import Inputs
from reader_core.layers.choice import ChoiceSoftmax
from reader_core.layers.dropout import FastDropout
from reader_core.layers.links import LINK_SHAPES, FactLinks
from reader_core.layers.rnn import BiRNN

_SHAPES = {
    "story_ids": (None,),
    "story_marks": (None,),
    "question_ids": (None,),
    "question_marks": (None,),
    "blank_position": (1,),
    "mention_positions": (None,),  # where in the story a candidate occurs
    "mention_choices": (None,),  # and which, from 1
    "choice_mask": (None,),
    "subject_ids": (None, None),
    "relation_ids": (None, None),
    "object_ids": (None, None),
    "fact_mask": (None,),
}


def build_model(config: Config, vocabulary_size: int) -> keras.Model:
    inputs, outputs = Inputs(_SHAPES | LINK_SHAPES), {}
    embedding = TokenEmbedding(
        vocabulary_size, config.embedding_dim, config.token_features, name="word_embedding"
    )
    word_layers = [FastDropout(config.dropout)]
    encoder = BiRNN("gru", config.hidden_dim, options=_gru_options(config))
    encode = TokenEncoder(embedding, word_layers, encoder, name="bigru")
    encode_question = encode
    if config.separate_encoders:
        twin = encoder.from_config(encoder.get_config())
        encode_question = TokenEncoder(embedding, word_layers, twin, name="question_bigru")
    drop = FastDropout(config.output_dropout)

    # c_j = BiGRU(story)[j], needed only where a candidate occurs; r = BiGRU(question)[blank]
    story_marks = inputs["story_marks"] if config.token_features else None
    question_marks = inputs["question_marks"] if config.token_features else None
    c = drop(encode(inputs["story_ids"], at=inputs["mention_positions"], marks=story_marks))
    blank = inputs["blank_position"]
    r = drop(encode_question(inputs["question_ids"], at=blank, marks=question_marks))
    pairs = {"d_q": [c, r]}

    if config.interactions() != ["d_q"]:
        # The supplement's equations 1 to 3: each part of a fact carries on from the one before.
        parts = [inputs["subject_ids"], inputs["relation_ids"], inputs["object_ids"]]
        f_subj, _, f_obj = FactEncoder(encode, name="facts")(parts)

        # x⁺ = gamma x + (1 - gamma) Σ_p softmax_p(x · key_p) value_p
        keys = f_subj if config.memory == "subj_obj" else f_obj
        memory = KeyValueMemory(config.gamma, name="memory")
        (c_plus, r_plus), attention = memory([c, r], keys, f_obj, inputs["fact_mask"])
        pairs |= {"dplus_q": [c_plus, r], "d_qplus": [c, r_plus], "dplus_qplus": [c_plus, r_plus]}
        outputs["mention_fact_attention"], outputs["question_fact_attention"] = attention

    # alpha_j = w1 r·c_j + w2 r·c⁺_j + w3 r⁺·c_j + w4 r⁺·c⁺_j
    interactions = [pairs[name] for name in config.interactions()]
    alpha, outputs["interaction_terms"] = Interactions(name="interactions")(interactions)

    # P(a) sums over the positions where a occurs.
    logits, outputs["mention_attention"] = AttentionSum(config.softmax, name="attention_sum")(
        alpha, inputs["mention_choices"], inputs["choice_mask"]
    )
    if config.fact_links:  # Not in the paper.
        logits, outputs["link_terms"] = FactLinks(name="fact_links")(
            logits, inputs["links"], inputs["link_features"], inputs["choice_mask"]
        )
    outputs["scores"], outputs["probabilities"] = ChoiceSoftmax()(logits, inputs["choice_mask"])
    return keras.Model(dict(inputs), outputs, name="knowledgeable_reader")


def _gru_options(config: Config) -> dict[str, Any]:
    if config.gru_start == "biased_gates":
        # Keras adds two biases, each for the update gate, the reset gate and the new state.
        biases = [0.5] * 2 * config.hidden_dim + [0.0] * config.hidden_dim
        return {"bias_initializer": keras.initializers.Constant(biases)}
    return {"kernel_initializer": "orthogonal"} if config.gru_start == "orthogonal" else {}
