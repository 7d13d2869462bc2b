"""spaCy's tokens, tags, entity types and lemmas, worked out once for each text."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from threadpoolctl import ThreadpoolController

from command_line.errors import UserError
from command_line.progress import progress_bar
from data_utils.cache import cache_dir, cache_key
from data_utils.spacy_pipeline import load_tagger, pipeline_digest
from data_utils.text_cache import open_text_cache

if TYPE_CHECKING:
    from spacy.language import Language

_Annotator = Callable[["Language", list[str]], Iterator[list[str]]]

_FORMAT_VERSION = 1
# Batches are cut by size, not by count, so that activations stay small for texts of any length.
_BATCH_CHARACTERS = 10_000
_COMMIT_CHARACTERS = 200_000


class Tagged(NamedTuple):
    """One text, as four lists with an item for each token."""

    tokens: list[str]
    tags: list[str]
    """Fine part-of-speech tags, such as `NNS`."""
    entities: list[str]
    """Entity types, such as `PERSON`, and `""` outside an entity."""
    lemmas: list[str]


def tag_texts(texts: Sequence[str], pipeline: str, *, cache: bool = True) -> list[Tagged]:
    """Tags each text. Equal texts share one result, so treat the lists as read-only."""
    results = {
        text: Tagged(fields[0::4], fields[1::4], fields[2::4], fields[3::4])
        for text, fields in _annotate(texts, pipeline, _all_fields, cache)
    }
    return [results[text] for text in texts]


def tag_tokens(sentences: Sequence[Sequence[str]], pipeline: str) -> list[list[str]]:
    """Only the fine tags, for tokens that hold no white space. This is several times faster."""
    texts = [" ".join(tokens) for tokens in sentences]
    results = dict(_annotate(texts, pipeline, _tag_fields, cache=True))
    return [results[text] for text in texts]


def _all_fields(tagger: Language, texts: list[str]) -> Iterator[list[str]]:
    # spaCy would make tokens of line ends and double spaces, and they disturb nearby tags.
    for doc in tagger.pipe((" ".join(text.split()) for text in texts), batch_size=len(texts)):
        yield [field for t in doc for field in (t.text, t.tag_, t.ent_type_, t.lemma_)]


def _tag_fields(tagger: Language, texts: list[str]) -> Iterator[list[str]]:
    from spacy.tokens import Doc

    docs = (Doc(tagger.vocab, text.split()) for text in texts)
    unused = ("attribute_ruler", "lemmatizer", "ner")
    for doc in tagger.pipe(docs, batch_size=len(texts), disable=unused):
        yield [token.tag_ for token in doc]


def _annotate(
    texts: Sequence[str], pipeline: str, annotator: _Annotator, cache: bool
) -> Iterator[tuple[str, list[str]]]:
    """Each distinct text with the annotator's fields, from the cache where it has them."""
    path = None
    if cache:
        key = cache_key(_FORMAT_VERSION, pipeline_digest(pipeline), annotator.__name__)
        path = cache_dir() / f"tags-{key}.sqlite"
    with open_text_cache(path) as store:
        with store.reading():
            rows = {text: store.get(cache_key(text)) for text in dict.fromkeys(texts)}
        yield from ((text, _split_row(row)) for text, row in rows.items() if row is not None)
        if missing := [text for text, row in rows.items() if row is None]:
            for group in _annotate_in_groups(missing, load_tagger(pipeline), annotator):
                store.put((cache_key(text), row) for text, row in group.items())
                yield from ((text, _split_row(row)) for text, row in group.items())


def _annotate_in_groups(
    texts: list[str], tagger: Language, annotator: _Annotator
) -> Iterator[dict[str, str]]:
    """Each text's cache row, in groups of a few seconds' work."""
    # The entity recogniser steps through a whole batch together, so like lengths are faster.
    texts = sorted(texts, key=len)
    if len(texts[-1]) > tagger.max_length:
        raise UserError(
            f"the text that starts {texts[-1][:40]!r} has {len(texts[-1]):,} characters; "
            f"spaCy takes at most {tagger.max_length:,}"
        )
    total = sum(map(len, texts))
    with progress_bar(title="Tagging", total=total, unit="char", unit_scale=True) as progress:
        for group in _cut(texts, _COMMIT_CHARACTERS):
            rows: dict[str, str] = {}
            # NumPy's threads gain little on these small products, and spin beside another job.
            with _thread_pools().limit(limits=1, user_api="blas"):
                for batch in _cut(group, _BATCH_CHARACTERS):
                    rows.update(zip(batch, map("\t".join, annotator(tagger, batch)), strict=True))
            progress.update(sum(map(len, group)))
            yield rows


@functools.cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes longer than tagging a question."""
    return ThreadpoolController()


def _split_row(row: str) -> list[str]:
    # Interned, ten million tokens cost a pointer each instead of a string each.
    return list(map(sys.intern, row.split("\t"))) if row else []


def _cut(texts: list[str], characters: int) -> Iterator[list[str]]:
    """Consecutive runs of texts, each just over `characters` long."""
    start = size = 0
    for end, text in enumerate(texts, start=1):
        size += len(text)
        if size >= characters or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
