"""Turns files into vocabularies, indexed facts and examples, through a cache.

An entry's key holds the content of every file and every setting that went into it.
"""

import contextlib
import functools
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterable

from data_utils.cache import cache_dir, cache_key
from data_utils.facts import read_facts
from data_utils.files import digest
from data_utils.questions import read_questions
from data_utils.records import Fact, Question, require_answers
from data_utils.sample import resolve_sample
from data_utils.vectors import Vectors, vectors_digest
from reader_core.arrays import Arrays, DamagedFile, arrays_digest, load_arrays, save_arrays, strings
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.features.featurizer import Featurizer
from reader_core.features.knowledge import (
    LEXICON_NAMES,
    describe_counts,
    fact_arrays,
    facts_of,
    lexicon_arrays,
)
from reader_core.reader import Reader
from reader_core.training.examples import Examples, encode_examples

_log = logging.getLogger(__name__)

_CACHE_VERSION = 1
"""Raise this when a change to the code changes what preparation gives."""
_SHARED_SETTINGS = ("vectors", "general_words", "embedding_dim")


class Preparation:
    """Prepares one training run's data."""

    def __init__(self, reader: Reader, config: TrainingConfig) -> None:
        self._reader = reader
        self._config = config
        names = (*_SHARED_SETTINGS, *reader.preparation_settings)
        settings = {name: getattr(config, name) for name in names}
        self._settings = reader.package.config_type(**settings)
        self.digests = {
            name: digest(resolve_sample(path))
            for name in ("train_file", "dev_file", "facts")
            if (path := getattr(config, name))
        }
        if config.vectors:
            self.digests["vectors"] = vectors_digest(resolve_sample(config.vectors))
        outside = reader.outside_inputs(self._settings)
        self.digests |= outside
        self._key = (reader.package.name, list(settings.values()), outside)

    def tables(self, inherited: Arrays | None) -> tuple[Arrays, Arrays, Vectors]:
        """Assets, indexed facts and pretrained vectors. `inherited` is another run's assets."""
        config = self._config
        inherited = inherited or _cached(("lexicon",), lexicon_arrays)
        lexicon = {name: inherited[name] for name in LEXICON_NAMES}
        source = (self.digests.get("facts"), config.knowledge_source, config.min_fact_weight)
        knowledge = _indexed_facts(
            self._reader,
            lexicon,
            source,
            lambda cut: _read_source(
                config.facts, config.knowledge_source, config.min_fact_weight, cut
            ),
        )

        def build() -> Arrays:
            assets, vectors = self._reader.build_assets(
                self._settings, self._training_questions, knowledge, inherited
            )
            return {**assets, "vector_words": strings(vectors.words), "vectors": vectors.matrix}

        inputs = (self.digests["train_file"], self.digests.get("vectors"), arrays_digest(inherited))
        assets = _cached(("assets", *self._key, source, inputs), build)
        vectors = Vectors(list(assets.pop("vector_words")), assets.pop("vectors"))
        return {**lexicon, **assets}, knowledge, vectors

    def examples(self, featurizer: Featurizer, tables_digest: str, split: str) -> Examples:
        """`split` is `train_file`, `dev_file` or `test_file`."""
        path = resolve_sample(getattr(self._config, split))
        training = split == "train_file"

        def encode() -> Arrays:
            questions = self._training_questions if training else list(read_questions(path))
            return encode_examples(featurizer, questions, training)

        content = self.digests.get(split) or digest(path)
        stored = _cached(("examples", *self._key, tables_digest, content, training), encode)
        if training:
            vars(self).pop("_training_questions", None)
        return Examples(featurizer, stored, content)

    @functools.cached_property
    def _training_questions(self) -> list[Question]:
        questions = list(read_questions(resolve_sample(self._config.train_file)))
        require_answers(questions)
        return self._reader.select_training(self._settings, questions)


def swapped_facts(
    reader: Reader, config: TrainingConfig, assets: Arrays, own: Arrays, options: ModelOptions
) -> Arrays:
    """The indexed facts that `--facts` and `--extra_facts` ask for, in place of a run's `own`."""
    path = "" if options.facts == "none" else options.facts
    source = options.knowledge_source or config.knowledge_source

    def read(cut: Counter[str]) -> Iterable[Fact]:
        others = (
            _read_source(path, source, config.min_fact_weight, cut)
            if options.facts
            else facts_of(own)
        )
        return itertools.chain(_read_source(options.extra_facts, "all", 0.0, cut), others)

    files = [name and digest(resolve_sample(name)) for name in (path, options.extra_facts)]
    key = (files, source, config.min_fact_weight, "" if options.facts else arrays_digest(own))
    return _indexed_facts(reader, {name: assets[name] for name in LEXICON_NAMES}, key, read)


def _indexed_facts(
    reader: Reader, lexicon: Arrays, key: object, read: Callable[[Counter[str]], Iterable[Fact]]
) -> Arrays:
    def index() -> Arrays:
        cut: Counter[str] = Counter()
        facts = fact_arrays(read(cut))
        # Cached with the facts, so that it is said every time.
        report = {"cut": strings([describe_counts(cut)])} if cut else {}
        return {**facts, **reader.index_facts(facts, lexicon), **report}

    knowledge = _cached(("facts", reader.package.name, arrays_digest(lexicon), key), index)
    if "cut" in knowledge:
        counts = knowledge.pop("cut")[0]
        _log.warning(
            "The knowledge source leaves out %s; --knowledge_source=all keeps them", counts
        )
    return knowledge


def _read_source(path: str, source: str, min_weight: float, cut: Counter[str]) -> Iterable[Fact]:
    return read_facts(resolve_sample(path), source, min_weight, cut) if path else ()


def _cached(key: tuple[object, ...], make: Callable[[], Arrays]) -> Arrays:
    path = cache_dir() / f"{key[0]}-{cache_key(_CACHE_VERSION, *key)}.npz"
    with contextlib.suppress(DamagedFile):
        return load_arrays(path)
    arrays = make()
    save_arrays(path, arrays)
    return arrays
