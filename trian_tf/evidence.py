"""TriAN's evidence: passage attention, word-level alignments and ConceptNet edges."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from reader_core.explaining.evidence import Evidence, Trace, UsedFact, heaviest, words_of
from reader_core.explaining.explanation import Matrix, WeightedText, leading_choices
from reader_core.text.facts import NO_FACT
from reader_core.text.featurizer import Features
from trian_tf.config import Config

_SHOWN_CHOICES = 2
_SHOWN_ROWS = 7
_SHOWN_COLUMNS = 10


def weigh_facts(
    config: Config, inputs: Features, outputs: Features, answers: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Edges to the question and to the answer, by the attention on their passage words."""
    to_question = inputs["question_facts"]
    if not config.use_relations:
        return tf.zeros_like(to_question), tf.zeros_like(to_question, tf.float32)
    to_answer = tf.gather(inputs["choice_facts"], answers, batch_dims=1)
    attention = tf.gather(outputs["passage_attention"], answers, batch_dims=1)
    facts = [to_question, tf.where(to_answer == to_question, 0, to_answer)]
    return tf.concat(facts, 1), tf.tile(attention, [1, 2])


def gather_evidence(config: Config, trace: Trace) -> Evidence:
    tokens = words_of(trace.tokens["passage"])
    attention = trace.outputs["passage_attention"][trace.answer_index, : len(tokens)]
    # [question and choices, passage]: the fact that links each passage word to each text.
    edges = np.vstack([trace.inputs["question_facts"], trace.inputs["choice_facts"]])
    if not config.use_relations:
        edges = np.full_like(edges, NO_FACT)
    linked = frozenset(np.flatnonzero(edges.any(0)).tolist())
    caption = "Words are shaded by their share of the attention."
    if linked:
        caption += " A fact links each underlined word to the question or a choice."
    return Evidence(
        WeightedText(caption, tokens, attention.tolist(), linked),
        list(_edges(trace, tokens, edges)),
        list(_alignments(trace, tokens, attention)),
    )


def _edges(trace: Trace, tokens: list[str], edges: np.ndarray) -> Iterator[UsedFact]:
    numbers = np.unique(edges[edges != NO_FACT]).tolist()
    yield from (UsedFact(*link) for link in trace.fact_attention.items() if link[0] not in numbers)
    for number in numbers:
        texts, positions = np.nonzero(edges == number)
        words = ", ".join(dict.fromkeys(tokens[position].lower() for position in positions))
        targets = ", ".join(f"choice {text}" if text else "question" for text in np.unique(texts))
        attention = trace.fact_attention.get(number)
        if attention is None:  # It links only to choices that lost: take the first one's reading.
            reading = trace.outputs["passage_attention"][texts[0] - 1]
            attention = float(reading[positions[texts == texts[0]]].sum())
        yield UsedFact(number, attention, f"{words} → {targets}")


def _alignments(trace: Trace, passage: list[str], attention: np.ndarray) -> Iterator[Matrix]:
    """The first layer's word-level attentions, except those that are ablated."""
    question = words_of(trace.tokens["question"])
    targets = {
        "question_answer_attention": ("question", question),
        "passage_answer_attention": ("passage", passage),
    }
    for choice in leading_choices(
        trace.probabilities, _SHOWN_CHOICES, trace.answer_index, trace.question.answer
    ):
        words = words_of(trace.tokens["choices"][choice])
        for output, (name, target) in targets.items():
            if output in trace.outputs:
                weights = trace.outputs[output][choice, : len(words), : len(target)]
                title = f"Choice {choice + 1} aligned to the {name}"
                yield _alignment(title, words, target, weights)
    if "passage_question_attention" in trace.outputs:
        weights = trace.outputs["passage_question_attention"][0, : len(passage), : len(question)]
        yield _alignment("Passage aligned to the question", passage, question, weights, attention)


def _alignment(
    title: str,
    words: list[str],
    targets: list[str],
    weights: np.ndarray,
    importance: np.ndarray | None = None,
) -> Matrix:
    """The most important words, by default the most sharply aligned, and their main targets.

    This attention sees no context, so a word's repeats are alike: they share one row or column.
    """
    spellings = {target: column for column, target in enumerate(dict.fromkeys(targets))}
    merged = np.zeros((len(words), len(spellings)))
    np.add.at(merged.T, [spellings[target] for target in targets], weights.T)
    ranked = heaviest(merged.max(1) if importance is None else importance, len(words))
    best: dict[str, int] = {}
    for row in sorted(ranked, key=lambda row: not any(map(str.isalnum, words[row]))):
        best.setdefault(words[row], row)
    rows = np.sort(list(best.values())[:_SHOWN_ROWS])
    columns = np.sort(heaviest(merged[rows].max(0), _SHOWN_COLUMNS))
    is_cut = len(rows) < len(best) or len(columns) < len(spellings)
    return Matrix(
        title,
        f"Each row's attention (%){', for the strongest words only' if is_cut else ''}.",
        [words[row] for row in rows],
        [target for target, column in spellings.items() if column in columns],
        merged[np.ix_(rows, columns)].tolist(),
    )
