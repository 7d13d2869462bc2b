"""The Knowledgeable Reader (Mihaylov and Frank, 2018) as a Keras Functional model."""

import keras

from knreader_tf.config import Config
from knreader_tf.layers import (
    AttentionSum,
    BiGRU,
    Context,
    Interactions,
    KeyValueMemory,
    TokenEmbedding,
)
from reader_core.features.featurizer import WORD_EMBEDDING

_INPUT_RANKS = {
    "story_ids": 1,
    "question_ids": 1,
    "blank_position": 1,
    "mention_positions": 1,  # where in the story a candidate occurs
    "mention_choices": 1,  # and which, from 1
    "choice_mask": 1,
    "seed": 0,
}
_FACT_INPUT_RANKS = {"subject_ids": 2, "relation_ids": 2, "object_ids": 2, "fact_mask": 1}
_MARK_INPUT_RANKS = {"story_marks": 1, "question_marks": 1}


def build_model(config: Config, vocabulary_size: int) -> keras.Model:
    interactions = config.interactions()
    uses_facts = interactions != ["d_q"]
    ranks = _INPUT_RANKS | (_FACT_INPUT_RANKS if uses_facts else {})
    ranks |= _MARK_INPUT_RANKS if config.token_features else {}
    inputs = {name: keras.Input((None,) * ranks[name], dtype="int32", name=name) for name in ranks}
    seed = inputs["seed"]

    embed = TokenEmbedding(
        vocabulary_size,
        config.embedding_dim,
        marked=config.token_features,
        rate=config.dropout,
        name=WORD_EMBEDDING,
    )
    bigru = BiGRU(
        config.embedding_dim,
        config.hidden_dim,
        recurrence=config.recurrence,
        precision=config.precision,
        name="bigru",
    )
    memory = KeyValueMemory(config.gamma, config.precision, name="memory")
    interact = Interactions(len(interactions), name="interactions")
    attention_sum = AttentionSum(config.softmax, name="attention_sum")

    # c_j = BiGRU(story)[j], needed only where a candidate occurs; r = BiGRU(question)[blank]
    story = embed(inputs["story_ids"], seed, marks=inputs.get("story_marks"))
    question = embed(inputs["question_ids"], seed, marks=inputs.get("question_marks"))
    c = bigru(story, at=inputs["mention_positions"])
    r = bigru(question, at=inputs["blank_position"])
    c = Context(config.output_dropout, name="c")(c, seed)
    r = Context(config.output_dropout, name="r")(r, seed)
    pairs = {"d_q": [c, r]}
    outputs = {}

    if uses_facts:
        # The supplement's equations 1 to 3: each part of a fact carries on from the one before.
        f_subj = bigru(embed(inputs["subject_ids"], seed))
        f_rel = bigru(embed(inputs["relation_ids"], seed), initial_state=f_subj)
        f_obj = bigru(embed(inputs["object_ids"], seed), initial_state=f_rel)

        # x⁺ = gamma x + (1 - gamma) Σ_p softmax_p(x · key_p) value_p
        keys = f_subj if config.memory == "subj_obj" else f_obj
        (c_plus, r_plus), attention = memory([c, r], keys, f_obj, inputs["fact_mask"])
        pairs |= {"dplus_q": [c_plus, r], "d_qplus": [c, r_plus], "dplus_qplus": [c_plus, r_plus]}
        outputs["mention_fact_attention"], outputs["question_fact_attention"] = attention

    # alpha_j = w1 r·c_j + w2 r·c⁺_j + w3 r⁺·c_j + w4 r⁺·c⁺_j
    alpha, outputs["interaction_terms"] = interact([pairs[name] for name in interactions])

    # P(a) sums over the positions where a occurs.
    outputs["scores"], outputs["probabilities"], outputs["mention_attention"] = attention_sum(
        alpha, inputs["mention_choices"], inputs["choice_mask"]
    )
    return keras.Model(inputs, outputs, name="knowledgeable_reader")
