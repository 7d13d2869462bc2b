"""Unicode normalisation in core TensorFlow ops, from tables built with Python's `unicodedata`.

TF Serving lacks the data that tensorflow-text's `NormalizeUTF8` and `CaseFoldUTF8` need.
Each step works on one vector of code points, in which `_START` opens each text.
"""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from reader_core.layers.control import branch, loop

Step = Callable[[tf.Tensor], tf.Tensor]

_START = -1
_CODE_POINTS = 0x110000
_COMBINING_CLASSES = 256
_MAX_COMPOSITIONS = 3
"""No character is composed of more than a base and three others."""
# Beyond these are only surrogates, private use, and ideographs that nothing here changes.
_BLOCKS = ((0, 0xD800), (0xF900, 0x20000), (0x2F800, 0x2FA20), (0xE0000, 0xE1000))


def normalize(texts: tf.Tensor) -> tf.Tensor:
    """NFKC."""
    return _keeping_shape(_normalize, texts)


def lower(texts: tf.Tensor) -> tf.Tensor:
    """NFKC(casefold(NFKC(text)))."""
    return _keeping_shape(_lower, texts)


def strip_accents(texts: tf.Tensor) -> tf.Tensor:
    """NFKD without its non-spacing marks."""
    return _keeping_shape(_strip_accents, texts)


def _keeping_shape(function: Step, texts: tf.Tensor) -> tf.Tensor:
    texts = tf.convert_to_tensor(texts, tf.string)
    result = tf.reshape(function(tf.reshape(texts, [-1])), tf.shape(texts))
    result.set_shape(texts.shape)
    return result


def _traced_once(dtype: tf.DType) -> Callable[[Step], Step]:
    # Inlined, the steps on code points would cost time even in a branch that is not taken.
    attributes = {"_noinline": dtype != tf.string}
    signature = [tf.TensorSpec([None], dtype)]
    return tf.function(
        input_signature=signature, autograph=False, experimental_attributes=attributes
    )


@_traced_once(tf.string)
def _normalize(texts: tf.Tensor) -> tf.Tensor:
    return _unless_ascii(texts, _decompose, _compose)


@_traced_once(tf.string)
def _lower(texts: tf.Tensor) -> tf.Tensor:
    # Lowering ASCII letters early changes no result.
    return _unless_ascii(tf.strings.lower(texts), _decompose, _compose, _fold, _decompose, _compose)


@_traced_once(tf.string)
def _strip_accents(texts: tf.Tensor) -> tf.Tensor:
    return _unless_ascii(texts, _decompose, _drop_marks)


def _unless_ascii(texts: tf.Tensor, *steps: Step) -> tf.Tensor:
    is_ascii = tf.strings.regex_full_match(texts, r"[\x00-\x7f]*")

    def convert() -> tf.Tensor:
        places = tf.where(~is_ascii)
        # The added space holds the place of `_START`.
        splits, codes = tf.raw_ops.UnicodeDecode(
            input=" " + tf.gather_nd(texts, places), input_encoding="UTF-8"
        )
        codes = _put(codes, splits[:-1], tf.fill([tf.shape(places)[0]], _START))
        for step in steps:
            codes = step(codes)
        converted = tf.raw_ops.UnicodeEncode(
            input_values=tf.maximum(codes, 0),
            input_splits=tf.concat([_places(codes == _START), [tf.size(codes)]], 0),
            output_encoding="UTF-8",
        )
        return tf.tensor_scatter_nd_update(texts, places, tf.strings.substr(converted, 1, -1))

    return branch(tf.reduce_all(is_ascii), lambda: texts, convert)


@_traced_once(tf.int32)
def _decompose(codes: tf.Tensor) -> tf.Tensor:
    """NFKD: replaces each character, then sorts each run of marks by combining class."""
    codes = _replace(codes, _decompositions())
    classes = _combining_classes(codes)
    marks = _places(classes > 0)
    runs = marks - tf.range(tf.size(marks))
    keys = tf.cast(runs, tf.int64) * _COMBINING_CLASSES + tf.cast(
        tf.gather(classes, marks), tf.int64
    )
    order = tf.math.top_k(-keys, tf.size(keys)).indices  # Ties keep their order.
    return _put(codes, marks, tf.gather(codes, tf.gather(marks, order)))


@_traced_once(tf.int32)
def _compose(codes: tf.Tensor) -> tf.Tensor:
    return loop(
        lambda codes, changed: changed,
        lambda codes, changed: _compose_once(codes),
        (codes, True),
        shape_invariants=(tf.TensorShape([None]), tf.TensorShape([])),
        maximum_iterations=_MAX_COMPOSITIONS,
    )[0]


