"""Cuts lists of questions into pieces that are quick to work through, and fit in memory."""

from collections.abc import Iterator, Sequence

from command_line.progress import progress_bar
from data_utils.records import Question

TOKENS_PER_UNIT = 1500
"""A batch is cut short where its passages, padded, would average more tokens than this."""

_CHUNK_QUESTIONS = 128
_CHARACTERS_PER_TOKEN = 4


def characters(question: Question) -> int:
    return sum(map(len, (question.passage, question.question, *question.choices, *question.facts)))


def cut_batches(
    lengths: Sequence[int], units: Sequence[int], batch_size: int, tokens_per_unit: int
) -> list[int]:
    """The boundaries of batches of consecutive examples, from 0 to their number."""
    cuts = [0]
    total = longest = widest = 0
    for index, (length, unit) in enumerate(zip(lengths, units, strict=True)):
        total, longest, widest = total + unit, max(longest, length), max(widest, unit)
        count = index + 1 - cuts[-1]
        padded = count * longest * widest
        if count > 1 and (total > batch_size or padded > batch_size * tokens_per_unit):
            cuts.append(index)
            total, longest, widest = unit, length, unit
    return [*cuts, len(lengths)] if len(lengths) else cuts


def cut_questions(questions: Sequence[Question], most: int) -> Iterator[slice]:
    """Runs of at most `most` consecutive questions, and fewer where they are large."""
    sizes = [characters(question) * max(len(question.choices) // 8, 1) for question in questions]
    cuts = cut_batches(sizes, [1] * len(sizes), most, TOKENS_PER_UNIT * _CHARACTERS_PER_TOKEN)
    return map(slice, cuts, cuts[1:], strict=False)


def chunks_by_length(questions: Sequence[Question], label: str) -> Iterator[list[Question]]:
    """Questions of like length, longest first, with those on one passage side by side."""
    ordered = sorted(questions, key=lambda question: (-len(question.passage), question.passage))
    with progress_bar(title=label, total=len(ordered), unit="question") as progress:
        for chunk in cut_questions(ordered, _CHUNK_QUESTIONS):
            yield ordered[chunk]
            progress.update(chunk.stop - chunk.start)
