"""`python -m openbook_tf.make_mix`; see `--help`."""

from command_line.command import run_command
from openbook_tf.mix.mixing import MixSettings, write_mix

if __name__ == "__main__":
    run_command(write_mix, MixSettings)
