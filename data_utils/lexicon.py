"""English lemmas and stop words that need no spaCy pipeline."""

import functools
import gzip
import json
from typing import Any


@functools.cache
def lemma_table() -> dict[str, str]:
    """Lower-case inflected forms and their lemmas, from spaCy's lookup tables."""
    nouns = set(_lookup("lemma_index")["noun"])
    irregular_plurals = _lookup("lemma_exc")["noun"]
    return {
        form: lemma.lower()
        for form, lemma in sorted(_lookup("lemma_lookup").items())
        # The lookup ignores parts of speech: it would make `evening` `even`, and `ground` `grind`.
        if form.islower() and (form not in nouns or form.endswith("s") or form in irregular_plurals)
    }


def gerunds() -> dict[str, str]:
    """Forms in -ing and their verbs, with those that are nouns too, such as `baking`."""
    lookup = _lookup("lemma_lookup")
    return {
        form: lookup[form].lower() for form in lookup if form.islower() and form.endswith("ing")
    }


def stop_words() -> list[str]:
    from spacy.lang.en.stop_words import STOP_WORDS

    return sorted(STOP_WORDS)


def _lookup(name: str) -> Any:
    import spacy_lookups_data

    return json.loads(
        gzip.decompress(spacy_lookups_data.en[name].with_suffix(".json.gz").read_bytes())
    )
