"""spaCy's tokens, tags, entity types and lemmas, worked out once for each text."""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tqdm import tqdm

from data_utils.cache import cache_dir, cache_key
from data_utils.errors import UserError
from data_utils.spacy_pipeline import load_tagger, pipeline_digest
from data_utils.text_cache import open_text_cache

_FORMAT_VERSION = 1
# Batches are cut by size, not by count, so that activations stay small for texts of any length.
_BATCH_CHARACTERS = 10_000
_COMMIT_CHARACTERS = 300_000


class Tagged(NamedTuple):
    """One text, as four lists with an item for each token."""

    tokens: list[str]
    tags: list[str]
    """Fine part-of-speech tags, such as `NNS`."""
    entities: list[str]
    """Entity types, such as `PERSON`, and `""` outside an entity."""
    lemmas: list[str]


def tag_texts(
    texts: Sequence[str], pipeline: str, *, cache: bool = True, pretokenized: bool = False
) -> list[Tagged]:
    """Tags each text. Equal texts share one result, so treat the lists as read-only.

    With `pretokenized`, the tokens are those that white space separates.
    """
    name = f"tags-{cache_key(_FORMAT_VERSION, pipeline_digest(pipeline), pretokenized)}.sqlite"
    results: dict[str, Tagged] = {}
    with open_text_cache(cache_dir() / name if cache else None) as store:
        missing = []
        with store.reading():
            for text in dict.fromkeys(texts):
                if (row := store.get(cache_key(text))) is None:
                    missing.append(text)
                else:
                    results[text] = _from_row(row)
        for rows in _tag_in_groups(missing, pipeline, pretokenized) if missing else ():
            store.put((cache_key(text), row) for text, row in rows.items())
            results.update((text, _from_row(row)) for text, row in rows.items())
    return [results[text] for text in texts]


def _tag_in_groups(texts: list[str], pipeline: str, pretokenized: bool) -> Iterator[dict[str, str]]:
    """Each text's cache row, in groups of a few seconds' work."""
    from spacy.tokens import Doc

    tagger = load_tagger(pipeline)
    # The entity recogniser steps through a whole batch together, so like lengths are faster.
    texts = sorted(texts, key=len)
    if len(texts[-1]) > tagger.max_length:
        raise UserError(
            f"the text that starts {texts[-1][:40]!r} has {len(texts[-1]):,} characters; "
            f"spaCy takes at most {tagger.max_length:,}"
        )

    def make_doc(text: str) -> Doc:
        # spaCy would make tokens of line ends and double spaces, and they disturb nearby tags.
        words = text.split()
        return Doc(tagger.vocab, words) if pretokenized else tagger.make_doc(" ".join(words))

    total = sum(map(len, texts))
    with tqdm(desc="Tagging", total=total, unit="char", unit_scale=True, delay=2) as progress:
        for group in _cut(texts, _COMMIT_CHARACTERS):
            rows = {}
            for batch in _cut(group, _BATCH_CHARACTERS):
                docs = tagger.pipe(map(make_doc, batch), batch_size=len(batch))
                for text, doc in zip(batch, docs, strict=True):
                    rows[text] = "\t".join(
                        f"{token.text}\t{token.tag_}\t{token.ent_type_}\t{token.lemma_}"
                        for token in doc
                    )
                progress.update(sum(map(len, batch)))
            yield rows


def _from_row(row: str) -> Tagged:
    # Interned, ten million tokens cost a pointer each instead of a string each.
    fields = list(map(sys.intern, row.split("\t"))) if row else []
    return Tagged(fields[0::4], fields[1::4], fields[2::4], fields[3::4])


def _cut(texts: list[str], characters: int) -> Iterator[list[str]]:
    """Consecutive runs of texts, each just over `characters` long."""
    start = size = 0
    for end, text in enumerate(texts, start=1):
        size += len(text)
        if size >= characters or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
