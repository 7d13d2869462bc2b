"""Finds, identifies and loads spaCy pipelines. Only loading imports spaCy, which is slow."""

import functools
import importlib.util
import json
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from command_line.errors import UserError
from data_utils.cache import cache_key

if TYPE_CHECKING:
    from spacy.language import Language

DEFAULT_PIPELINE = "en_core_web_sm"

_UNUSED_COMPONENTS = ("parser", "senter")
_SAMPLE_BYTES = 1 << 23


def pipeline_path(name_or_path: str | Path) -> Path:
    """The folder that holds the pipeline's `config.cfg`."""
    name = str(name_or_path)
    # As in `spacy.load`, an installed package wins over a folder of the same name.
    package = importlib.util.find_spec(name) if name.isidentifier() else None
    package_folders = (package and package.submodule_search_locations) or ()
    for folder in (*map(Path, package_folders), Path(name).expanduser()):
        for config in (folder / "config.cfg", *sorted(folder.glob(f"{folder.name}-*/config.cfg"))):
            if config.is_file() and config.with_name("meta.json").is_file():
                return config.parent.resolve()
    if name.isidentifier():
        raise UserError(f"spaCy pipeline {name} is not installed; run: {_install_command(name)}")
    raise UserError(
        f"no spaCy pipeline (config.cfg and meta.json) in {name!r}; "
        f"to install one, run: {_install_command(DEFAULT_PIPELINE)}"
    )


def pipeline_digest(name_or_path: str | Path) -> str:
    """The pipeline's name and version, and a digest of its files. It survives a move."""
    folder = pipeline_path(name_or_path)
    try:
        meta = json.loads((folder / "meta.json").read_bytes())
        label = f"{meta['lang']}_{meta['name']}-{meta['version']}"
    except (ValueError, KeyError) as error:
        raise UserError(f"{folder / 'meta.json'}: not a spaCy pipeline's: {error!r}") from None
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    contents = [(path.relative_to(folder).as_posix(), *_fingerprint(path)) for path in files]
    return f"{label}-{cache_key(*contents)}"


def load_tagger(name_or_path: str | Path) -> Language:
    """The pipeline, with only what tags, entities and lemmas need. It is loaded once."""
    pipeline = _load(pipeline_path(name_or_path))
    if not any("token.tag" in pipeline.get_pipe_meta(name).assigns for name in pipeline.pipe_names):
        raise UserError(
            f"spaCy pipeline {name_or_path} has no tagger; "
            f"to install one that has, run: {_install_command(DEFAULT_PIPELINE)}"
        )
    return pipeline


@functools.cache
def _load(folder: Path) -> Language:
    import spacy
    from thinc.api import NumpyOps

    try:
        pipeline = spacy.load(folder, exclude=_UNUSED_COMPONENTS)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load the spaCy pipeline in {folder}: {error}") from None
    # NumPy's matrix products are faster than those of the BLIS that spaCy ships.
    ops = NumpyOps(use_blis=False)
    for _, component in pipeline.pipeline:
        if model := getattr(component, "model", None):
            for layer in model.walk():
                if isinstance(layer.ops, NumpyOps):
                    layer.ops = ops
    return pipeline


def _fingerprint(path: Path) -> tuple[int, int]:
    """Size and checksum. Only the start is read, as a vector table has hundreds of megabytes."""
    with path.open("rb") as file:
        return path.stat().st_size, zlib.crc32(file.read(_SAMPLE_BYTES))


def _install_command(name: str) -> str:
    return f"python -m spacy download {name}"
