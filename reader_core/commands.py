"""The commands that both readers have. Nothing here imports TensorFlow before it is needed."""

import dataclasses
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from command_line.command import parse_settings, run_command
from command_line.errors import UserError
from command_line.flagfiles import expand_flagfiles
from command_line.settings import inherit, setting
from data_utils.records import Question, question_error, require_answers
from reader_core import api
from reader_core.config import TrainingConfig
from reader_core.metrics import accuracy_summary, paired_test, score
from reader_core.predictor import Prediction, Predictor
from reader_core.reader import Package
from reader_core.run_folder import write_text

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class QuestionSettings:
    input: str = setting("", "A file of questions; - is standard input.")
    passage: str = setting("", "One question's passage, in place of --input.")
    question: str = setting("", "Its question.")
    choice: tuple[str, ...] = setting((), "One of its choices.")


@dataclass(frozen=True)
class PredictSettings(QuestionSettings):
    format: str = setting(
        "jsonl", "JSON Lines, or SemEval's submission file.", choices=("jsonl", "semeval")
    )


@dataclass(frozen=True)
class ExplainSettings(QuestionSettings):
    output: str = setting("", "A .html report, or a .png figure of one question.")
    id: tuple[str, ...] = setting((), "Explain only the question of --input with this id.")


@dataclass(frozen=True)
class EvaluateSettings:
    input: str = inherit(QuestionSettings, "input", "")
    compare: str = setting("", "Another model, to compare with on the same questions.")


@dataclass(frozen=True)
class ExportSettings:
    export_dir: str = setting("", "The export is written to the next version number in here.")


def train(package: Package) -> None:
    def main(config: TrainingConfig) -> None:
        """Trains a model into a run folder. The same command again resumes it."""
        if not any(word.text.startswith("--train_file") for word in expand_flagfiles(sys.argv[1:])):
            if config.dev_file or config.test_file:
                raise UserError("--train_file is needed")
            _log.info("No --train_file: using the synthetic sample, %s", package.sample_flagfile)
            words = [f"--flagfile={package.sample_flagfile}", *sys.argv[1:]]
            config = parse_settings(package.config_type, words)[0]
        print(json.dumps({"run_dir": config.run_dir, **api.train(package, config)}))

    run_command(main, package.config_type)


def predict(package: Package) -> None:
    def main(settings: Any) -> None:
        """Answers questions, a line each, in input order."""
        questions = _questions(settings)
        for question, prediction in _answers(
            api.load(package, _options(package, settings)), questions
        ):
            if settings.format == "jsonl":
                print(json.dumps(prediction.to_json()))
            elif prediction.id.count(",") == 1:
                print(f"{prediction.id},{prediction.answer_index}")
            else:
                raise question_error(question, "--format=semeval needs ids like MCScript's: 12,3")

    _run(package, main, PredictSettings)


def evaluate(package: Package) -> None:
    def main(settings: Any) -> None:
        """Scores a model on labelled questions, as one JSON object."""
        if not settings.input:
            raise UserError("--input is needed")
        questions = list(api.read_questions(settings.input))
        require_answers(questions)

        def marks(model: str) -> list[bool]:
            options = dataclasses.replace(_options(package, settings), model=model)
            answers = _answers(api.load(package, options), questions)
            return [question.is_answer(prediction.answer_index) for question, prediction in answers]

        right = marks(settings.model)
        result = accuracy_summary(questions, right)
        for name, guess in package.baselines.items():
            result[name] = score([question.is_answer(guess(question)) for question in questions])
        if settings.compare:
            other = marks(settings.compare)
            result["comparison"] = {"other": score(other), **paired_test(right, other)}
        print(json.dumps(result))

    _run(package, main, EvaluateSettings)


def explain(package: Package) -> None:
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
        explanations = api.load(package, _options(package, settings)).explain(questions)
        if output.suffix.lower() == ".png":
            explanations[0].save_png(output)
        else:
            from reader_core.explaining.report import render_report

            write_text(output, render_report(explanations))
        print(output)

    _run(package, main, ExplainSettings)


def export(package: Package) -> None:
    def main(settings: Any) -> None:
        """Writes a SavedModel that a stock TF Serving answers plain text from."""
        if not settings.export_dir:
            raise UserError("--export_dir is needed")
        print(api.export(package, _options(package, settings), settings.export_dir))

    _run(package, main, ExportSettings)


def _run(package: Package, main: Callable[[Any], None], own_settings: type) -> None:
    both = (own_settings, package.options_type)
    run_command(main, dataclasses.make_dataclass("Settings", [], bases=both, frozen=True))


def _options(package: Package, settings: Any) -> Any:
    names = (field.name for field in dataclasses.fields(package.options_type))
    return package.options_type(**{name: getattr(settings, name) for name in names})


def _questions(settings: QuestionSettings) -> Iterable[Question]:
    typed = settings.passage or settings.question or settings.choice
    if bool(settings.input) == bool(typed):
        raise UserError("give either --input, or --passage, --question and each --choice")
    if settings.input:
        return api.read_questions(settings.input)
    return [Question(settings.passage, settings.question, settings.choice)]


def _answers(
    model: Predictor, questions: Iterable[Question]
) -> Iterator[tuple[Question, Prediction]]:
    return iter(tqdm(model.stream(questions), unit="question", delay=5, leave=False, disable=None))
