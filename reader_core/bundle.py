"""`python -m reader_core.bundle`: shrinks a run to the model that a reader's package ships."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from command_line.command import run_command
from command_line.errors import UserError
from command_line.settings import setting
from reader_core.arrays import Arrays, arrays_digest, load_arrays, save_arrays
from reader_core.features.knowledge import fact_arrays
from reader_core.reader import find_package
from reader_core.run_folder import RunFolder

_LARGE_TABLE = 100_000


@dataclass(frozen=True)
class Settings:
    reader: str = setting("", "The reader's package: knreader_tf or trian_tf.")
    model: str = setting("", "A run folder.")
    output: str = setting("", "A new or empty folder for the small copy.")
    fineness: int = setting(
        8, "A word vector keeps at least this many levels to a standard deviation.", minimum=1
    )


def main(settings: Settings) -> None:
    """Copies a run without its facts and training state, and with its weights rounded."""
    if not settings.model or not settings.output:
        raise UserError("both --model and --output are needed")
    package, output = find_package(settings.reader), Path(settings.output)
    run, bundle = RunFolder(package, settings.model), RunFolder(package, output)
    config = dataclasses.replace(run.config(), **package.bundled_settings)
    if any(output.glob("*")):
        raise UserError(f"{output} is not empty")
    best, frozen, assets = map(load_arrays, (run.best_file, run.frozen_file, run.assets_file))
    facts = fact_arrays([])
    knowledge = facts | package.reader().index_facts(facts, assets)
    output.mkdir(parents=True, exist_ok=True)
    save_arrays(bundle.best_file, _rounded(best, settings.fineness), compress=True)
    save_arrays(bundle.frozen_file, _rounded(frozen, settings.fineness), compress=True)
    save_arrays(bundle.assets_file, assets, compress=True)
    save_arrays(bundle.facts_file, knowledge)
    bundle.write_config(config)
    bundle.write_description(arrays_digest(assets, knowledge), run.description()["inputs"])
    print(output)


def _rounded(weights: Arrays, fineness: int) -> Arrays:
    """Half precision. A large table goes on a coarser grid, which compresses far better."""
    rounded = {}
    for name, values in weights.items():
        if name.endswith("table") and values.size > _LARGE_TABLE:
            _, exponents = np.frexp(values.std(1, keepdims=True) / fineness)
            steps = 2.0 ** (exponents - 1)
            values = np.round(values / steps) * steps + 0.0  # No -0, which is one more symbol.
        rounded[name] = values.astype(np.float16) if values.ndim else values
    return rounded


if __name__ == "__main__":
    run_command(main, Settings)
