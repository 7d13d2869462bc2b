"""The command that makes questions in the Children's Book Test's format from plain text."""

import itertools
import logging
import random
from dataclasses import dataclass
from pathlib import Path

from command_line.command import run_command, setting
from command_line.errors import UserError
from command_line.progress import progress_bar
from data_utils.books import Book, read_books
from data_utils.cache import atomic_path
from data_utils.cloze import STORY_SENTENCES, ClassifiedBook, find_blanks, format_question
from data_utils.spacy_pipeline import DEFAULT_PIPELINE, pipeline_path
from data_utils.tagging import tag_tokens
from data_utils.treebank import plain_form
from data_utils.word_classes import NAMED_ENTITY, WORD_CLASSES, classify_words

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClozeSettings:
    books: str = setting("", "A text file, or a folder or an archive of .txt files.")
    output: str = setting("", "The file to write the questions to.")
    word_class: str = setting(
        NAMED_ENTITY,
        "What to blank: named entities, common nouns, verbs or prepositions.",
        choices=WORD_CLASSES,
    )
    seed: int = setting(0, "Decides the order of the questions and their wrong candidates.")
    max_questions: int = setting(0, "Keep a random sample of this many; 0 keeps all.", minimum=0)
    spacy_pipeline: str = setting(DEFAULT_PIPELINE, "The name or path of the tagger's pipeline.")


def main(settings: ClozeSettings) -> None:
    """Makes cloze questions from plain text, by the recipe of the Children's Book Test."""
    if not settings.books or not settings.output:
        raise UserError("both --books and --output are needed; see --help")
    source, output = Path(settings.books).expanduser(), Path(settings.output).expanduser()
    _check_output(output, source)
    books = read_books(settings.books)
    pipeline_path(settings.spacy_pipeline)  # A missing pipeline is reported before the slow part.

    classified = progress_bar(_classify(books, settings.spacy_pipeline), "Finding blanks")
    blanks = [blank for book in classified for blank in find_blanks(book, settings.word_class)]
    if not blanks:
        raise UserError(
            f"{source}: no {settings.word_class} question can be made. One needs "
            f"{STORY_SENTENCES + 1} sentences in a row, the last of which repeats a word of that "
            f"class; the longest book has {max(map(len, books))} sentences"
        )
    generator = random.Random(settings.seed)
    chosen = generator.sample(blanks, min(settings.max_questions or len(blanks), len(blanks)))
    with atomic_path(output) as path, path.open("w", encoding="utf-8", newline="\n") as questions:
        for blank in progress_bar(chosen, "Writing"):
            questions.write(format_question(blank, generator))
    logger.info("Wrote %d of %d possible questions to %s", len(chosen), len(blanks), output)


def _check_output(output: Path, source: Path) -> None:
    if output.is_dir():
        raise UserError(f"--output={output} is a folder; name a file")
    if output.suffix.lower() in (".gz", ".zip", ".tgz", ".json", ".jsonl"):
        raise UserError(f"--output={output} would hold CBT's plain text; end its name in .txt")
    if output.resolve() == source.resolve():
        raise UserError(f"--output={output} would overwrite the book")
    if output.resolve().is_relative_to(source.resolve()):
        raise UserError(f"--output={output} is inside --books, where it would be read as a book")


def _classify(books: list[Book], pipeline: str) -> list[ClassifiedBook]:
    sentences = [list(map(plain_form, sentence)) for book in books for sentence in book]
    tags = iter(tag_tokens(sentences, pipeline))
    return [
        ClassifiedBook(book, classify_words(book, list(itertools.islice(tags, len(book)))))
        for book in books
    ]


if __name__ == "__main__":
    run_command(main, ClozeSettings)
