"""Which of a table's columns, or of a record's keys, hold a fact."""

import functools
import re
from typing import NamedTuple

from data_utils.containers.rows import BadRow, Row, field_key, filled, is_comment
from data_utils.formats.fact_fields import COMMONSENSE_RELATIONS, relation_name

# The first name that is present wins.
_RELATION = "relation relations rel predicate relationship relationtype relationlabel pred property"
_SUBJECT = "subject subjects subj head start node1label node1 arg1 entity1 concept1 word1 from"
_OBJECT = "object objects obj tail end node2label node2 arg2 entity2 concept2 word2 to target"
_SENTENCE = "sentence sentences fact facts statement statements text"
_HEADER_WORDS = {*f"{_RELATION} {_SUBJECT} {_OBJECT} source type edge link".split()}
_CAMEL_CASE = re.compile(r"[A-Za-z][a-z]+(?:[A-Z][a-z]*)+")


class Layout(NamedTuple):
    triple: tuple[int, ...] = ()
    """Where the relation, the subject and the object are, if there are triples."""
    sentence: int | None = None
    weight: int | None = None
    has_synonyms: bool = False
    """Whether a cell may list several names as `a|b`, as CSKG's labels do."""


@functools.lru_cache(64)
def named_layout(names: tuple[str, ...]) -> Layout | None:
    """The layout that a header or a record's keys give, if they name a whole fact."""
    keys = [*map(field_key, names)]

    def place(known: str) -> int | None:
        key = next((key for key in known.split() if key in keys), None)
        if key and keys.count(key) > 1:
            raise BadRow(f"two columns are named {key!r}")
        return keys.index(key) if key else None

    relation, object_ = place(_RELATION), place(_OBJECT)
    # `source` names the subject only just before `target`. Elsewhere it is a credit.
    others = " ".join(key for n, key in enumerate(keys) if n != relation)
    subject = place(_SUBJECT + " source" * (" source target " in f" {others} "))
    if relation is not None and subject is not None and object_ is not None:
        is_labelled = keys[subject].endswith("label")
        return Layout((relation, subject, object_), place(_SENTENCE), place("weight"), is_labelled)
    if (sentence := place(_SENTENCE)) is not None and relation is None:
        return Layout((), sentence, place("weight"))
    return None


def unnamed_layout(head: list[Row]) -> Layout | None:
    """The layout of a table with no header, if ConceptNet's relations show it."""
    rows = [cells for _, cells in head if not is_comment(cells)]
    wide = [cells for cells in rows if len(filled(cells)) >= 3]
    prose = [
        cells for cells in wide if cells[1][:1] == " " and cells[-1].rstrip()[-1:] in (*".!?",)
    ]
    if not wide or 3 * len(wide) < len(rows) or 2 * len(prose) > len(wide):
        return None
    counts = [sum(_likeness(cells[n]) for cells in wide) for n in range(min(map(len, wide)))]
    if not any(counts):  # Relations of the user's own may be spelled as ConceptNet's are.
        counts = [
            all(_CAMEL_CASE.fullmatch(c[n].strip()) for c in wide) for n in range(len(counts))
        ]
        counts = counts if sum(counts) == 1 else [0]
    column = counts.index(max(counts))
    if not counts[column] or column > 1 or _is_unknown_header(wide, column):
        return None
    if column == 0:
        return Layout((0, 1, 2))
    # With more words beside them, the first column may hold ids and not subjects.
    extras = [cell for cells in wide for cell in filled(cells[3:])]
    is_clear = all(re.fullmatch(r"[\d.,]+", cell) for cell in extras)
    return Layout((1, 0, 2)) if is_clear and not (extras and wide[0][0].strip().isdigit()) else None


def starts_with_relation(cell: str) -> bool:
    return any(map(_likeness, cell.split()[:1]))


def _is_unknown_header(rows: list[list[str]], column: int) -> bool:
    first, *rest = rows
    if _likeness(first[column]):
        return False
    is_the_odd_one = bool(rest) and all(_likeness(cells[column]) for cells in rest)
    return is_the_odd_one or not _HEADER_WORDS.isdisjoint(map(field_key, first))


def _likeness(cell: str) -> int:
    """2 for a relation as ConceptNet spells it, 1 for another spelling of one, or else 0."""
    # DBpedia's relations, such as `field`, are everyday words and so prove nothing.
    if (relation := relation_name(cell)) not in COMMONSENSE_RELATIONS:
        return int(cell.strip().startswith("/r/"))
    return 2 if relation in cell else 1
