"""Brings a run to its first step, or to where it stopped."""

import logging
from typing import NamedTuple

import keras

from command_line.errors import UserError
from data_utils.vectors import Vectors
from reader_core.config import TrainingConfig
from reader_core.layers.execution import executing
from reader_core.reader import Reader
from reader_core.runs.arrays import arrays_digest
from reader_core.runs.folder import RunFolder, model_paths
from reader_core.runs.opening import Trained, open_runs, open_tables
from reader_core.runs.weights import assign_all, stored_weights, values_of, variable_ids
from reader_core.runtime import resolve_precision
from reader_core.training.batching import Batches
from reader_core.training.checkpoints import Checkpoints, Progress
from reader_core.training.distribution import choose_strategy, is_chief
from reader_core.training.examples import Examples
from reader_core.training.preparation import Preparation
from reader_core.training.steps import Steps

_log = logging.getLogger(__name__)


class Run(NamedTuple):
    steps: Steps
    checkpoints: Checkpoints
    progress: Progress
    splits: dict[str, Batches]
    """Like the rest, by the setting's name: `train_file`, `dev_file` and perhaps `test_file`."""
    bad_counts: dict[str, int]
    digests: dict[str, str]


def set_up_run(reader: Reader, config: TrainingConfig, folder: RunFolder) -> Run:
    """Nothing is written until all data has been read, so a bad file leaves the folder free."""
    begun, resumes = folder.exists(), folder.state_file.exists()
    if begun:
        folder.check_resumable(config)
    preparation = Preparation(reader, config)
    if begun:
        folder.check_inputs(preparation.digests)
    if not resumes:
        parent = _open_parent(reader, config)
        vocabulary, facts, vectors = preparation.tables(parent and parent.vocabulary)
    if begun:
        vocabulary, facts = open_tables(folder, config, reader.options_type())
    tables_digest = arrays_digest(vocabulary.arrays(), facts.arrays())
    featurizer = reader.featurizer_type()(config, vocabulary, facts)
    splits, bad_counts = {}, {}
    for split in preparation.split_digests:
        stored, bad_counts[split] = preparation.examples(vocabulary, facts, tables_digest, split)
        splits[split] = Batches(reader, featurizer, Examples(featurizer, stored))

    keras.utils.set_random_seed(config.seed)
    with choose_strategy().scope(), executing(precision=resolve_precision(config.precision)):
        model = reader.build_model(config, vocabulary)
    reader.load_unstored(config, vocabulary, model, fix=False)
    start = Trained(config, vocabulary, facts, featurizer, model)
    steps = Steps(reader, start, splits["train_file"])
    if not resumes:
        _initialise(reader, start, vectors, parent)
    checkpoints = Checkpoints(folder, steps)
    progress = checkpoints.restore() if resumes else Progress()
    if is_chief() and not begun:
        folder.create(config, vocabulary, facts, values_of(steps.frozen), preparation.digests)
    elif is_chief() and config != folder.config():
        folder.write_config(config)
    return Run(steps, checkpoints, progress, splits, bad_counts, preparation.split_digests)


def _open_parent(reader: Reader, config: TrainingConfig) -> Trained | None:
    if not config.init_from:
        return None
    paths = model_paths(reader, config.init_from)
    if len(paths) > 1:
        raise UserError("--init_from takes one run folder")
    return open_runs(reader, paths, reader.options_type(facts="none"), stored_only=True)[0]


def _initialise(reader: Reader, start: Trained, vectors: Vectors, parent: Trained | None) -> None:
    """Pretrained vectors first, and over them the weights of a parent, whose words may differ."""
    embeddings = reader.embeddings(start.config, start.vocabulary, start.model)
    for embedding in embeddings:
        if embedding.takes_vectors and vectors.words:
            embedding.assign_rows(*vectors)
    if not parent:
        return
    weights, inherited = stored_weights(reader, start.model), stored_weights(reader, parent.model)
    if lost := sorted(inherited.keys() - weights.keys()):
        raise UserError(f"--init_from: the new model has no place for its weight {lost[0]}")
    if new := sorted({name.partition(".")[0] for name in weights.keys() - inherited.keys()}):
        _log.info("--init_from lacks these layers, which start afresh: %s", ", ".join(new))
    names = {id(weight): name for name, weight in (*weights.items(), *inherited.items())}
    targets = {names[id(embedding.variables[0])]: embedding for embedding in embeddings}
    for source in reader.embeddings(parent.config, parent.vocabulary, parent.model):
        targets[names[id(source.variables[0])]].assign_rows(source.labels, source.table())
    tables = variable_ids(embeddings)
    others = {name: weights[name] for name in inherited if id(weights[name]) not in tables}
    assign_all(others, values_of(inherited), "--init_from")
