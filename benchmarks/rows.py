"""What each row measures, and against what."""

import math
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.processes import measure, take_turns, time_command
from benchmarks.runs import READERS, Run
from benchmarks.table import Line, number
from benchmarks.timing import PRECISIONS, Figures
from command_line.errors import UserError
from data_utils.cache import CACHE_VARIABLE

Lines = Iterator[Line]

# How much work each of `--seconds` buys. Every contender of a row gets the same work.
_TRAINING_BATCHES = {"knreader": 1, "trian": 3}
_DEV_BATCHES = {"knreader": 2, "trian": 3}
_SINGLE_QUESTIONS = 12
_GROWING_QUESTIONS = 16
_GROWING_PASSAGES = 2
_DUMP_LINES = 150_000
_GLOVE_LINES = 25_000

_BOOK_COUNT = 3


class Benchmark:
    def __init__(self, seconds: float, books: str, scratch: Path, float32_only: bool) -> None:
        self._seconds, self._books, self._scratch = seconds, books, scratch
        self._precisions = ("float32",) if float32_only else PRECISIONS

    def train(self, run: Run) -> Lines:
        path, count = self._path("training"), self._count(_TRAINING_BATCHES[run.reader])
        stretch = measure("measure_training.prepare", run, count, path)
        found = take_turns(
            {"ours": ("measure_training.training", run, self._seconds, *stretch)}
            | {
                name: ("measure_torch.training", path, name, self._seconds)
                for name in self._precisions
            }
        )
        yield _against_torch(f"{run.title}: training", found["ours"], found, "rate")

    def predict(self, run: Run) -> Lines:
        path, singles = self._path("dev"), self._count(_SINGLE_QUESTIONS)
        export_dir, seconds = self._path(f"{run.reader}-export"), self._seconds
        batches = self._count(_DEV_BATCHES[run.reader])
        measure("measure_prediction.prepare", run, batches, singles, path, export_dir)
        models = {name: (run.folder, name) for name in self._precisions}
        models["export"] = export_dir, ""
        found = take_turns(
            {
                f"ours {name}": ("measure_prediction.predicting", run, *model, singles, seconds)
                for name, model in models.items()
            }
            | {name: ("measure_torch.predicting", path, name, seconds) for name in self._precisions}
        )
        for work, key in (("predicting a file", "rate"), ("one question, warm", "median_ms")):
            for name in models:
                yield _against_torch(
                    f"{run.title}: {work}, {name}", found[f"ours {name}"], found, key
                )
        difference = measure("measure_torch.parity", path)
        yield Line(f"{run.title}: largest score difference from PyTorch", f"{difference:.1e}")

    def scaling(self, run: Run) -> Lines:
        questions, folder = self._count(_GROWING_QUESTIONS), str(self._scratch)
        facts = measure("measure_prediction.write_fact_files", run, folder)
        for work, function, argument in (
            (f"predicting 10 times {questions} questions", "more_questions", questions),
            (f"indexing 10 times {facts:,} facts", "more_facts", folder),
            ("passages 10 times as long", "longer_passages", self._count(_GROWING_PASSAGES)),
        ):
            found = measure(f"measure_prediction.{function}", run, argument)
            (short, long), (small, large) = found["seconds"], found["megabytes"]
            yield Line(
                f"{run.title}: {work}",
                f"{number(long)} s, {number(large)} MB",
                f"a tenth: {number(short)} s, {number(small)} MB",
                long / short,
            )

    def conceptnet(self) -> Lines:
        path, count = self._path("assertions.csv.gz"), self._count(_DUMP_LINES)
        measure("measure_files.write_dump", path, count)
        found = measure("measure_files.reading_dump", path)
        yield _reading_line(f"ConceptNet's dump, {count:,} generated lines", found, count, "lines")

    def glove(self) -> Lines:
        path, count = self._path("glove.txt"), self._count(_GLOVE_LINES)
        measure("measure_files.write_glove", path, count)
        found = measure("measure_files.reading_glove", path, count)
        size = Path(path).stat().st_size / 1e6
        yield _reading_line(f"GloVe text, {number(size)} MB generated", found, size, "MB")

    def make_cloze(self) -> Lines:
        source, folder = Path(self._books), self._scratch / "books"
        books = [source] if source.is_file() else sorted(source.glob("*.txt"))[:_BOOK_COUNT]
        if not books:
            raise UserError(f"--books={source} is neither a text file nor a folder of them")
        folder.mkdir()
        for book in books:
            shutil.copyfile(book, folder / book.name)
        words = sum(len(book.read_bytes().split()) for book in books)
        flags = f"--books={folder}", f"--output={self._path('cloze.txt')}"
        empty = {CACHE_VARIABLE: self._path("empty-cache")}
        seconds = time_command("-m", "data_utils.make_cloze", *flags, environment=empty)
        yield Line(f"`make_cloze`, tagging {words:,} words", f"{number(words / seconds)} words/s")

    def _count(self, per_second: float) -> int:
        return math.ceil(per_second * self._seconds)

    def _path(self, name: str) -> str:
        return str(self._scratch / name)


_FOR_EACH_READER = (
    Benchmark.train,
    Benchmark.predict,
    Benchmark.scaling,
)

ROWS: dict[str, Callable[..., Lines]] = {
    **{f"{reader}_{row.__name__}": row for row in _FOR_EACH_READER for reader in READERS},
    "conceptnet": Benchmark.conceptnet,
    "glove": Benchmark.glove,
    "make_cloze": Benchmark.make_cloze,
}
"""A row whose name starts with a reader's takes that reader's run."""


def _against_torch(work: str, ours: Figures, found: dict[str, Figures], key: str) -> Line:
    """The ratio is to PyTorch's faster precision."""
    unit = "q/s" if key == "rate" else "ms"
    theirs = {name: found[name][key] for name in PRECISIONS if name in found}
    ratio = ours[key] / max(theirs.values()) if key == "rate" else min(theirs.values()) / ours[key]
    peer = "; ".join(f"{name} {number(value)} {unit}" for name, value in theirs.items())
    return Line(work, f"{number(ours[key])} {unit}", f"PyTorch {peer}", ratio)


def _reading_line(work: str, found: Figures, amount: float, unit: str) -> Line:
    rate = number(amount / found["seconds"])
    return Line(work, f"{rate} {unit}/s, {number(found['megabytes'])} MB at the peak")
