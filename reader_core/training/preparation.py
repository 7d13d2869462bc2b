"""Turns a run's files into a vocabulary, indexed facts and examples, through the cache."""

import functools
import logging
from pathlib import Path
from typing import Any

from command_line.errors import UserError
from data_utils.cache import cache_key
from data_utils.files import digest
from data_utils.questions import read_questions
from data_utils.records import Question
from data_utils.sample import resolve_sample
from data_utils.vectors import Vectors, vectors_digest
from reader_core.config import TrainingConfig, WordVectorConfig
from reader_core.reader import Reader
from reader_core.runs.arrays import arrays_digest
from reader_core.runs.cache import cached
from reader_core.runs.knowledge import fact_file, index_files, with_training_cuts
from reader_core.text.facts import FactIndex
from reader_core.text.tables import Arrays, strings
from reader_core.text.vocabulary import NO_VECTORS, Vocabulary
from reader_core.training.examples import Examples, encode_examples

_log = logging.getLogger(__name__)

SPLITS = ("dev_file", "test_file", "train_file")

_MOST_BAD_SHARE = 0.2
_SHOWN_FAULTS = 3


class Preparation:
    def __init__(self, reader: Reader, config: TrainingConfig) -> None:
        self._reader, self._config = reader, config
        self._featurizer_type = reader.featurizer_type()
        self.split_digests = {}
        for split in filter(functools.partial(getattr, config), SPLITS):
            first, *others = map(digest, self._paths(split))
            self.split_digests[split] = cache_key(first, *others) if others else first
        self.digests = {s: value for s, value in self.split_digests.items() if s != "test_file"}
        """Of all that must stay as it is until the run ends, by flag."""
        self._facts = {"extra_facts": fact_file(config.extra_facts)} if config.extra_facts else {}
        if config.facts:
            self._facts["facts"] = with_training_cuts(reader, config, fact_file(config.facts))
        self.digests |= {flag: file.digest for flag, file in self._facts.items()}
        if isinstance(config, WordVectorConfig) and config.vectors:
            self.digests["vectors"] = vectors_digest(resolve_sample(config.vectors))
        self._outside = self._featurizer_type.outside_inputs(config)
        self.digests |= self._outside
        self._read: dict[str, list[Question]] = {}

    def tables(self, inherited: Vocabulary | None) -> tuple[Vocabulary, FactIndex, Vectors]:
        """`inherited` is the vocabulary of the run that this one starts from."""
        config, types = self._config, self._featurizer_type
        kind = types.vocabulary_type
        parent = inherited or kind.from_arrays(
            cached("english", lambda _: kind.english().arrays(), [kind], kind.__qualname__)
        )
        if isinstance(config, WordVectorConfig) and config.fact_links:
            parent = parent.with_gerunds()
        facts = index_files(self._reader, parent, list(self._facts.values()))
        if config.keep_vocabulary:
            return parent, facts, NO_VECTORS

        def build(config: Any) -> Arrays:
            questions = self._questions(config, "train_file")
            vocabulary, vectors = types.build_vocabulary(config, questions, facts, parent)
            found = {"vector_words": strings(vectors.words), "vectors": vectors.matrix}
            return {**vocabulary.arrays(), **found}

        tables = arrays_digest(parent.arrays(), facts.arrays())
        inputs = (self.digests["train_file"], self.digests.get("vectors"), tables)
        built = self._cached("vocabulary", build, inputs)
        vectors = Vectors(list(built["vector_words"]), built["vectors"])
        return kind.from_arrays(built), facts, vectors

    def examples(
        self, vocabulary: Vocabulary, facts: FactIndex, tables_digest: str, split: str
    ) -> tuple[Arrays, int]:
        """What `Examples` takes, and how many bad questions are left out of it."""

        def encode(config: Any) -> Arrays:
            featurizer = self._featurizer_type(config, vocabulary, facts)
            questions = self._questions(config, split)
            stored, faults = encode_examples(featurizer, questions)
            if len(faults) == len(questions) or len(faults) > _MOST_BAD_SHARE * len(questions) + 1:
                raise UserError(f"too many to skip: {_describe(faults)} of {len(questions):,}")
            return {**stored, "faults": strings(" ".join(fault.split()) for fault in faults)}

        inputs = (tables_digest, self.split_digests[split], split == "train_file")
        stored = self._cached("examples", encode, inputs)
        self._read.pop(split, None)
        faults = list(stored.pop("faults"))
        if faults:
            fate = "Skipping" if split == "train_file" else "Counting as wrong"
            _log.warning("%s %s", fate, _describe(faults))
        return stored, len(faults)

    def _cached(self, kind: str, make: Any, inputs: object) -> Arrays:
        types = self._featurizer_type
        code = [types, types.vocabulary_type, types.fact_index_type, type(self._config), Examples]
        return cached(kind, make, code, (types.__qualname__, self._outside, inputs), self._config)

    def _paths(self, split: str) -> list[str]:
        names = getattr(self._config, split)
        parts = [names] if Path(names).exists() else names.split(",")
        return [resolve_sample(part.strip()) for part in parts]

    def _questions(self, config: TrainingConfig, split: str) -> list[Question]:
        answers_from = config.answers_from  # Read every time, so that it is in each entry's key.
        if split not in self._read:
            self._read[split] = [
                self._reader.screen(question)
                for path in self._paths(split)
                for question in read_questions(path, answers_from=answers_from, keep_errors=True)
            ]
        if split == "train_file":
            return self._featurizer_type.select_training(config, self._read[split])
        return self._read[split]


def _describe(faults: list[str]) -> str:
    shown = "; ".join(faults[:_SHOWN_FAULTS])
    return f"{len(faults):,} bad question{'s' * (len(faults) > 1)} ({shown})"