def _compose_once(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Joins each base to the first later character that it can take; says whether any did."""
    compositions = _compositions()
    classes = _combining_classes(codes)
    before, after = classes[:-1], classes[1:]
    is_unblocked = (before == 0) | (before < after)
    seconds = _places(is_unblocked & (codes[1:] >= min(compositions) // _CODE_POINTS)) + 1
    bases_so_far = tf.cumsum(tf.cast(classes == 0, tf.int32))
    bases = tf.gather(_places(classes == 0), tf.gather(bases_so_far, seconds - 1) - 1)
    second_codes, base_codes = (tf.cast(tf.gather(codes, at), tf.int64) for at in (seconds, bases))
    composed = _look_up(second_codes * _CODE_POINTS + base_codes, compositions)

    joins = _places(composed > 0)
    bases, seconds, composed = (tf.gather(values, joins) for values in (bases, seconds, composed))
    # A join waits if the one before it uses its base.
    joins = _places(bases > tf.concat([[0], seconds], 0)[:-1])
    bases, seconds, composed = (tf.gather(values, joins) for values in (bases, seconds, composed))
    is_kept = _put(tf.ones_like(codes), seconds, tf.zeros_like(seconds)) > 0
    return tf.gather(_put(codes, bases, composed), _places(is_kept)), tf.size(joins) > 0


def _fold(codes: tf.Tensor) -> tf.Tensor:
    cased = (character for character in _characters() if character.casefold() != character)
    return _replace(codes, {character: character.casefold() for character in cased})


def _drop_marks(codes: tf.Tensor) -> tf.Tensor:
    marks = (character for character in _characters() if unicodedata.category(character) == "Mn")
    return _replace(codes, dict.fromkeys(marks, ""))


@_traced_once(tf.int32)
def _combining_classes(codes: tf.Tensor) -> tf.Tensor:
    marks = filter(unicodedata.combining, _characters())
    return _look_up(codes, {ord(mark): unicodedata.combining(mark) for mark in marks})


def _replace(codes: tf.Tensor, table: Mapping[str, str]) -> tf.Tensor:
    """Replaces each of the table's characters by its text."""
    entries = _look_up(codes, {ord(character): at for at, character in enumerate(table, 1)})
    # Entry 0 is one placeholder, for the characters that stay.
    texts = ["\0", *table.values()]
    ends = np.cumsum(np.fromiter(map(len, texts), np.int32), dtype=np.int32)
    pool = np.frombuffer("".join(texts).encode("utf-32-le"), "<i4")
    text_ends = tf.gather(ends, entries)
    result_ends = tf.cumsum(tf.gather(np.diff(ends, prepend=np.int32(0)), entries))
    places = tf.range(result_ends[-1])
    sources = tf.searchsorted(result_ends, places, side="right")
    replaced = tf.gather(pool, places + tf.gather(text_ends - result_ends, sources))
    return tf.where(replaced > 0, replaced, tf.gather(codes, sources))


def _look_up(queries: tf.Tensor, table: Mapping[int, int]) -> tf.Tensor:
    """The table's value for each query, or 0."""
    ordered = sorted(table)
    keys = tf.constant(np.array(ordered), queries.dtype)
    values = np.array([table[key] for key in ordered], np.int32)
    places = tf.minimum(tf.searchsorted(keys, queries), len(ordered) - 1)
    return tf.where(tf.gather(keys, places) == queries, tf.gather(values, places), 0)


def _places(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(mask)[:, 0], tf.int32)


def _put(values: tf.Tensor, places: tf.Tensor, updates: tf.Tensor) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(values, places[:, None], updates)


@functools.cache
def _characters() -> str:
    codes = np.concatenate([np.arange(*block, dtype="<u4") for block in _BLOCKS])
    return codes.tobytes().decode("utf-32-le")


@functools.cache
def _decompositions() -> dict[str, str]:
    hangul = map(chr, range(0xAC00, 0xD7A4))  # Decomposed by rule, so not listed in the database.
    candidates = itertools.chain(filter(unicodedata.decomposition, _characters()), hangul)
    return {character: unicodedata.normalize("NFKD", character) for character in candidates}


def _compositions() -> dict[int, int]:
    """Composed characters, under `second * _CODE_POINTS + base`."""
    nfc = functools.partial(unicodedata.normalize, "NFC")
    return {
        ord(parts[-1]) * _CODE_POINTS + ord(nfc(parts[:-1])): ord(character)
        for character, parts in _decompositions().items()
        if len(parts) > 1 and nfc(parts) == character
    }
