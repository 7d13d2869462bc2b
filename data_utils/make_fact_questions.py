"""The command that turns a fact file into questions that only a fact can settle."""

import itertools
import json
import logging
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from command_line.command import run_command, setting
from command_line.errors import UserError
from data_utils.cache import atomic_path
from data_utils.fact_questions.asking import OPEN, STYLES
from data_utils.fact_questions.frames import make_frames
from data_utils.fact_questions.question_sets import Half, Maker, Row
from data_utils.facts import read_facts, write_facts

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FactQuestionSettings:
    facts: str = setting("", "A file of triples or of sentences.")
    output: str = setting("", "The folder to write the files to.")
    style: str = setting(
        OPEN,
        "open gives each question its own facts; cloze and choice write files of triples.",
        choices=STYLES,
    )
    train_questions: int = setting(4000, "How many questions a training file has.", minimum=1)
    dev_questions: int = setting(400, "How many opposite pairs dev has, and test too.", minimum=1)
    worlds: int = setting(
        1, "How many training files to write, with other facts about the same words.", minimum=1
    )
    invented_share: float = setting(0.5, "The share of invented subjects, up to 1.", minimum=0)
    negated_share: float = setting(0.2, "The share with negated facts, up to 1.", minimum=0)
    seed: int = setting(0, "Decides the questions, but not which words each split gets.")


def main(settings: FactQuestionSettings) -> None:
    """Makes train, dev and test questions that only a fact can settle, from any fact file."""
    if not settings.facts or not settings.output:
        raise UserError("both --facts and --output are needed; see --help")
    if max(settings.invented_share, settings.negated_share) > 1:
        raise UserError("--invented_share and --negated_share must be at most 1")
    folder = Path(settings.output).expanduser()
    if folder.is_file():
        raise UserError(f"--output={folder} is a file; name a folder")
    source = Path(settings.facts).expanduser().resolve()
    if source.parent == folder.resolve() and source.match("*_facts.tsv"):
        raise UserError(f"--output={folder} could overwrite {source.name}; name another folder")

    frames = make_frames(read_facts(settings.facts, sentences=True))
    if not all(frames.values()):
        raise UserError(
            f"{settings.facts}: no question can be made. One needs a triple, or a sentence with "
            "two nouns, names or numbers"
        )

    def make(split: str, name: str, count: int) -> tuple[Half, Half]:
        generator = random.Random(f"{settings.seed} {name}")
        shares = settings.invented_share, settings.negated_share
        return Maker(frames[split], split, settings.style, generator, *shares).make(name, count)

    for world in range(1, settings.worlds + 1):
        name = f"train_{world}" if settings.worlds > 1 else "train"
        _write(folder, name, make("train", name, settings.train_questions)[0])
    for split in ("dev", "test"):
        first, opposite = make(split, split, settings.dev_questions)
        if settings.style == OPEN:
            pairs = zip(first.rows, opposite.rows, strict=True)
            _write(folder, split, Half(list(itertools.chain(*pairs)), []))
        else:
            _write(folder, split, first)
            _write(folder, f"{split}_opposite", opposite)


def _write(folder: Path, name: str, half: Half) -> None:
    _write_rows(half.rows, folder / f"{name}.jsonl")
    if half.triples:
        with atomic_path(folder / f"{name}_facts.tsv") as path:
            write_facts(half.triples, path)
    logger.info("Wrote %d questions to %s", len(half.rows), folder / f"{name}.jsonl")


def _write_rows(rows: Iterable[Row], target: Path) -> None:
    with atomic_path(target) as path, path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


if __name__ == "__main__":
    run_command(main, FactQuestionSettings)
