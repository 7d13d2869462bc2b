"""Reads and indexes the facts that a run, or a prediction, asks for."""

import itertools
import logging
from collections import Counter
from typing import NamedTuple

import numpy as np

from command_line.errors import UserError
from data_utils.facts import is_conceptnet_dump, read_facts
from data_utils.files import digest
from data_utils.records import Fact
from data_utils.sample import resolve_sample
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.reader import Reader
from reader_core.runs.arrays import arrays_digest
from reader_core.runs.cache import cached
from reader_core.text.facts import MOST_TRUSTED, FactIndex
from reader_core.text.tables import Arrays, strings
from reader_core.text.vocabulary import Vocabulary

_log = logging.getLogger(__name__)


class FactFile(NamedTuple):
    path: str
    source: str = "all"
    min_weight: float = 0.0


def training_facts(reader: Reader, config: TrainingConfig, path: str) -> FactFile:
    """A file with the config's cuts. Those left automatic are for ConceptNet's dump alone."""
    path = resolve_sample(path)
    source, weight = reader.conceptnet_cut if is_conceptnet_dump(path) else ("all", 0.0)
    return FactFile(
        path,
        source if config.knowledge_source == "auto" else config.knowledge_source,
        weight if config.min_fact_weight < 0 else config.min_fact_weight,
    )


def prediction_facts(
    reader: Reader, config: TrainingConfig, options: ModelOptions
) -> list[FactFile]:
    """The files of `--extra_facts` and `--facts`. A run's cuts apply to ConceptNet's dump alone."""
    files = [FactFile(resolve_sample(options.extra_facts))] if options.extra_facts else []
    if options.facts not in ("", "none"):
        file = FactFile(resolve_sample(options.facts))
        if is_conceptnet_dump(file.path):
            file = training_facts(reader, config, file.path)
        files.append(file._replace(source=options.knowledge_source or file.source))
    return files


def index_files(
    reader: Reader, vocabulary: Vocabulary, files: list[FactFile], own: FactIndex | None = None
) -> FactIndex:
    """The facts of these files, and then a run's `own`."""
    index_type, lexicon = reader.featurizer_type().fact_index_type, vocabulary.lexicon()

    def index(_: None) -> Arrays:
        cut: Counter[str] = Counter()
        parts = [list(read_facts(*file, cut, sentences=reader.takes_sentences)) for file in files]
        facts = index_facts(reader, lexicon, parts, own)
        # Cached with the facts, so that it is said every time.
        return {**facts.arrays(), "cut": strings([_describe(cut)])}

    contents = [(digest(file.path), *file[1:]) for file in files]
    tables = arrays_digest(lexicon.arrays(), own.arrays() if own else {})
    key = (index_type.__qualname__, reader.takes_sentences, contents, tables)
    arrays = cached("facts", index, [index_type], key)
    if cut := arrays["cut"][0]:
        _log.warning("The knowledge source leaves out %s; --knowledge_source=all keeps them", cut)
    return index_type.from_arrays(arrays)


def index_facts(
    reader: Reader, vocabulary: Vocabulary, parts: list[list[Fact]], own: FactIndex | None
) -> FactIndex:
    """`parts` has each file's facts."""
    index_type = reader.featurizer_type().fact_index_type
    if any(parts) and index_type is FactIndex:
        raise UserError(f"{reader.name} takes no facts")
    if not reader.takes_sentences and any(fact.is_sentence for part in parts for fact in part):
        raise UserError(f"{reader.name} takes facts as triples, not as sentences")
    trusted = [len(part) <= MOST_TRUSTED for part in parts for _ in part]
    trusted += own.trust().tolist() if own else []
    return index_type.build(itertools.chain(*parts, own or ()), vocabulary.lexicon(), trusted)


def report_unknown_relations(facts: FactIndex, vocabulary: Vocabulary) -> None:
    counts = np.bincount(facts.triples[:, 0], minlength=len(facts.relations))
    unknown = Counter(dict(zip(facts.relations, counts, strict=True)))
    for relation in vocabulary.relations:
        unknown.pop(relation, None)
    if unknown:
        _log.warning(
            "The model was not trained on these relations, and reads each as an unnamed link: %s",
            _describe(unknown),
        )


def _describe(relations: Counter[str]) -> str:
    return ", ".join(
        f"{name} ({count:,} fact{'s' * int(count > 1)})" for name, count in relations.most_common()
    )
