"""The word vectors of a spaCy pipeline, read without loading its components."""

from collections.abc import Iterator

import numpy as np

from command_line.errors import UserError
from data_utils.spacy_pipeline import pipeline_path


class SpacyVectors:
    """The table stays on disk, and only the rows that are asked for are read."""

    def __init__(self, name_or_path: str) -> None:
        vocab = pipeline_path(name_or_path) / "vocab"
        # Imported here because spaCy takes seconds to load.
        import srsly
        from spacy.strings import StringStore

        try:
            has_keys = (vocab / "key2row").exists()
            self._rows = srsly.read_msgpack(vocab / "key2row") if has_keys else {}
            if self._rows:
                self._strings = StringStore().from_disk(vocab / "strings.json")
                self._table = np.load(vocab / "vectors", mmap_mode="r").view(np.ndarray)
        except (EOFError, OSError, ValueError) as error:
            raise UserError(f"{vocab}: cannot read the pipeline's vectors ({error})") from None
        if not self._rows:
            raise UserError(
                f"the spaCy pipeline {name_or_path} has no table of word vectors; "
                "use one that has, such as en_core_web_lg"
            )
        self.width: int = self._table.shape[1]

    def entries(self) -> Iterator[tuple[str, int]]:
        """Each word and its row. Keys are stored most frequent first; rows are in no such order."""
        for key, row in self._rows.items():
            if key in self._strings:
                yield self._strings[key], row

    def vector(self, key: int) -> np.ndarray:
        return self._table[key]
