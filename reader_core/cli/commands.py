"""The commands that every reader has. Nothing here imports TensorFlow before it is needed."""

import dataclasses
import itertools
import json
import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from command_line.command import parse_settings, run_command
from command_line.errors import UserError
from command_line.flagfiles import expand_flagfiles
from command_line.progress import progress_bar
from command_line.settings import inherit, setting
from data_utils.records import Question
from reader_core.api import functions
from reader_core.cli.printing import PRINTERS, Answers
from reader_core.config import TrainingConfig
from reader_core.explaining.explanation import Explanation
from reader_core.files import write_text
from reader_core.inference.predictor import Predictor
from reader_core.reader import Reader
from reader_core.runtime import describe_device

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputSettings:
    input: str = setting("", "A file of questions; - is standard input.")
    answers_from: str = inherit(TrainingConfig, "answers_from", "")


@dataclass(frozen=True)
class QuestionSettings(InputSettings):
    passage: str = setting("", "One question's passage, in place of --input.")
    question: str = setting("", "Its question.")
    choice: tuple[str, ...] = setting((), "One of its choices.")
    fact: tuple[str, ...] = setting((), "One of its own facts, for a reader that takes sentences.")
    min_confidence: float = setting(
        0.0, "Mark answers with a lower probability for review.", minimum=0, below=1.001
    )


@dataclass(frozen=True)
class PredictSettings(QuestionSettings):
    format: str = setting(
        "auto",
        "auto is text on a terminal, and else JSON Lines. csv opens in Excel; semeval is "
        "SemEval's submission file.",
        choices=("auto", *PRINTERS),
    )


@dataclass(frozen=True)
class ExplainSettings(QuestionSettings):
    output: str = setting("", "A .html report, or a .png figure of one question.")
    id: tuple[str, ...] = setting((), "Explain only the question of --input with this id.")


@dataclass(frozen=True)
class EvaluateSettings(InputSettings):
    compare: str = setting("", "Another model, to compare with on the same questions.")


@dataclass(frozen=True)
class ExportSettings:
    export_dir: str = setting("", "The export is written to the next version number in here.")


def train(reader: Reader) -> None:
    def main(config: TrainingConfig) -> None:
        """Trains a model into a run folder. The same command again resumes it."""
        if not any(word.text.startswith("--train_file") for word in expand_flagfiles(sys.argv[1:])):
            if config.dev_file or config.test_file or not reader.sample_flagfile:
                raise UserError("--train_file is needed")
            _log.info("No --train_file: using the synthetic sample, %s", reader.sample_flagfile)
            words = [f"--flagfile={reader.sample_flagfile}", *sys.argv[1:]]
            config = parse_settings(reader.config_type, words)[0]
        print(json.dumps({"run_dir": config.run_dir, **functions.train(reader, config)}))

    run_command(main, reader.config_type)


def predict(reader: Reader) -> None:
    def main(settings: Any) -> None:
        """Answers questions in input order. A bad one gets an error, and the rest are answered."""
        questions, errors = _questions(settings), []
        model = load_model(reader, settings)
        # Whoever writes to standard input may be waiting for each answer.
        is_live = settings.input == "-"
        answers = model.stream(questions, True, 1) if is_live else model.stream(questions, True)

        def watched() -> Answers:
            off = True if is_live or sys.stdout.isatty() else None
            for pair in progress_bar(answers, unit="question", delay=5, leave=False, disable=off):
                errors.append(pair[1].error)
                yield pair
                if is_live:
                    sys.stdout.flush()

        automatic = "text" if sys.stdout.isatty() else "jsonl"
        printer = PRINTERS[automatic if settings.format == "auto" else settings.format]
        printer(watched(), settings.min_confidence)
        _fail_if_any(errors)

    run_with_model(reader, main, PredictSettings)


