"""Brings a run to its first step, or to where it stopped."""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from command_line.errors import UserError
from data_utils.vectors import Vectors
from reader_core.arrays import Arrays, arrays_digest, load_arrays, save_arrays
from reader_core.config import TrainingConfig
from reader_core.features.featurizer import WORD_EMBEDDING, Featurizer
from reader_core.features.vocabulary import assign_rows
from reader_core.reader import Reader
from reader_core.run_folder import RunFolder, model_paths
from reader_core.runtime import resolve_precision
from reader_core.trained import Trained, open_runs
from reader_core.training.checkpoints import Checkpoints, Progress
from reader_core.training.distribution import is_chief
from reader_core.training.preparation import Preparation
from reader_core.training.steps import Batches, Steps
from reader_core.weights import assign_all, named_weights, transfer_weights, values_of


class Run(NamedTuple):
    steps: Steps
    checkpoints: Checkpoints
    progress: Progress
    splits: dict[str, Batches]
    """By the name of the setting: `train_file`, `dev_file` and perhaps `test_file`."""


def set_up_run(
    reader: Reader, config: TrainingConfig, folder: RunFolder, strategy: tf.distribute.Strategy
) -> Run:
    """Nothing is written until all data has been read, so a bad file leaves the folder free."""
    begun, resumes = folder.exists(), folder.state_file.exists()
    if begun:
        folder.check_resumable(config)
    preparation = Preparation(reader, config)
    if begun:
        folder.check_inputs(preparation.digests)
    if resumes:
        assets, knowledge = load_arrays(folder.assets_file), load_arrays(folder.facts_file)
        tables_digest = folder.description()["tables"]
    else:
        parent = _open_parent(reader, config)
        assets, knowledge, vectors = preparation.tables(parent and parent.assets)
        tables_digest = arrays_digest(assets, knowledge)
        if begun and tables_digest != folder.description()["tables"]:
            raise UserError(f"{folder.path} began with another vocabulary; use another --run_dir")
    featurizer = reader.featurizer_type(config, assets, knowledge)
    splits = {
        split: Batches(reader, featurizer, preparation.examples(featurizer, tables_digest, split))
        for split in ("dev_file", "test_file", "train_file")
        if getattr(config, split)
    }

    keras.utils.set_random_seed(config.seed)
    with strategy.scope():
        resolved = dataclasses.replace(config, precision=resolve_precision(config.precision))
        model = reader.build_model(resolved, assets)
    frozen = named_weights(model, trainable=False)
    steps = Steps(reader, config, model, strategy, splits["train_file"])
    writes = is_chief(strategy)
    checkpoints = Checkpoints(folder, steps, writes)
    if resumes:
        assign_all(frozen, load_arrays(folder.frozen_file), folder.frozen_file)
        progress = checkpoints.restore()
    else:
        _initialise(model, featurizer, vectors, parent)
        progress = Progress()
    if writes:
        folder.write_config(config)
        if not begun:
            _write_tables(folder, assets, knowledge, values_of(frozen))
            folder.write_description(tables_digest, preparation.digests)
    return Run(steps, checkpoints, progress, splits)


def _open_parent(reader: Reader, config: TrainingConfig) -> Trained | None:
    if not config.init_from:
        return None
    path, *others = model_paths(config.init_from)
    if others:
        raise UserError("--init_from takes one run folder")
    return open_runs(reader, [path], reader.package.options_type(facts="none"))[0]


def _initialise(
    model: keras.Model, featurizer: Featurizer, vectors: Vectors, parent: Trained | None
) -> None:
    labels = featurizer.row_labels()
    assign_rows(model.get_layer(WORD_EMBEDDING), labels[WORD_EMBEDDING], *vectors)
    if parent:
        transfer_weights(parent.model, parent.featurizer.row_labels(), model, labels)


def _write_tables(folder: RunFolder, assets: Arrays, knowledge: Arrays, frozen: Arrays) -> None:
    save_arrays(folder.assets_file, assets, compress=True)
    save_arrays(folder.facts_file, knowledge)
    save_arrays(folder.frozen_file, frozen)
