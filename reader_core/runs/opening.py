"""Opens run folders as models that are ready to answer."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras

from command_line.errors import UserError
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.layers.execution import executing
from reader_core.reader import Reader
from reader_core.runs.arrays import load_arrays
from reader_core.runs.folder import RunFolder
from reader_core.runs.knowledge import index_files, prediction_facts, report_unknown_relations
from reader_core.runs.weights import assign_all, load_weights, stored_weights, values_of
from reader_core.runtime import resolve_precision
from reader_core.text.facts import FactIndex
from reader_core.text.featurizer import Featurizer
from reader_core.text.vocabulary import Vocabulary


class Trained(NamedTuple):
    config: TrainingConfig
    vocabulary: Vocabulary
    facts: FactIndex
    featurizer: Featurizer
    model: keras.Model
    is_fixed: bool = False
    """Whether the model would not follow a change to its weights: see `Reader.load_unstored`."""


def open_runs(
    reader: Reader, paths: Sequence[Path], options: ModelOptions, stored_only: bool = False
) -> list[Trained]:
    """Each run's best model. Runs with the same tables and settings share one featurizer.

    With `stored_only`, weights that runs leave out are not loaded, so the models cannot answer.
    """
    overrides = {name: value for name, value in _own_values(options, ModelOptions) if value}
    shared: dict[object, tuple[Vocabulary, FactIndex, Featurizer]] = {}
    runs = []
    for path in paths:
        folder = RunFolder(reader, path)
        config = folder.config()
        reader.check_stored_config(config, folder.path, options)
        config = dataclasses.replace(config, **overrides)
        if not folder.best_file.exists():
            raise UserError(f"{path} has no weights yet: training has not reached an evaluation")
        key = (folder.description()["tables"], *_own_values(config, TrainingConfig))
        if key not in shared:
            vocabulary, facts = open_tables(folder, config, options)
            shared[key] = vocabulary, facts, reader.featurizer_type()(config, vocabulary, facts)
        precision = resolve_precision(options.precision or reader.precision)
        with executing(precision=precision, loading=True):
            model = reader.build_model(config, shared[key][0])
        weights = load_weights(folder.frozen_file, folder.best_file)
        assign_all(stored_weights(reader, model), weights, path)
        is_fixed = not stored_only and reader.load_unstored(config, shared[key][0], model, fix=True)
        runs.append(Trained(config, *shared[key], model, is_fixed))
    return runs


def unfixed(reader: Reader, run: Trained, precision: str) -> Trained:
    """The run with a new model, which has the same weights and can learn."""
    with executing(precision=precision):
        model = reader.build_model(run.config, run.vocabulary)
    reader.load_unstored(run.config, run.vocabulary, model, fix=False)
    assign_all(stored_weights(reader, model), values_of(stored_weights(reader, run.model)), "")
    return run._replace(model=model, is_fixed=False)


def open_tables(
    folder: RunFolder, config: TrainingConfig, options: ModelOptions
) -> tuple[Vocabulary, FactIndex]:
    """A run's vocabulary, and its facts or those that `options` ask for."""
    reader, types = folder.reader, folder.reader.featurizer_type()
    stored = load_arrays(folder.vocabulary_file)
    vocabulary = types.vocabulary_type.from_arrays(stored, folder.vocabulary_file)
    own = None
    if not options.facts:
        own = types.fact_index_type.from_arrays(load_arrays(folder.facts_file), folder.facts_file)
        if not options.extra_facts:
            return vocabulary, own
    facts = index_files(reader, vocabulary, prediction_facts(reader, config, options), own)
    if not reader.takes_sentences:  # A reader that does puts any relation into words.
        report_unknown_relations(facts, vocabulary)
    return vocabulary, facts


def _own_values(settings: object, base: type) -> list[tuple[str, Any]]:
    """The settings that `base` does not have."""
    common = {field.name for field in dataclasses.fields(base)}
    return [(name, value) for name, value in vars(settings).items() if name not in common]
