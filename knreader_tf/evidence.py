"""The Knowledgeable Reader's evidence, after Figures 3 to 7 of the paper's supplement."""

import numpy as np
import tensorflow as tf

from knreader_tf.config import Config
from knreader_tf.layers import AttentionSum
from reader_core.explaining.evidence import Evidence, Trace, UsedFact, heaviest, words_of
from reader_core.explaining.explanation import Matrix, WeightedText, leading_choices
from reader_core.layers.ops import masked_softmax
from reader_core.text.featurizer import Features

_SHOWN_CHOICES = 5
_SHOWN_FACTS = 10
_INTERACTION_NAMES = {
    "d_q": "story · question",
    "dplus_q": "story⁺ · question",
    "d_qplus": "story · question⁺",
    "dplus_qplus": "story⁺ · question⁺",
}


def weigh_facts(
    config: Config, inputs: Features, outputs: Features, answers: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The attention of the blank and of the answer's mentions, averaged over those in use."""
    facts = inputs["facts"]
    sides = []
    if config.d_qplus or config.dplus_qplus:
        sides.append(outputs["question_fact_attention"][:, 0])
    if config.dplus_q or config.dplus_qplus:
        alpha = tf.reduce_sum(outputs["interaction_terms"], -1)
        shares = masked_softmax(alpha, inputs["mention_choices"] == answers[:, None] + 1)
        sides.append((shares[:, None] @ outputs["mention_fact_attention"])[:, 0])
    if not sides:
        return tf.zeros_like(facts), tf.zeros_like(facts, tf.float32)
    return facts, tf.add_n(sides) / len(sides)


def gather_evidence(config: Config, trace: Trace) -> Evidence:
    leading = leading_choices(
        trace.probabilities, _SHOWN_CHOICES, trace.answer_index, trace.question.answer
    )
    choices = [choice for choice in leading if trace.inputs["choice_mask"][choice]]
    has_memory = "mention_fact_attention" in trace.outputs and trace.inputs["facts"].any()
    matrices = [_memory(config, trace, choices)] if has_memory else []
    return Evidence(
        _story(trace),
        [UsedFact(*fact) for fact in trace.fact_attention.items()],
        [*matrices, _interactions(config, trace, choices)],
    )


def _story(trace: Trace) -> WeightedText:
    tokens = words_of(trace.tokens["passage"])
    present = trace.inputs["mention_choices"] > 0
    positions = trace.inputs["mention_positions"][present]
    weights = np.zeros(len(tokens))
    weights[positions] = trace.outputs["mention_attention"][present]
    return WeightedText(
        "Mentions of the choices are underlined, and shaded by their share of the attention.",
        tokens,
        weights.tolist(),
        frozenset(positions.tolist()),
    )


def _memory(config: Config, trace: Trace, choices: list[int]) -> Matrix:
    """Only the sides that the model's interactions use are shown."""
    names, columns = [], []
    if config.d_qplus or config.dplus_qplus:
        names.append("(question)")
        columns.append(trace.outputs["question_fact_attention"][0])
    if config.dplus_q or config.dplus_qplus:
        alpha = trace.outputs["interaction_terms"].sum(-1)
        is_of = trace.inputs["mention_choices"] == np.array(choices)[:, None] + 1
        names += [trace.question.choices[choice] for choice in choices]
        columns += list(
            masked_softmax(alpha, is_of).numpy() @ trace.outputs["mention_fact_attention"]
        )
    attention = np.stack(columns, 1)
    rows = heaviest(
        attention.max(1), min(_SHOWN_FACTS, int(np.count_nonzero(trace.inputs["facts"])))
    )
    facts = trace.look_up(trace.inputs["facts"][rows].tolist())
    return Matrix(
        "Attention on facts",
        "Each column's share (%) on the facts that drew the most.",
        [f"{fact.subject} {fact.relation} {fact.object}" for fact in facts],
        names,
        attention[rows].tolist(),
    )


def _interactions(config: Config, trace: Trace, choices: list[int]) -> Matrix:
    """Raw scores have arbitrary offsets, so each is normalised as the model does their sum."""
    logits, _ = AttentionSum(config.softmax).call(
        trace.outputs["interaction_terms"].T,
        trace.inputs["mention_choices"][None],
        trace.inputs["choice_mask"][None],
    )
    names = [_INTERACTION_NAMES.get(name, name) for name in config.interactions()]
    names += [f"interaction {n + 1}" for n in range(len(names), len(logits))]
    values = masked_softmax(logits, trace.inputs["choice_mask"]).numpy()[:, choices].tolist()
    if len(names) > 1 or config.fact_links:
        names.append("all together")
        values.append([trace.probabilities[choice] for choice in choices])
    return Matrix(
        "Scores by interaction",
        "The probability (%) from each score alone; ⁺ is with facts.",
        names,
        [trace.question.choices[choice] for choice in choices],
        values,
    )
