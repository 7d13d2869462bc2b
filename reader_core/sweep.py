"""`python -m reader_core.sweep`; see `--help`."""

from command_line.command import run_command
from reader_core.training.sweep import Settings, main

if __name__ == "__main__":
    run_command(main, Settings, positional="FLAGFILE...")