def evaluate(reader: Reader) -> None:
    def main(settings: Any) -> None:
        """Scores a model on labelled questions, as one JSON object. A bad one counts as wrong."""
        if not settings.input:
            raise UserError("--input is needed")
        questions, other = list(_read(settings)), None
        if settings.compare:
            other = load_model(reader, dataclasses.replace(settings, model=settings.compare))
        result = load_model(reader, settings).evaluate(questions, other)
        if count := result["unanswered"]:
            _log.warning(
                "%s unanswered, and counted as wrong: %s", f"{count:,}", result["errors"][0]
            )
        print(json.dumps(result))

    run_with_model(reader, main, EvaluateSettings)


def explain(reader: Reader) -> None:
    def main(settings: Any) -> None:
        """Shows the evidence behind answers, as an HTML report or a PNG figure."""
        output = Path(settings.output)
        if output.suffix.lower() not in (".html", ".png"):
            raise UserError("--output is needed, and must end in .html or .png")
        questions = [q for q in _questions(settings) if not settings.id or q.id in settings.id]
        if missing := set(settings.id) - {question.id for question in questions}:
            raise UserError(f"no question has the id {min(missing)}")
        if output.suffix.lower() == ".png" and len(questions) > 1:
            raise UserError("a .png shows one question; choose it with --id")
        results = load_model(reader, settings).explain(questions, keep_errors=True)
        errors = [result.error for result in results]
        if explanations := [result for result in results if isinstance(result, Explanation)]:
            _write_evidence(output, explanations, list(filter(None, errors)), settings)
            print(output)
        _fail_if_any(errors)

    run_with_model(reader, main, ExplainSettings)


def export(reader: Reader) -> None:
    def main(settings: Any) -> None:
        """Writes a SavedModel that a stock TF Serving answers plain text from."""
        if not settings.export_dir:
            raise UserError("--export_dir is needed")
        print(functions.export(reader, _options(reader, settings), settings.export_dir))

    run_with_model(reader, main, ExportSettings)


def run_with_model(reader: Reader, main: Callable[[Any], None], own_settings: type) -> None:
    """Runs a command that takes the reader's model options as well as its own settings."""
    both = (own_settings, reader.options_type)
    run_command(main, dataclasses.make_dataclass("Settings", [], bases=both, frozen=True))


def load_model(reader: Reader, settings: Any) -> Predictor:
    model = functions.load(reader, _options(reader, settings))
    if sys.stderr.isatty() and "tensorflow" in sys.modules:
        _log.info(describe_device())
    return model


def _options(reader: Reader, settings: Any) -> Any:
    names = (field.name for field in dataclasses.fields(reader.options_type))
    return reader.options_type(**{name: getattr(settings, name) for name in names})


def _read(settings: InputSettings) -> Iterable[Question]:
    path = settings.input
    questions = functions.read_questions(path, answers_from=settings.answers_from, keep_errors=True)
    if path == "-":
        return questions
    # A file that cannot be read is reported before the model is loaded.
    return itertools.chain([next(questions)], questions)


def _questions(settings: QuestionSettings) -> Iterable[Question]:
    typed = settings.passage or settings.question or settings.choice or settings.fact
    if bool(settings.input) == bool(typed):
        raise UserError("give either --input, or --passage, --question and each --choice")
    if settings.input:
        return _read(settings)
    return [Question(settings.passage, settings.question, settings.choice, facts=settings.fact)]


def _write_evidence(
    output: Path, explanations: list[Explanation], errors: list[str], settings: QuestionSettings
) -> None:
    if output.suffix.lower() == ".png":
        from reader_core.explaining.figure import save_figure

        save_figure(explanations[0], output)
    else:
        from reader_core.explaining.report import render_report

        write_text(output, render_report(explanations, errors, settings.min_confidence))


def _fail_if_any(errors: Sequence[str]) -> None:
    """`errors` has an entry for every question, which is "" if it was answered."""
    if found := list(filter(None, errors)):
        sys.stdout.flush()
        count = f"{len(found):,} of {len(errors):,} questions got no answer. The first: "
        raise UserError(count * (len(errors) > 1) + found[0])
