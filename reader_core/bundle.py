"""`python -m reader_core.bundle`: shrinks a run to the model that a reader's package ships."""

from dataclasses import dataclass, replace

import numpy as np

from command_line.command import run_command
from command_line.errors import UserError
from command_line.settings import setting
from reader_core.reader import find_reader
from reader_core.runs.folder import RunFolder, model_paths
from reader_core.runtime import start_tensorflow

_LARGE_TABLE = 100_000


@dataclass(frozen=True)
class Settings:
    reader: str = setting("", "The reader's package, such as trian_tf.")
    model: str = setting("", "A run folder.")
    output: str = setting("", "A new or empty folder for the small copy.")
    fineness: int = setting(
        8, "A word vector keeps at least this many levels to a standard deviation.", minimum=1
    )


def main(settings: Settings) -> None:
    """Copies a run without its facts and training state, and with its weights rounded."""
    reader = find_reader(settings.reader)
    path, *others = model_paths(reader, settings.model)
    if not settings.model or others or not settings.output:
        raise UserError("one --model and an --output are needed")
    source, target = RunFolder(reader, path), RunFolder(reader, settings.output)
    target.check_free()
    start_tensorflow()
    from reader_core.runs.opening import open_runs
    from reader_core.runs.weights import load_weights, stored_weights, variable_ids

    (run,) = open_runs(reader, [path], reader.options_type(facts="none"), stored_only=True)
    embedded = variable_ids(reader.embeddings(run.config, run.vocabulary, run.model))
    tables = {name for name, w in stored_weights(reader, run.model).items() if id(w) in embedded}
    frozen, best = (
        {name: _round(weights[name], name in tables, settings.fineness) for name in weights}
        for weights in map(load_weights, (source.frozen_file, source.best_file))
    )
    config, inputs = replace(run.config, **reader.bundled_settings), source.description()["inputs"]
    target.create(config, run.vocabulary, run.facts, frozen, inputs, best, compress=True)
    print(settings.output)


def _round(values: np.ndarray, is_table: bool, fineness: int) -> np.ndarray:
    """Half precision. A large table goes on a coarser grid, which compresses far better."""
    if is_table and values.size > _LARGE_TABLE:
        _, exponents = np.frexp(values.std(1, keepdims=True) / fineness)
        steps = 2.0 ** (exponents - 1)
        values = np.round(values / steps) * steps + 0.0  # No -0, which is one more symbol.
    return values.astype(np.float16) if values.ndim and values.dtype.kind == "f" else values


if __name__ == "__main__":
    run_command(main, Settings)
