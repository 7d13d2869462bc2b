"""`python -m reader_core.bundle`: shrinks a run to the model that a reader's package ships."""

from dataclasses import dataclass
from pathlib import Path

from command_line.command import run_command
from command_line.errors import UserError
from command_line.settings import setting
from reader_core.reader import find_reader
from reader_core.runs.folder import model_paths
from reader_core.runtime import start_tensorflow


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
    start_tensorflow()
    from reader_core.runs.bundling import bundle

    bundle(reader, path, Path(settings.output), settings.fineness)
    print(settings.output)


if __name__ == "__main__":
    run_command(main, Settings)
