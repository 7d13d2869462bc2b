"""Finds a pretrained Flan-T5, on the Hugging Face hub or in a folder, and reads its files."""

import functools
import hashlib
import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors

from command_line.errors import UserError

_log = logging.getLogger(__name__)

_CONFIG, _TOKENIZER, _WEIGHTS = "config.json", "spiece.model", "model*.safetensors"
_FILES = [_CONFIG, _TOKENIZER, _WEIGHTS]
_FILE_NAMES = f"{_CONFIG}, {_TOKENIZER} and model.safetensors"
_LONGEST_WAIT_SECONDS = 3600


class Architecture(NamedTuple):
    vocabulary_size: int
    hidden_dim: int
    intermediate_dim: int
    num_heads: int
    head_dim: int
    encoder_layers: int
    decoder_layers: int
    num_buckets: int
    max_distance: int
    epsilon: float


@dataclass(frozen=True)
class Backbone:
    folder: Path

    @functools.cached_property
    def architecture(self) -> Architecture:
        path = self.folder / _CONFIG
        try:
            config = json.loads(path.read_bytes())
            if (config["model_type"], config.get("feed_forward_proj")) != ("t5", "gated-gelu"):
                raise UserError(f"{path}: the backbone must be a Flan-T5")
            return Architecture(
                config["vocab_size"],
                config["d_model"],
                config["d_ff"],
                config["num_heads"],
                config["d_kv"],
                config["num_layers"],
                config.get("num_decoder_layers", config["num_layers"]),
                config["relative_attention_num_buckets"],
                config.get("relative_attention_max_distance", 128),
                config["layer_norm_epsilon"],
            )
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} does not describe a Flan-T5: {error!r}") from None

    @functools.cached_property
    def digest(self) -> str:
        """Of the tokeniser and the weights, wherever they are kept."""
        whole = hashlib.sha256()
        for path in (self.folder / _TOKENIZER, *self._weight_files()):
            whole.update(_sha256(path))
        return whole.hexdigest()

    def check_digest(self, trained_on: str) -> None:
        if trained_on != self.digest:
            raise UserError(
                f"the adapter was trained on another backbone than that in {self.folder}. Pass "
                "its own as --backbone; or, to train a new adapter, pass an empty --init_from="
            )

    def tokenizer_model(self) -> bytes:
        return (self.folder / _TOKENIZER).read_bytes()

    def weights(self, names: set[str]) -> Iterator[tuple[str, np.ndarray]]:
        """The named weights, one at a time, so that the whole is never in memory twice."""
        missing = set(names)
        for path in self._weight_files():
            try:
                with safetensors.safe_open(path, "numpy") as file:
                    for name in sorted(missing.intersection(file.keys())):
                        missing.remove(name)
                        yield name, file.get_tensor(name)
            except safetensors.SafetensorError as error:
                raise UserError(
                    f"{path} is damaged ({error}); delete it and get it again"
                ) from None
        if missing:
            raise UserError(f"the backbone in {self.folder} lacks the weight {min(missing)}")

    def _weight_files(self) -> list[Path]:
        return sorted(self.folder.glob(_WEIGHTS))


@functools.cache
def find_backbone(name: str) -> Backbone:
    """`name` is a folder, or a model on the hub, which is downloaded on first use."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name)
    if missing := _missing_files(folder):
        raise UserError(f"--backbone={name} has no {missing[0]}; it needs {_FILE_NAMES}")
    return Backbone(folder.absolute())


def _sha256(path: Path) -> bytes:
    # The hub's cache names a large file by this hash, which spares every start a second of reading.
    stored = path.resolve()
    if stored.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", stored.name):
        return bytes.fromhex(stored.name)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _missing_files(folder: Path) -> list[str]:
    return [pattern for pattern in _FILES if not any(folder.glob(pattern))]


def _from_hub(name: str) -> Path:
    from huggingface_hub import constants, errors, snapshot_download

    # The hub's client overflows on a timeout of weeks, which is how an environment says "never".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    try:
        folder = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
        if not _missing_files(folder):
            return folder
    except errors.HFValidationError:
        raise UserError(f"--backbone={name} is not a folder, or the name of a model") from None
    except OSError:
        pass  # Not downloaded yet.
    try:
        planned = snapshot_download(name, allow_patterns=_FILES, dry_run=True)
        size = sum(file.file_size or 0 for file in planned if file.will_download)
        _log.warning("Downloading the backbone %s (%s MB), once", name, f"{size / 1e6:,.0f}")
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except (OSError, errors.HTTPError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, errors.RepositoryNotFoundError):
            raise UserError(
                f"--backbone={name} is not a folder, or a model on the Hugging Face hub"
            ) from None
        reason = str(cause).strip().partition("\n")[0]
        raise UserError(
            f"cannot download the backbone {name} ({reason}). Try again with a connection, or "
            f"copy {_FILE_NAMES} from https://huggingface.co/{name} into a folder, and pass "
            "--backbone=FOLDER"
        ) from None
