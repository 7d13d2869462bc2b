"""Facts as arrays, which a reader then indexes in its own way."""

import collections
import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from data_utils.lexicon import lemma_table, stop_words
from data_utils.records import Fact
from reader_core.arrays import Arrays, strings

_log = logging.getLogger(__name__)

LEXICON_NAMES = ("lemma_forms", "lemmas", "stop_words")


def lexicon_arrays() -> Arrays:
    """Lemmas and stop words. A run keeps its own copy, so library updates cannot change it."""
    table = lemma_table()
    return dict(
        zip(LEXICON_NAMES, map(strings, (table, table.values(), stop_words())), strict=True)
    )


def fact_arrays(facts: Iterable[Fact]) -> Arrays:
    """`relations`, `nodes`, and `triples` of indices into them, in the order given, once each."""
    relations: dict[str, int] = {}
    nodes: dict[str, int] = {}
    numbers = (
        (
            relations.setdefault(relation, len(relations)),
            nodes.setdefault(subject, len(nodes)),
            nodes.setdefault(object_, len(nodes)),
        )
        for relation, subject, object_ in facts
    )
    triples = np.fromiter(numbers, (np.int32, 3))
    _, firsts = np.unique(triples.view("V12"), return_index=True)
    return {
        "relations": strings(relations),
        "nodes": strings(nodes),
        "triples": triples[np.sort(firsts)],
    }


def facts_of(knowledge: Arrays) -> Iterator[Fact]:
    relations, subjects, objects = knowledge["triples"].T
    nodes = knowledge["nodes"]
    return map(Fact, knowledge["relations"][relations], nodes[subjects], nodes[objects])


def report_unknown_relations(knowledge: Arrays, known: Sequence[str] | np.ndarray) -> None:
    counts = np.bincount(knowledge["triples"][:, 0], minlength=len(knowledge["relations"]))
    unknown = collections.Counter(dict(zip(knowledge["relations"], counts, strict=True)))
    for relation in known:
        unknown.pop(relation, None)
    if unknown:
        _log.warning(
            "The model was not trained on these relations, and reads each as an unnamed link: %s",
            describe_counts(unknown),
        )


def describe_counts(relations: collections.Counter[str]) -> str:
    return ", ".join(
        f"{name} ({count:,} fact{'s' * int(count > 1)})" for name, count in relations.most_common()
    )
