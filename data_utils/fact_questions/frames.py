"""Turns facts into frames: a relation's wordings, with the words that may fill them."""

import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from data_utils.fact_questions import words
from data_utils.fact_questions.node_kinds import NodeKinds
from data_utils.fact_questions.sentences import Clause, find_clause
from data_utils.fact_questions.wordings import Wordings, load_table, wordings_of
from data_utils.fact_wording import relation_template
from data_utils.formats.fact_fields import RELATIONS
from data_utils.records import Fact

logger = logging.getLogger(__name__)

_MAX_TRUSTED_FACTS = 2000
"""A larger file's ConceptNet triples are taken to be crowd-sourced, and are sifted."""
_MAX_NODE_WORDS = 6
_SENTENCE_RELATION = "RelatedTo"


@dataclass(frozen=True)
class Frame:
    relation: str
    wordings: Wordings
    kinds: dict[str, str]
    """What `s` and `o` are: a thing, an action and so on."""
    pools: dict[str, list[str]]
    true_pairs: list[tuple[str, str]]


class _Source(NamedTuple):
    """A frame before its words and wordings are dealt to the splits."""

    relation: str
    wordings: Callable[[str], Wordings]
    kinds: dict[str, str]
    pairs: Sequence[tuple[str | None, str | None]]
    """An end that does not suit its kind is None."""
    splits: Sequence[str] = words.SPLITS


def make_frames(facts: Iterable[Fact]) -> dict[str, list[Frame]]:
    """Each split's frames. They depend on the facts alone, so no seed can mix the splits."""
    decent = [fact for fact in facts if not words.is_offensive(" ".join(fact))]
    sources = [
        *_triple_sources([fact for fact in decent if not fact.is_sentence]),
        *_sentence_sources([fact.subject for fact in decent if fact.is_sentence]),
    ]
    pools = _deal_words(sources)
    split_of = {node: split for (_, split), nodes in pools.items() for node in nodes}
    frames: dict[str, list[Frame]] = {split: [] for split in words.SPLITS}
    for source in sources:
        for split in source.splits:
            frames[split].append(
                Frame(
                    source.relation,
                    source.wordings(split),
                    source.kinds,
                    {side: pools[kind, split] for side, kind in source.kinds.items()},
                    [
                        (subject, object_)
                        for subject, object_ in source.pairs
                        if subject and object_
                        if split_of.get(subject) == split == split_of.get(object_)
                    ],
                )
            )
    return frames


def _triple_sources(facts: Sequence[Fact]) -> Iterator[_Source]:
    trusted = len(facts) <= _MAX_TRUSTED_FACTS
    node_kinds = NodeKinds(facts, trusted)
    by_relation = defaultdict(list)
    for relation, subject, object_ in facts:
        if subject != object_ and max(subject.count(" "), object_.count(" ")) < _MAX_NODE_WORDS:
            by_relation[relation].append((subject, object_))
    left_out = 0
    for relation, pairs in by_relation.items():
        worded = _worded_source(relation, pairs, node_kinds)
        if worded and (not trusted or 2 * sum(map(all, worded.pairs)) >= len(pairs)):
            yield worded
        elif trusted or relation not in RELATIONS:
            yield _plain_source(relation, pairs)
        else:
            left_out += 1
    if left_out:
        logger.info("Left out %d of ConceptNet's relations, as too vague or noisy", left_out)


def _worded_source(
    relation: str, pairs: Sequence[tuple[str, str]], node_kinds: NodeKinds
) -> _Source | None:
    section = load_table("wordings").get(relation, {})
    if "subject" not in section:
        return None
    kinds = {"s": section["subject"], "o": section["object"]}
    fitted = [(node_kinds.fit(kinds["s"], s), node_kinds.fit(kinds["o"], o)) for s, o in pairs]
    return _Source(relation, lambda split: wordings_of(relation, split), kinds, fitted)


def _plain_source(relation: str, pairs: Sequence[tuple[str, str]]) -> _Source:
    affirmed, denied = relation_template(relation), relation_template(relation, negated=True)
    if noun := re.fullmatch(r"the (.*) of \{s\} is (not )?\{o\}", affirmed):
        section, names = "noun", {"NOUN": "ruled-out " * bool(noun[2]) + noun[1]}
    else:
        verbs = (text.removeprefix("{s} ").removesuffix(" {o}") for text in (affirmed, denied))
        section, names = "verb", dict(zip(("VERB", "DENIED"), verbs, strict=True))
    kinds = {
        side: "number" if all(node.isdigit() for node in nodes) else f"{relation} {side}"
        for side, nodes in zip("so", zip(*pairs, strict=True), strict=True)
    }
    return _Source(relation, lambda split: wordings_of(section, split, **names), kinds, pairs)


def _sentence_sources(sentences: Sequence[str]) -> Iterator[_Source]:
    by_template: dict[str, list[Clause]] = defaultdict(list)
    for clause in filter(None, map(find_clause, sentences)):
        by_template[clause.template].append(clause)
    if unused := len(sentences) - sum(map(len, by_template.values())):
        logger.info("Left out %d sentences that lack two words to exchange", unused)
    # With very few sentences, the splits have to share them.
    is_enough = len({words.dealt_split(at) for at in range(len(by_template))}) == len(words.SPLITS)
    for position, clauses in enumerate(by_template.values()):
        yield _sentence_source(
            clauses, [words.dealt_split(position)] if is_enough else words.SPLITS
        )


def _sentence_source(clauses: Sequence[Clause], splits: Sequence[str]) -> _Source:
    template, subject, object_ = clauses[0]

    def wordings(split: str) -> Wordings:
        result = wordings_of("sentence", split, CLAUSE=template)
        if last := re.search(r"\{(a_)?o\}$", template):
            result.asks["o"].append((template[: last.start()] + "what?", last[0]))
        return result

    pairs = [
        (clause.subject.word, clause.object.word)
        for clause in clauses
        if (clause.subject.kind, clause.object.kind) == (subject.kind, object_.kind)
    ]
    kinds = {"s": subject.kind, "o": object_.kind}
    return _Source(_SENTENCE_RELATION, wordings, kinds, pairs, splits)


def _deal_words(sources: Sequence[_Source]) -> dict[tuple[str, str], list[str]]:
    """The nodes of each kind and split. No lemma is in two splits."""
    entries = sorted(
        {
            (source.kinds[side], node)
            for source in sources
            for pair in source.pairs
            for side, node in zip("so", pair, strict=True)
            if node and words.content_lemmas(node) and not words.is_offensive(node)
        }
    )
    random.Random(0).shuffle(entries)
    entries.sort(key=lambda entry: len(words.content_lemmas(entry[1])))
    split_of: dict[str, str] = {}
    dealt: Counter[str] = Counter()
    pools = defaultdict(list)
    for kind, node in entries:
        lemmas = words.content_lemmas(node)
        splits = {split_of[lemma] for lemma in lemmas if lemma in split_of}
        if not splits:
            splits = {words.dealt_split(dealt[kind])}
            dealt[kind] += 1
        if len(splits) == 1:
            split = splits.pop()
            split_of.update(dict.fromkeys(lemmas, split))
            pools[kind, split].append(node)
    return pools
