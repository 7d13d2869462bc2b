"""Facts as arrays, which each reader indexes in its own way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from data_utils.records import Fact, Question
from reader_core.text.tables import Arrays, Table, strings
from reader_core.text.vocabulary import Vocabulary

NO_FACT = 0
"""Facts are numbered from 1, so 0 pads a list of them, and as `left_out` leaves out nothing."""
ALL_FACTS = -1
"""As `left_out`, leaves out every fact."""


@dataclass(frozen=True, eq=False)
class FactIndex(Table):
    """Distinct facts, in the order given. A subclass adds the arrays that its search needs."""

    relations: np.ndarray
    nodes: np.ndarray
    triples: np.ndarray
    """`[facts, 3]`: a relation, a subject and an object, as indices into the others."""

    @classmethod
    def build(cls, facts: Iterable[Fact], lexicon: Vocabulary) -> Self:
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
        plain = FactIndex(strings(relations), strings(nodes), triples[np.sort(firsts)])
        return cls(**plain.arrays(), **cls.search_arrays(plain, lexicon))

    @staticmethod
    def search_arrays(facts: "FactIndex", lexicon: Vocabulary) -> Arrays:
        """The values of a subclass's own fields. `lexicon` has only lemmas and stop words."""
        return {}

    def __len__(self) -> int:
        return len(self.triples)

    def __iter__(self) -> Iterator[Fact]:
        relations, subjects, objects = self.triples.T
        return map(Fact, self.relations[relations], self.nodes[subjects], self.nodes[objects])


def fact_of_text(text: str) -> Fact:
    """Reads what `Featurizer.fact_texts` gives."""
    return Fact(*text.split("\t")) if "\t" in text else Fact.of_sentence(text)


def fact_lines(question: Question) -> str:
    """A question's own facts as one string, a sentence a line."""
    return "\n".join(" ".join(sentence.split()) for sentence in question.facts)
