"""Facts as arrays, which each reader indexes in its own way."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from data_utils.records import Fact, Question
from reader_core.text.tables import Arrays, Table, array_field, strings
from reader_core.text.vocabulary import Vocabulary

NO_FACT = 0
"""Facts are numbered from 1, so 0 pads a list of them, and as `left_out` leaves out nothing."""
ALL_FACTS = -1
"""As `left_out`, leaves out every fact."""

MOST_TRUSTED = 50_000
"""A file of up to this many facts is taken to be a user's own, and not a general collection."""


@dataclass(frozen=True, eq=False)
class FactIndex(Table):
    """Distinct facts, in the order given. A subclass adds the arrays that its search needs."""

    relations: np.ndarray
    nodes: np.ndarray
    triples: np.ndarray
    """`[facts, 3]`: a relation, a subject and an object, as indices into the others."""
    _: KW_ONLY
    trusted: np.ndarray = array_field(optional=True)

    @classmethod
    def build(
        cls, facts: Iterable[Fact], lexicon: Vocabulary, trusted: Sequence[bool] = ()
    ) -> Self:
        """Once `facts` is read, `trusted` has a value for each, or none if all are of one file."""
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
        kept = np.sort(np.unique(triples.view("V12"), return_index=True)[1])
        trust = np.array(trusted, bool)[kept if len(trusted) else slice(0)]
        plain = FactIndex(strings(relations), strings(nodes), triples[kept], trusted=trust)
        return cls(**plain.arrays(), **cls.search_arrays(plain, lexicon))

    def trust(self) -> np.ndarray:
        """Whether each fact is a user's own."""
        return self.trusted if len(self.trusted) else np.full(len(self), len(self) <= MOST_TRUSTED)

    @staticmethod
    def search_arrays(facts: FactIndex, lexicon: Vocabulary) -> Arrays:
        """The values of a subclass's own fields. `lexicon` has only lemmas and stop words."""
        return {}

    def __len__(self) -> int:
        return len(self.triples)

    def __iter__(self) -> Iterator[Fact]:
        relations, subjects, objects = self.triples.T
        return map(
            Fact, self.relations[relations], self.nodes[subjects], self.nodes[objects], strict=True
        )


def fact_of_text(text: str) -> Fact:
    """Reads what `Featurizer.fact_texts` gives."""
    return Fact(*text.split("\t")) if "\t" in text else Fact.of_sentence(text)


def fact_lines(question: Question) -> str:
    """A question's own facts as one string, a sentence a line."""
    return "\n".join(" ".join(sentence.split()) for sentence in question.facts)
