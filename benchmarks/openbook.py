"""`python -m benchmarks.openbook`: the open-book reader against Transformers, side by side.

Each contender lives in a process of its own, and is idle while the other is timed.
"""

import dataclasses
import importlib
import logging
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.table import describe_machine
from benchmarks.timing import FLOAT32_ONLY_HELP, spread
from command_line.command import run_command
from command_line.settings import setting
from data_utils.questions import read_questions
from data_utils.records import Question
from reader_core.runtime import usable_cores

_log = logging.getLogger("benchmarks")

_BOOK_FOLDER = "OpenBookQA-V1-Sep2018/Data/Main"
_contender: Any = None


@dataclass(frozen=True)
class Settings:
    model: str = setting("", "A run folder. Left out: the bundled model.")
    mcscript: str = setting("data/mcscript/dev-data.xml", "MCScript's dev questions.")
    openbookqa: str = setting("data/OpenBookQA-V1-Sep2018.zip", "OpenBookQA's archive.")
    questions: int = setting(128, "How many of each file's first questions to predict.", minimum=2)
    single_questions: int = setting(10, "How many to ask one at a time.", minimum=1)
    tuning_steps: int = setting(3, "How many batches to tune on.", minimum=1)
    rounds: int = setting(3, "Each figure is the median of this many.", minimum=1)
    threads: int = setting(0, "CPU threads; 0 for one a core.", minimum=0)
    float32_only: bool = setting(False, FLOAT32_ONLY_HELP)


def main(settings: Settings) -> None:
    """Prints a table of questions a second, and the ratios."""
    settings = dataclasses.replace(settings, threads=settings.threads or usable_cores())
    book = f"{settings.openbookqa}/{_BOOK_FOLDER}"
    stories = list(read_questions(settings.mcscript))
    science = list(read_questions(f"{book}/dev.jsonl"))[: settings.questions]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as ours, ProcessPoolExecutor(1, context) as peer:

        def ask(process: ProcessPoolExecutor, method: str, *arguments: Any) -> Any:
            return process.submit(_call, method, *arguments).result()

        book_file = f"{book}/openbook.txt"
        ours.submit(_start, "openbook_ours", settings.model, book_file, settings.threads).result()
        config = ask(ours, "settings")
        peer.submit(_start, "openbook_peer", config, settings.threads).result()
        tuning = spread(stories, settings.tuning_steps * config["batch_size"])
        ask(ours, "prepare_tuning", tuning)
        _log.info("Ours: %s", config["precision"])
        fastest = ask(peer, "choose_fastest", stories[:16], settings.float32_only)
        _log.info("The peer's fastest: %s", fastest)
        # The peer is handed the facts that ours retrieves, and is not charged for them.
        with_facts = ask(ours, "with_retrieved_facts", science)
        first, singles = stories[: settings.questions], spread(stories, settings.single_questions)
        rows = {
            "Predicting MCScript dev": ("predict", first, first),
            "Predicting OpenBookQA dev, with its book": ("predict_with_book", science, with_facts),
            "One question, warm": ("predict_singly", singles, singles),
            "Tuning": ("tune", tuning, tuning),
        }
        print(*describe_machine(), sep="\n", end="\n\n")
        print("| Questions a second | Ours | Transformers | Ratio |\n|---|---|---|---|")
        for title, (method, *inputs) in rows.items():
            pairs = list(zip((ours, peer), inputs, strict=True))
            for process, questions in pairs:
                ask(process, method, questions[: config["batch_size"]])  # To warm up.
            rates = [
                [
                    len(asked) / process.submit(_time, method, asked).result()
                    for process, asked in pairs
                ]
                for _ in range(settings.rounds)
            ]
            our_rate, peer_rate = map(statistics.median, zip(*rates, strict=True))
            print(
                f"| {title} | {our_rate:.2f} | {peer_rate:.2f} | {our_rate / peer_rate:.2f}x |",
                flush=True,
            )


def _start(module: str, *arguments: Any) -> None:
    global _contender
    _contender = importlib.import_module(f"benchmarks.{module}").Contender(*arguments)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_contender, method)(*arguments)


def _time(method: str, questions: list[Question]) -> float:
    started = time.perf_counter()
    _call(method, questions)
    return time.perf_counter() - started


if __name__ == "__main__":
    run_command(main, Settings)
