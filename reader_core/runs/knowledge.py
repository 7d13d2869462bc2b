"""Reads and indexes the facts that a run, or a prediction, asks for."""

import functools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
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
    digest: str
    source: str = "all"
    min_weight: float = 0.0


def fact_file(name: str) -> FactFile:
    path = resolve_sample(name)
    return FactFile(path, digest(path))


def with_training_cuts(reader: Reader, config: TrainingConfig, file: FactFile) -> FactFile:
    """Cuts that are left automatic are for ConceptNet's dump alone."""
    source, weight = reader.conceptnet_cut if is_conceptnet_dump(file.path) else ("all", 0.0)
    return file._replace(
        source=source if config.knowledge_source == "auto" else config.knowledge_source,
        min_weight=weight if config.min_fact_weight < 0 else config.min_fact_weight,
    )


def prediction_facts(
    reader: Reader, config: TrainingConfig, options: ModelOptions
) -> list[FactFile]:
    """The files of `--extra_facts` and `--facts`. A run's cuts apply to ConceptNet's dump alone."""
    files = [fact_file(options.extra_facts)] if options.extra_facts else []
    if options.facts not in ("", "none"):
        file = fact_file(options.facts)
        if is_conceptnet_dump(file.path):
            file = with_training_cuts(reader, config, file)
        files.append(file._replace(source=options.knowledge_source or file.source))
    return files


def index_files(
    reader: Reader, vocabulary: Vocabulary, files: list[FactFile], own: FactIndex | None = None
) -> FactIndex:
    """The facts of these files, and then a run's `own`."""
    index_type, lexicon = reader.featurizer_type().fact_index_type, vocabulary.lexicon()

    def index(_: None) -> Arrays:
        cut: Counter[str] = Counter()
        read = functools.partial(read_facts, cut=cut, sentences=reader.takes_sentences)
        parts = [read(file.path, file.source, file.min_weight) for file in files]
        facts = index_facts(reader, lexicon, parts, own)
        # Cached with the facts, so that it is said every time.
        return {**facts.arrays(), "cut": strings([_describe(cut)])}

    contents = [(file.digest, file.source, file.min_weight) for file in files]
    tables = arrays_digest(lexicon.arrays(), own.arrays() if own else {})
    key = (index_type.__qualname__, reader.takes_sentences, contents, tables)
    arrays = cached("facts", index, [index_type], key)
    if cut := arrays["cut"][0]:
        _log.warning("The knowledge source leaves out %s; --knowledge_source=all keeps them", cut)
    return index_type.from_arrays(arrays)


def index_facts(
    reader: Reader, vocabulary: Vocabulary, parts: Iterable[Iterable[Fact]], own: FactIndex | None
) -> FactIndex:
    """`parts` has each file's facts. They are indexed as they are read, and never listed."""
    index_type = reader.featurizer_type().fact_index_type
    trusted: list[bool] = []

    def facts() -> Iterator[Fact]:
        """Fills `trusted` as each file ends, since only then is its size known."""
        for part in parts:
            count = 0
            for fact in part:
                count += 1
                yield fact
            trusted.extend([count <= MOST_TRUSTED] * count)
        if own:
            trusted.extend(own.trust().tolist())
            yield from own

    index = index_type.build(facts(), vocabulary.lexicon(), trusted)
    if len(index) and index_type is FactIndex:
        raise UserError(f"{reader.name} takes no facts")
    return index


def report_unknown_relations(facts: FactIndex, vocabulary: Vocabulary) -> None:
    counts = zip(facts.relations, np.bincount(facts.triples[:, 0]), strict=True)
    unknown = Counter({name: count for name, count in counts if name not in vocabulary.relations})
    if unknown:
        _log.warning(
            "The model was not trained on these relations, and reads each as an unnamed link: %s",
            _describe(unknown),
        )


def _describe(relations: Counter[str]) -> str:
    return ", ".join(
        f"{name} ({count:,} fact{'s' * int(count > 1)})" for name, count in relations.most_common()
    )
