"""Reads facts: ConceptNet's dump, triples or plain sentences. Cuts the papers' sources."""

import csv
import gzip
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from command_line.errors import UserError
from data_utils.archives import STANDARD_INPUT
from data_utils.containers.contents import Text, Workbook, read_contents
from data_utils.containers.delimited import looks_tabular, peek_head, split_table
from data_utils.containers.rows import BadRow, Table
from data_utils.files import display_name, open_file
from data_utils.formats.conceptnet import is_dump, read_dump
from data_utils.formats.fact_fields import RELATIONS
from data_utils.formats.fact_records import read_fact_records
from data_utils.formats.fact_tables import (
    FactMaker,
    find_plan,
    plan_evidence,
    read_fact_table,
    unclear_table_error,
    unnamed_sentences,
)
from data_utils.formats.sentences import read_sentences
from data_utils.records import Fact

__all__ = ["RELATIONS", "SOURCES", "is_conceptnet_dump", "read_facts", "write_facts"]

logger = logging.getLogger(__name__)

_WORDNET = "/d/wordnet/"
_COMMON_SENSE = ("/d/conceptnet/4/en", "/d/verbosity", _WORDNET)
_DATASET_PREFIXES = {
    "all": ("",),
    "CN5All": _COMMON_SENSE,
    "CN5WN3": (_WORDNET,),
    "CN5Sel": _COMMON_SENSE,
}
_NOT_IN_CN5SEL = frozenset({"RelatedTo", "IsA", "Synonym", "SimilarTo", "HasContext"})

SOURCES = tuple(_DATASET_PREFIXES)


def read_facts(
    path: str,
    source: str = "all",
    min_weight: float = 0.0,
    cut: Counter[str] | None = None,
    *,
    sentences: bool = False,
) -> Iterator[Fact]:
    """The distinct facts of a source, in file order. Facts with no weight pass any `min_weight`.

    `cut` counts the facts that are left out for their relation. Plain sentences are refused
    unless `sentences` is set.
    """
    if source not in SOURCES:
        raise UserError(f"unknown knowledge source {source!r}; use one of: {', '.join(SOURCES)}")
    dropped_relations = _NOT_IN_CN5SEL if source == "CN5Sel" else frozenset()
    seen: set[Fact] = set()
    maker = FactMaker(min_weight, sentences)
    with open_file(path) as file:
        match read_contents(file):
            case Text(head, lines) if is_dump(head[0][1]):
                facts = read_dump(lines, file.name, _DATASET_PREFIXES[source], min_weight)
            case _ if source == "CN5WN3":
                raise UserError(
                    f"{file.name}: CN5WN3 can be cut only from ConceptNet's full dump, "
                    "since other files do not say which facts are WordNet's"
                )
            case Text(_, lines):
                facts = _read_text(Text(*peek_head(lines)), file.name, maker)
            case Workbook(sheets):
                facts = _read_sheets(sheets, maker)
            case records:
                facts = read_fact_records(records, file.name, maker)
        for fact in facts:
            if fact.relation in dropped_relations:
                if cut is not None:
                    cut[fact.relation] += 1
            elif fact not in seen:
                seen.add(fact)
                yield fact
    if not seen:
        name = display_name(path)
        logger.warning("%s: no facts (source %s, minimum weight %g)", name, source, min_weight)


def is_conceptnet_dump(path: str) -> bool:
    """Whether the file is in the dump's format. False for a pipe, which a look would use up."""
    if path == STANDARD_INPUT or Path(path).is_fifo():
        return False
    with open_file(path, always_utf8=True) as file:
        return is_dump(file.start[:1000].decode("ascii", "ignore").replace("\0", "").lstrip())


def write_facts(facts: Iterable[Fact], path: str | Path) -> None:
    """Writes a TSV that `read_facts` reads back, compressed if the name ends in `.gz`."""
    facts = list(facts)
    opener = gzip.open if str(path).lower().endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        if any(fact.is_sentence for fact in facts):
            writer.writerow([*Fact._fields, "sentence"])
            writer.writerows(("", "", "", f.subject) if f.is_sentence else (*f, "") for f in facts)
        else:
            writer.writerows([Fact._fields, *facts])


def _read_text(text: Text, name: str, maker: FactMaker) -> Iterator[Fact]:
    table = split_table(text.head, text.lines, name, plan_evidence)
    plan = find_plan(table)
    if plan and plan.width > 1:
        return read_fact_table(table, plan, maker)
    if not plan and looks_tabular(text.head, table.delimiter):
        if plan := unnamed_sentences(table):
            return read_fact_table(table, plan, maker)
        raise unclear_table_error(table, maker.takes_sentences)
    if text.head[0][1].lstrip().startswith("<"):
        raise UserError(f"{name}:{text.head[0][0]}: facts are not read from XML, HTML or RDF")
    return _read_prose(text, name, plan.first_line if plan else 0, maker)


def _read_prose(text: Text, name: str, first_line: int, maker: FactMaker) -> Iterator[Fact]:
    for number, sentence in read_sentences(line for line in text.lines if line[0] >= first_line):
        try:
            fact = maker.sentence(sentence)
        except BadRow as error:
            raise UserError(f"{name}:{number}: {error}") from None
        if fact:
            yield fact


def _read_sheets(sheets: list[Table], maker: FactMaker) -> Iterator[Fact]:
    plans = [*map(find_plan, sheets)]
    if not maker.takes_sentences and any(plan and plan.layout.triple for plan in plans):
        plans = [plan if plan and plan.layout.triple else None for plan in plans]
    if not any(plans):  # Only then, or a sheet of notes would be read as facts.
        plans = [*map(unnamed_sentences, sheets)]
    if not any(plans):
        raise unclear_table_error(sheets[0], maker.takes_sentences)
    for sheet, plan in zip(sheets, plans, strict=True):
        if plan:
            yield from read_fact_table(sheet, plan, maker)
        else:
            logger.warning("%s: skipped, since no row of it is a header of facts", sheet.name)
