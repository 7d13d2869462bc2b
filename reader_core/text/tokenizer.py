"""Tokenises in TensorFlow ops, so that an export takes plain text.

Ordinary prose and Penn Treebank tokens give the same tokens. The rules run once for each
distinct run of non-space characters in a batch, not once for each token.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from reader_core.layers.indexing import count_by, spread
from reader_core.text.unicode import normalize

Rules = Sequence[tuple[str, str]]
"""RE2 patterns and their rewrites, applied in order."""

_TYPOGRAPHY: Rules = (
    (r"[\p{Cf}\x{FE00}-\x{FE0F}]", ""),
    (r"[\p{Cc}\p{Z}]", " "),
    (r"[“”„‟«»]|``|''", '"'),
    (r"[‘’‚‛ʼ′`]", "'"),
    (r"[‐‑−]", "-"),
    (r"(\d)–(\d)", r"\1-\2"),
    (r"[‒–—―]+|--+|(?:^| )-(?: |$)", " -- "),
)
_PLAIN_WORD = "[a-zA-Z]*([a-su-wyzA-SU-WYZ]|[a-mp-zA-MP-Z][tT])"
"""Letters alone, that do not end as `cannot`, `dont` or a blank does."""
_CLITICS = "s|m|d|ll|re|ve|em"
WORD_RULES: Rules = (
    (r"</?[a-zA-Z][a-zA-Z0-9]*/?>", " "),
    (r'\.\.+|[!?]+|[";()\[\]{}<>/]', r" \0 "),
    (r"(\pL\p{Ll})\.([\pL\d])", r"\1. \2"),
    (r"([,:])(\D|$)", r" \1 \2"),
    (r"(^|\D)([,:])", r"\1 \2 "),
    (r"(?i)\b(mrs?|ms|dr|st|prof|capt|rev|mme|jr)\.( |$)", r"\1 "),
    (r"(^|[^\pL\pN_*|])([_*|]+)", r"\1 \2 "),
    (r"([_*|]+)([^\pL\pN_*|]|$)", r" \1 \2"),
    (r"(^| )'", " ' "),
    (r"([^ .'])(')?(\.)?(')?( |$)", r"\1 \2 \3 \4 "),
    (rf"(?i)(^| )' ({_CLITICS})( |$)", r" '\2 "),
    (rf"(?i)([\pL\d.])(n't|'(?:{_CLITICS}))('ve)?( |$)", r"\1 \2 \3 "),
    (r"(?i)(^| )(can)(not)( |$)", r" \2 \3 "),
)


class Tokens(NamedTuple):
    """Every token of some texts, in order."""

    types: tf.Tensor  # [types] the tokens' spellings; one may be listed more than once
    type_ids: tf.Tensor  # [tokens] index into `types`
    text_ids: tf.Tensor  # [tokens] which text each token is in


def tidy(texts: tf.Tensor) -> tf.Tensor:
    """One spelling for each kind of quote, dash, space and accent."""
    texts = tf.strings.regex_replace(texts, "´", "'")  # NFKC would make it a space and an accent.
    return rewrite(normalize(texts), _TYPOGRAPHY)


def rewrite(texts: tf.Tensor, rules: Rules) -> tf.Tensor:
    for pattern, replacement in rules:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


def split(texts: tf.Tensor, separator: str = "", most: int = -1) -> tuple[tf.Tensor, tf.Tensor]:
    """The pieces of all texts, cut at white space by default, and which text each is from."""
    places, pieces, _ = tf.raw_ops.StringSplitV2(input=texts, sep=separator, maxsplit=most)
    return pieces, tf.cast(places[:, 0], tf.int32)


def split_distinct(texts: tf.Tensor, separator: str = "") -> Tokens:
    pieces, text_ids = split(texts, separator)
    types, type_ids = tf.unique(pieces)
    return Tokens(types, type_ids, text_ids)


def subdivide(tokens: Tokens, spaced_types: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
    """Cuts tokens where their respelled types hold spaces. Also gives each new type's old one."""
    types, parents = split(spaced_types)
    counts = count_by(parents, tf.size(spaced_types))
    type_ids, sources = spread(
        tf.gather(tf.cumsum(counts, exclusive=True), tokens.type_ids),
        tf.gather(counts, tokens.type_ids),
    )
    return Tokens(types, type_ids, tf.gather(tokens.text_ids, sources)), parents


def tokenize(texts: tf.Tensor, rules: Rules) -> Tokens:
    """The rules do not see plain words, which are most of any text."""
    chunks = split_distinct(texts)
    places = tf.where(~tf.strings.regex_full_match(chunks.types, _PLAIN_WORD))
    respelled = rewrite(tidy(tf.gather_nd(chunks.types, places)), rules)
    return subdivide(chunks, tf.tensor_scatter_nd_update(chunks.types, places, respelled))[0]


def is_word(tokens: tf.Tensor) -> tf.Tensor:
    """False for punctuation."""
    return tf.strings.regex_full_match(tokens, r".*[\pL\pN].*")


def is_capitalised(tokens: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(tokens, r"\p{Lu}.*")
