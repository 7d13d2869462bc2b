"""Reads facts from ConceptNet's dump or a table of triples, and cuts the papers' sources."""

import csv
import gzip
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from command_line.errors import UserError
from data_utils.files import display_name, peek_lines
from data_utils.formats.conceptnet import is_dump, read_dump
from data_utils.formats.fact_fields import RELATIONS
from data_utils.formats.triples import read_triples
from data_utils.records import Fact

__all__ = ["RELATIONS", "SOURCES", "read_facts", "write_facts"]

logger = logging.getLogger(__name__)

_OPEN_MIND = "/d/conceptnet/4/en"
_DATASET_PREFIXES = {"all": "", "CN5All": _OPEN_MIND, "CN5WN3": "/d/wordnet/", "CN5Sel": _OPEN_MIND}
_NOT_IN_CN5SEL = frozenset({"RelatedTo", "IsA", "Synonym", "SimilarTo", "HasContext"})

SOURCES = tuple(_DATASET_PREFIXES)


def read_facts(
    path: str, source: str = "all", min_weight: float = 0.0, cut: Counter[str] | None = None
) -> Iterator[Fact]:
    """The distinct facts of a source, in file order. Facts with no weight pass any `min_weight`.

    `cut` counts the facts that are left out for their relation.
    """
    if source not in SOURCES:
        raise UserError(f"unknown knowledge source {source!r}; use one of: {', '.join(SOURCES)}")
    name = display_name(path)
    first, lines = peek_lines(path)
    if is_dump(first):
        facts = read_dump(lines, name, _DATASET_PREFIXES[source], min_weight)
    elif source == "CN5WN3":
        raise UserError(
            f"{name}: CN5WN3 can be cut only from ConceptNet's full dump, "
            "since triples do not say which facts are WordNet's"
        )
    else:
        facts = read_triples(lines, name, min_weight)
    dropped_relations = _NOT_IN_CN5SEL if source == "CN5Sel" else frozenset()
    seen: set[Fact] = set()
    for fact in facts:
        if fact.relation in dropped_relations:
            if cut is not None:
                cut[fact.relation] += 1
        elif fact not in seen:
            seen.add(fact)
            yield fact
    if not seen:
        logger.warning("%s: no facts (source %s, minimum weight %g)", name, source, min_weight)


def write_facts(facts: Iterable[Fact], path: str | Path) -> None:
    """Writes a TSV with a header, compressed if the name ends in `.gz`."""
    opener = gzip.open if str(path).lower().endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(Fact._fields)
        writer.writerows(facts)
