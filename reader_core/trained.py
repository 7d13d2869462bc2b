"""Opens run folders as models that are ready to answer."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import keras

from command_line.errors import UserError
from reader_core.arrays import Arrays, load_arrays
from reader_core.config import ModelOptions, TrainingConfig
from reader_core.features.featurizer import Featurizer
from reader_core.features.knowledge import report_unknown_relations
from reader_core.reader import Reader
from reader_core.run_folder import RunFolder
from reader_core.training.preparation import swapped_facts
from reader_core.weights import assign_all, named_weights


class Trained(NamedTuple):
    config: TrainingConfig
    assets: Arrays
    featurizer: Featurizer
    model: keras.Model


def open_runs(
    reader: Reader, paths: Sequence[str], options: ModelOptions, recurrence: str = "auto"
) -> list[Trained]:
    """Each run's best model. Runs with the same tables share one featurizer."""
    shared_options = {field.name for field in dataclasses.fields(ModelOptions)}
    overrides = {
        name: value
        for name, value in dataclasses.asdict(options).items()
        if value and name not in shared_options
    }
    featurizers: dict[object, tuple[Arrays, Featurizer]] = {}
    runs = []
    for path in paths:
        folder = RunFolder(reader.package, path)
        config = folder.config()
        reader.check_stored_config(config, folder.path, options)
        config = dataclasses.replace(
            config, recurrence=recurrence, precision="float32", **overrides
        )
        if not folder.best_file.exists():
            raise UserError(f"{path} has no weights yet: training has not reached an evaluation")
        settings = tuple(getattr(config, name) for name in reader.preparation_settings)
        key = (folder.description()["tables"], settings)
        if key not in featurizers:
            featurizers[key] = _open_featurizer(reader, folder, config, options)
        assets, featurizer = featurizers[key]
        model = reader.build_model(config, assets)
        weights = load_arrays(folder.frozen_file) | load_arrays(folder.best_file)
        assign_all(named_weights(model), weights, path)
        runs.append(Trained(config, assets, featurizer, model))
    return runs


def _open_featurizer(
    reader: Reader, folder: RunFolder, config: TrainingConfig, options: ModelOptions
) -> tuple[Arrays, Featurizer]:
    assets = load_arrays(folder.assets_file)
    knowledge = {} if options.facts else load_arrays(folder.facts_file)
    if options.facts or options.extra_facts:
        knowledge = swapped_facts(reader, config, assets, knowledge, options)
        report_unknown_relations(knowledge, assets["relations"])
    return assets, reader.featurizer_type(config, assets, knowledge)
