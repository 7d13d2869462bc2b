"""Turns absl flags into a settings dataclass, and a user's mistake into one message."""

import atexit
import dataclasses
import difflib
import gc
import itertools
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags

from command_line.errors import UserError
from command_line.flagfiles import expand_flagfiles
from command_line.settings import check_settings, setting

__all__ = ["parse_settings", "run_command", "setting"]


_DEFINE_BY_TYPE: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_multi_string,
}


def parse_settings[Settings](
    settings_type: type[Settings], words: Sequence[str]
) -> tuple[Settings, list[str]]:
    """The settings that command-line words give, and the words that are not flags."""
    values = _define_flags(settings_type)
    rest: list[str] = []
    for origin, group in itertools.groupby(expand_flagfiles(words), lambda word: word.origin):
        place = f"{origin}: " if origin else ""
        try:
            rest += values(["", *(argument.text for argument in group)])[1:]
        except flags.UnrecognizedFlagError as error:
            close = difflib.get_close_matches(error.flagname, list(values), n=1)
            hint = f"did you mean --{close[0]}?" if close else "see --help"
            raise UserError(f"{place}unknown flag --{error.flagname}; {hint}") from None
        except flags.Error as error:
            raise UserError(f"{place}{error}") from None
    settings = settings_type(
        **{
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.flag_values_dict().items()
        }
    )
    check_settings(settings)
    return settings, rest


def run_command(
    main: Callable[..., None],
    settings_type: type,
    positional: str | None = None,
    words: Sequence[str] | None = None,
) -> None:
    """Calls `main(settings)`, or `main(settings, other_words)` if `positional` names them."""
    words = sys.argv[1:] if words is None else words
    if {"-h", "--help", "--helpfull"} & set(words):
        print(_help(main, settings_type, positional))
        return
    _log_to_stderr()
    # Imports, tracing and data make millions of lasting objects, which each collection walks.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    settings: Any
    try:
        settings, rest = parse_settings(settings_type, words)
        if positional:
            main(settings, rest)
        elif rest:
            raise UserError(f"unexpected argument {rest[0]!r}; put quotes around text with spaces")
        else:
            main(settings)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python's own last flush must not fail as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _define_flags(settings_type: Any) -> flags.FlagValues:
    values = flags.FlagValues()
    for field in dataclasses.fields(settings_type):
        name, default, text = field.name, field.default, field.metadata["help"]
        if choices := field.metadata["choices"]:
            parser = flags.EnumParser(choices, case_sensitive=False)
            listed = f"{text} One of: {', '.join(filter(None, choices))}."
            flags.DEFINE(parser, name, default, listed, values, flags.ArgumentSerializer())
        else:
            _DEFINE_BY_TYPE[type(default)](name, default, text, flag_values=values)
    return values


def _help(main: Callable[..., None], settings_type: type, positional: str | None) -> str:
    values = _define_flags(settings_type)
    lines = [main.__doc__ or "", "", f"Arguments: [--flagfile=FILE] [flags] {positional or ''}", ""]
    for name in values:
        lines.append(f"  --{name}={values[name].default_as_str or ''}")
        lines.append(flags.text_wrap(values[name].help or "", 100, indent=" " * 6))
    return "\n".join(lines)


def _log_to_stderr() -> None:
    main = getattr(sys.modules["__main__"], "__package__", None) or "__main__"
    for package in ("data_utils", "reader_core", "__main__", main.partition(".")[0]):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(logging.INFO)
        logger.propagate = False
