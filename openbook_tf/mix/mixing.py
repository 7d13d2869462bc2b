"""Draws the training and dev questions of the bundled adapter from their sources."""

import dataclasses
import importlib.resources
import json
import logging
import random
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from command_line.errors import UserError
from command_line.settings import setting
from data_utils.facts import read_facts
from data_utils.questions import read_questions
from data_utils.records import Question
from openbook_tf.config import Config
from openbook_tf.mix.rule_questions import rule_questions
from reader_core.files import write_text
from reader_core.runtime import start_tensorflow

_log = logging.getLogger(__name__)

_WRITTEN = importlib.resources.files(__package__) / "written_questions.jsonl"
_BOOK_FOLDER = "OpenBookQA-V1-Sep2018/Data"
_GOLD_FACT_SHARE = 0.6
"""How often a training question is given its gold fact when retrieval has missed it."""
_UNRELATED_SHARE = 0.15
"""How often a question that needs no facts is given some, so that they come to do no harm."""

Sources = dict[str, list[Question]]


@dataclass(frozen=True)
class MixSettings:
    mcscript: str = setting("data/mcscript", "The folder of train-data.xml and dev-data.xml.")
    openbookqa: str = setting("data/OpenBookQA-V1-Sep2018.zip", "OpenBookQA's archive.")
    commonsenseqa: str = setting(
        "data/commonsenseqa/train_rand_split.jsonl", "CommonsenseQA's training questions."
    )
    conceptnet: str = setting("", "Triples, to retrieve from for CommonsenseQA.")
    fact_questions: str = setting("data/fact_questions", "What make_fact_questions wrote.")
    everyday: str = setting("examples/everyday.jsonl", "Questions for dev alone.")
    output: str = setting("data/openbook_mix", "The folder for train.jsonl and dev.jsonl.")
    mcscript_questions: int = setting(2400, "How many to train on.", minimum=0)
    openbookqa_questions: int = setting(3000, "How many to train on.", minimum=0)
    commonsenseqa_questions: int = setting(700, "How many to train on.", minimum=0)
    rule_questions: int = setting(1800, "How many to train on.", minimum=0)
    dev_questions: int = setting(200, "How many dev takes from each data set.", minimum=1)
    seed: int = setting(0, "The same seed and sources give the same files.")
    threads: int = setting(0, "CPU threads; 0 for one a core.", minimum=0)


def write_mix(settings: MixSettings) -> None:
    """Writes the mix that flags/openbook/bundled.cfg trains on."""
    if not settings.conceptnet:
        raise UserError("--conceptnet is needed")
    start_tensorflow(settings.threads)
    draws = random.Random(settings.seed)

    def sample(path: str | Path, count: int) -> list[Question]:
        questions = list(read_questions(str(path)))
        return draws.sample(questions, min(count, len(questions)))

    stories, made = Path(settings.mcscript), Path(settings.fact_questions)
    science, size = f"{settings.openbookqa}/{_BOOK_FOLDER}/Main", settings.dev_questions
    written = list(read_questions(str(_WRITTEN)))
    commonsense = sample(settings.commonsenseqa, size + settings.commonsenseqa_questions)
    train = {
        "mcscript": sample(stories / "train-data.xml", settings.mcscript_questions),
        "openbookqa": sample(f"{science}/train.jsonl", settings.openbookqa_questions),
        "commonsenseqa": commonsense[size:],
        "facts": list(read_questions(str(made / "train.jsonl"))),
        "rules": rule_questions(settings.rule_questions, draws),
        "written": written + list(map(_passage_as_facts, written)),
    }
    dev = {
        "everyday": list(read_questions(settings.everyday)),
        "mcscript": sample(stories / "dev-data.xml", size),
        "openbookqa": sample(f"{science}/dev.jsonl", size),
        "commonsenseqa": commonsense[:size],
        "facts": sample(made / "dev.jsonl", size),
    }
    _retrieve(settings, train, dev, draws)
    unrelated = [question.facts for name in ("openbookqa", "rules") for question in train[name]]
    for name in ("mcscript", "commonsenseqa", "written"):
        train[name] = [_with_unrelated(question, unrelated, draws) for question in train[name]]
    _write(train, Path(settings.output) / "train.jsonl")
    _write(dev, Path(settings.output) / "dev.jsonl")


def _retrieve(settings: MixSettings, train: Sources, dev: Sources, draws: random.Random) -> None:
    """OpenBookQA gets facts from its book, and a third of CommonsenseQA from ConceptNet."""
    from openbook_tf.mix.retrieving import Retriever

    book = Retriever(
        read_facts(f"{settings.openbookqa}/{_BOOK_FOLDER}/Main/openbook.txt", sentences=True)
    )
    gold = _gold_facts(settings.openbookqa)
    train["openbookqa"] = [
        _with_fact(book(question, draws.randint(2, Config.num_facts)), gold[question.id], draws)
        for question in train["openbookqa"]
    ]
    dev["openbookqa"] = [book(question, Config.num_facts) for question in dev["openbookqa"]]
    conceptnet = Retriever(read_facts(settings.conceptnet))
    train["commonsenseqa"] = [
        question if number % 3 else conceptnet(question, Config.num_facts)
        for number, question in enumerate(train["commonsenseqa"])
    ]


def _gold_facts(archive: str) -> dict[str | None, str]:
    with zipfile.ZipFile(archive) as files:
        lines = files.read(f"{_BOOK_FOLDER}/Additional/train_complete.jsonl").splitlines()
    return {row["id"]: row["fact1"] for row in map(json.loads, lines)}


def _with_fact(question: Question, fact: str, draws: random.Random) -> Question:
    facts = list(question.facts)
    if fact not in facts and draws.random() < _GOLD_FACT_SHARE:
        facts.insert(draws.randint(0, len(facts)), fact)
    return dataclasses.replace(question, facts=tuple(facts))


def _passage_as_facts(question: Question) -> Question:
    sentences = filter(None, re.split(r"(?<=[a-z]{3}[.!?]) ", question.passage))
    return dataclasses.replace(question, passage="", facts=tuple(sentences))


def _with_unrelated(
    question: Question, unrelated: list[tuple[str, ...]], draws: random.Random
) -> Question:
    if question.facts or not unrelated or draws.random() >= _UNRELATED_SHARE:
        return question
    return dataclasses.replace(question, facts=draws.choice(unrelated))


def _write(sources: Sources, path: Path) -> None:
    def lines() -> Iterable[str]:
        for name, questions in sources.items():
            for number, question in enumerate(questions, 1):
                parts = ("passage", "question", "choices", "answer", "facts")
                row = {part: getattr(question, part) for part in parts}
                yield json.dumps({"id": f"{name}-{number}", "type": name, **row}) + "\n"

    write_text(path, "".join(lines()))
    _log.info("%s: %s", path, ", ".join(f"{len(rows):,} {name}" for name, rows in sources.items()))
