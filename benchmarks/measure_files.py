"""Generates files shaped like ConceptNet's dump and GloVe 840B, and times their readers."""

import gzip
import json
import random
import string
import time
from collections.abc import Callable, Sized
from pathlib import Path

from benchmarks.timing import Figures, peak_megabytes
from data_utils.facts import RELATIONS, read_facts
from data_utils.vectors import read_vectors

_GLOVE_WIDTH = 300
_GLOVE_KEPT_SHARE = 0.05
"""About TriAN's vocabulary, out of 2.2 million words."""
_LANGUAGE_PAIRS = {("en", "en"): 1, ("fr", "en"): 2, ("de", "de"): 4, ("ja", "ru"): 3}
"""With their weights: a tenth of the edges are English at both ends."""
_ALPHABETS = {"ja": "あいうえおかきくけこ試験", "ru": "абвгдежзиклмнопрст"}
_DATASETS = ("/d/wiktionary/en", "/d/wiktionary/fr", "/d/conceptnet/4/en", "/d/wordnet/3.1")


def write_dump(path: str, line_count: int) -> None:
    generator = random.Random(0)
    terms = {
        language: _words(generator, line_count // 10 + 2, _ALPHABETS.get(language))
        for language in sorted({language for pair in _LANGUAGE_PAIRS for language in pair})
    }
    source = {"contributor": "/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}
    details = [
        json.dumps({"dataset": name, "license": "cc:by-sa/4.0", "sources": [source], "weight": 1.0})
        for name in _DATASETS
    ]
    relations, choose = sorted(RELATIONS), generator.choice
    pairs = generator.choices(list(_LANGUAGE_PAIRS), list(_LANGUAGE_PAIRS.values()), k=line_count)
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as file:
        for first, second in pairs:
            relation = f"/r/{choose(relations)}"
            start = f"/c/{first}/{choose(terms[first])}{choose(('', '/n', '/v/wn/act'))}"
            end = f"/c/{second}/{choose(terms[second])}"
            edge = f"/a/[{relation}/,{start}/,{end}/]"
            file.write(f"{edge}\t{relation}\t{start}\t{end}\t{choose(details)}\n")


def write_glove(path: str, line_count: int) -> None:
    generator = random.Random(0)
    vectors = [
        " ".join(f"{generator.gauss(0, 0.4):.5g}" for _ in range(_GLOVE_WIDTH)) for _ in range(500)
    ]
    with Path(path).open("w", encoding="utf-8") as file:
        for word in _words(generator, line_count):
            file.write(f"{word} {generator.choice(vectors)}\n")


def reading_dump(path: str) -> Figures:
    return _reading(lambda: list(read_facts(path)))


def reading_glove(path: str, line_count: int) -> Figures:
    kept = int(line_count * _GLOVE_KEPT_SHARE) + 1
    return _reading(lambda: read_vectors(path, (), dim=_GLOVE_WIDTH, general_words=kept).words)


def _reading(read: Callable[[], Sized]) -> Figures:
    before, started = peak_megabytes(), time.perf_counter()
    kept = len(read())
    seconds, peak = time.perf_counter() - started, peak_megabytes()
    return {"seconds": seconds, "kept": kept, "megabytes": peak, "added": peak - before}


def _words(generator: random.Random, count: int, alphabet: str | None = None) -> list[str]:
    letters = alphabet or string.ascii_lowercase
    return ["".join(generator.choices(letters, k=generator.randint(4, 14))) for _ in range(count)]
