"""Thins RACE out for pretraining, as the authors' program does."""

import dataclasses
import logging
import random
import re

from command_line.errors import UserError
from data_utils.questions import read_questions
from data_utils.records import Question
from trian_tf.vocabulary import words_of

_log = logging.getLogger(__name__)

_PASSAGE_TOKENS = range(50, 501)
_KNOWN_SHARE = 0.85
_KEPT_SHARE = 0.6
_REFERS_TO_OTHERS = re.compile(r"\W*(all|none) of the above\W*", re.IGNORECASE)


def filter_race(questions: list[Question], known_words_file: str) -> list[Question]:
    known_texts = {
        text
        for question in read_questions(known_words_file)
        for text in (question.passage, question.question, *question.choices)
    }
    known = {word.lower() for words in words_of(list(known_texts)) for word in words}
    passages = list({question.passage for question in questions})
    suitable = {
        passage
        for passage, words in zip(passages, words_of(passages), strict=True)
        if len(words) in _PASSAGE_TOKENS
        and sum(word.lower() in known for word in words) >= _KNOWN_SHARE * len(words)
    }
    # The same share for every seed, so that runs can use one cache entry.
    draws = random.Random(0)
    trimmed = (
        _with_plain_choices(question) for question in questions if question.passage in suitable
    )
    kept = [question for question in trimmed if question and draws.random() < _KEPT_SHARE]
    if not kept:
        raise UserError("--race_filter leaves no training question")
    _log.info("--race_filter keeps %s of %s questions", f"{len(kept):,}", f"{len(questions):,}")
    return kept


def _with_plain_choices(question: Question) -> Question | None:
    kept = [
        index
        for index, choice in enumerate(question.choices)
        if choice.strip() and not _REFERS_TO_OTHERS.fullmatch(choice)
    ]
    if question.answer not in kept or not question.question.strip():
        return None
    choices = tuple(question.choices[index] for index in kept)
    return dataclasses.replace(question, choices=choices, answer=kept.index(question.answer))
