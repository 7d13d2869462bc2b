"""ConceptNet's dump: edge, relation, start, end and a JSON object, separated by tabs."""

import functools
import re
from collections.abc import Iterator

from command_line.errors import UserError
from data_utils.files import NumberedLines
from data_utils.formats.fact_fields import ENGLISH_PREFIX, node_text, relation_name
from data_utils.records import Fact

# Two searches take a fraction of the time that parsing the whole JSON object would.
_DATASET = re.compile(r'"dataset": *"([^"]*)"')
_WEIGHT = re.compile(r'"weight": *(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)')


def is_dump(first_line: str) -> bool:
    return first_line.lstrip('" ').startswith("/a/[")


def read_dump(
    lines: NumberedLines, name: str, dataset_prefixes: tuple[str, ...], min_weight: float
) -> Iterator[Fact]:
    """The edges between two different English terms, from data sets with these prefixes."""
    relation_of, node_of = functools.cache(relation_name), functools.lru_cache(1 << 17)(node_text)
    for number, line in lines:
        if ENGLISH_PREFIX not in line and line.endswith("}"):
            continue  # Most of the dump, so it is not even split.
        fields = line.split("\t")
        if len(fields) != 5 or not fields[4].rstrip().endswith("}"):
            if not line.strip():
                continue
            raise UserError(
                f"{name}:{number}: expected ConceptNet's five tab-separated columns, "
                "the last of them a JSON object"
            )
        _, relation, start, end, details = fields
        if not (start.startswith(ENGLISH_PREFIX) and end.startswith(ENGLISH_PREFIX)):
            continue
        dataset, weight = _DATASET.search(details), _WEIGHT.search(details)
        if not (dataset and weight):
            raise UserError(f'{name}:{number}: the last column needs a "dataset" and a "weight"')
        if dataset[1].startswith(dataset_prefixes) and float(weight[1]) >= min_weight:
            subject, object_ = node_of(start), node_of(end)
            if subject and object_ and subject != object_:
                yield Fact(relation_of(relation.removeprefix("/r/")), subject, object_)
