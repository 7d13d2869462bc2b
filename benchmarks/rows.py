"""What each row measures, against which baseline and bar."""

import math
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.processes import measure, time_command
from benchmarks.runs import DEFAULTS, PACKAGES, Run, write_questions
from benchmarks.table import Line, at_least, at_most, number
from benchmarks.timing import PRECISIONS, Figures
from command_line.errors import UserError
from data_utils.cache import CACHE_VARIABLE

Lines = Iterator[Line]

# How much work each of `--seconds` buys. Every contender of a row gets the same work.
_TRAINING_BATCHES = {"knreader": 0.75, "trian": 3}
_MANY_FACTS_BATCHES = 0.25
_DEV_BATCHES = {"knreader": 1, "trian": 3}
_SINGLE_QUESTIONS = 12
_GROWING_QUESTIONS = 16
_GROWING_PASSAGES = 2
_DUMP_LINES = 150_000
_GLOVE_LINES = 25_000

_TRAINING_BARS = {"knreader": 3, "trian": 4}
_SCORE_TOLERANCE = 1e-3
_SLICE_QUESTIONS = 1024
_BOOK_COUNT = 3


class Benchmark:
    """The rows, and the measurements that several of them share."""

    def __init__(self, seconds: float, books: str, scratch: Path) -> None:
        self._seconds, self._books, self._scratch = seconds, books, scratch
        self._measured: dict[str, Figures] = {}
        self.notes: dict[str, str] = {}

    def train(self, run: Run) -> Lines:
        config = run.config()
        work = f"{run.title} training"
        work += f", {config.num_facts} facts" if run.reader == "knreader" else ""
        bar = _TRAINING_BARS[run.reader]
        yield from self._training(work, run, _TRAINING_BATCHES[run.reader], bar)

    def train_500(self, run: Run) -> Lines:
        path = self._path("slice.jsonl")
        measure("measure_training.write_slice", run, _SLICE_QUESTIONS, path)
        work = f"{run.title} training, 500 facts"
        changes = {"num_facts": 500, "train_file": path, "dev_file": path}
        yield from self._training(work, run, _MANY_FACTS_BATCHES, None, **changes)

    def parity(self, run: Run) -> Lines:
        found = measure("measure_torch.parity", self._dev_workload(run))
        yield Line(
            f"{run.title}: largest score difference from PyTorch, {found['questions']} questions",
            f"{found['difference']:.1e}",
            bar=at_most(found["difference"], _SCORE_TOLERANCE, ""),
        )

    def predict(self, run: Run) -> Lines:
        singles = self._count(_SINGLE_QUESTIONS)
        ours = measure("measure_prediction.predicting", run, singles, self._seconds)
        theirs = self._torch_predicting(run)
        yield _rate_line(f"{run.title}: the dev file, text in to answers out", ours, theirs, 3)
        yield _latency_line(f"{run.title}: one question, warm", ours, theirs, 2)

    def export(self, run: Run) -> Lines:
        folder, singles = self._export(run, {}), self._count(_SINGLE_QUESTIONS)
        ours = measure("measure_prediction.export_predicting", run, folder, singles, self._seconds)
        theirs = self._torch_predicting(run)
        yield _rate_line(f"{run.title} export: the dev file", ours, theirs, 2)
        yield _latency_line(f"{run.title} export: one question", ours, theirs, None)
        load = measure("measure_prediction.export_loading", run, self._export(run, run.all_facts()))
        yield Line(
            f"{run.title} export: loading, with all facts",
            f"{number(load['seconds'])} s (first answer {number(load['first_answer'])} s later)",
            bar=at_most(load["seconds"], 10, " s"),
        )

    def retrieval(self, run: Run) -> Lines:
        found = measure("measure_prediction.retrieval", run, self._seconds)
        yield Line(
            f"Retrieval over {found['facts']:,} facts, tokenising included",
            f"{number(found['rate'])} q/s",
            bar=at_least(found["rate"], 1000, " q/s"),
        )

    def start(self, run: Run) -> Lines:
        self._training_workload(run, _TRAINING_BATCHES[run.reader])  # Fills the cache.
        flags = {
            "flagfile": Path(run.folder, "flags.cfg"),
            **DEFAULTS,
            "run_dir": self._path(f"{run.reader}-run"),
            "max_steps": 1,
        }
        # The progress bar shows the first step before the evaluation that would follow it.
        seconds = time_command(_command(run, "train", flags), until=b" 1/1 [")
        yield _seconds_line(f"{run.title} `train`: to the first step's end, cached", seconds, 45)

    def cold_predict(self, run: Run) -> Lines:
        path = self._path("question.jsonl")
        write_questions(run.dev_questions()[:1], path)
        for name, model in (("the bundled model", ""), ("the run", run.folder)):
            seconds = time_command(_command(run, "predict", {"model": model, "input": path}))
            work = f"{run.title} `predict`: one question, cold process, {name}"
            yield _seconds_line(work, seconds, 8)

    def evaluate(self, run: Run) -> Lines:
        flags = {"model": run.folder, "input": run.config().dev_file}
        seconds = time_command(_command(run, "evaluate", flags))
        work = f"{run.title} `evaluate`: {len(run.dev_questions()):,} dev questions, cold process"
        yield _seconds_line(work, seconds, None)

    def scaling(self, run: Run) -> Lines:
        questions, folder = self._count(_GROWING_QUESTIONS), str(self._scratch)
        facts = measure("measure_prediction.write_fact_files", run, folder)["facts"]
        for work, function, argument in (
            (f"predicting 10 times {questions} questions", "more_questions", questions),
            (f"indexing 10 times {facts:,} facts", "more_facts", folder),
            ("passages 10 times as long", "longer_passages", self._count(_GROWING_PASSAGES)),
        ):
            found = measure(f"measure_prediction.{function}", run, argument)
            (short, long), (small, large) = found["seconds"], found["megabytes"]
            yield Line(
                f"{run.title}: {work}",
                f"{number(long)} s, {number(large)} MB ({large / small:.2f}x the memory)",
                f"a tenth: {number(short)} s, {number(small)} MB",
                long / short,
                at_most(long / short, 12, "x"),
            )

    def conceptnet(self) -> Lines:
        path, count = self._path("assertions.csv.gz"), self._count(_DUMP_LINES)
        measure("measure_files.write_dump", path, count)
        found = measure("measure_files.reading_dump", path)
        work = f"ConceptNet dump, {count:,} generated lines, gzip"
        yield _reading_line(work, found, count, 300_000, " lines/s")

    def glove(self) -> Lines:
        path, count = self._path("glove.txt"), self._count(_GLOVE_LINES)
        measure("measure_files.write_glove", path, count)
        found = measure("measure_files.reading_glove", path, count)
        size = Path(path).stat().st_size / 1e6
        yield _reading_line(f"GloVe text, {number(size)} MB generated", found, size, 100, " MB/s")

    def make_cloze(self) -> Lines:
        source, folder = Path(self._books), self._scratch / "books"
        books = [source] if source.is_file() else sorted(source.glob("*.txt"))[:_BOOK_COUNT]
        if not books:
            raise UserError(f"--books={source} is neither a text file nor a folder of them")
        folder.mkdir()
        for book in books:
            shutil.copyfile(book, folder / book.name)
        words = sum(len(book.read_bytes().split()) for book in books)
        seconds = time_command(
            ["data_utils.make_cloze", f"--books={folder}", f"--output={self._path('cloze.txt')}"],
            environment={CACHE_VARIABLE: self._path("empty-cache")},
        )
        work = f"`make_cloze`: {words:,} words, nothing cached"
        yield Line(work, f"{number(seconds)} s, {number(words / seconds)} words/s")

    def _training(
        self, work: str, run: Run, batches: float, bar: float | None, **changes: Any
    ) -> Lines:
        path, stretch = self._training_workload(run, batches, **changes)

        def product(**variant: str) -> Figures:
            config = run.config(**changes, **variant)
            return measure("measure_training.training", run, config, self._seconds, **stretch)

        ours, float32, stock = product(), product(precision="float32"), product(recurrence="keras")
        theirs = self._torch("training", path)
        yield _rate_line(f"{work} ({ours['precision']})", ours, theirs, bar)
        yield _rate_line("↳ with `--precision=float32`", float32, theirs, None)
        yield Line(
            "↳ against `--recurrence=keras`",
            f"{number(ours['rate'])} q/s",
            f"stock Keras layers {number(stock['rate'])} q/s",
            ours["rate"] / stock["rate"],
        )
        flops, peaks = measure("measure_torch.training_flops", path)["flops"], self._peaks()
        others = {"ours in float32": float32, "stock Keras": stock}
        others |= {f"PyTorch {name}": {**theirs[name], "precision": name} for name in theirs}
        details: dict[str, Callable[[Figures], str]] = {
            "first step": lambda found: f"{number(found['first_step'])} s",
            "peak memory": lambda found: f"{number(found['megabytes'])} MB",
            f"share of the matrix-product peak, at {number(flops / 1e9)} GFLOP a question": (
                lambda found: f"{found['rate'] * flops / peaks[found['precision']]:.0%}"
            ),
        }
        for name, show in details.items():
            baselines = "; ".join(f"{label} {show(found)}" for label, found in others.items())
            yield Line(f"↳ {name}", show(ours), baselines)

    def _training_workload(self, run: Run, batches: float, **changes: Any) -> tuple[str, Figures]:
        path = self._path("-".join([run.reader, "training", *changes]))
        config, count = run.config(**changes), self._count(batches)
        return path, self._once("measure_training.prepare", run, config, count, path)

    def _dev_workload(self, run: Run) -> str:
        path = self._path(f"{run.reader}-dev")
        counts = self._count(_DEV_BATCHES[run.reader]), self._count(_SINGLE_QUESTIONS)
        self._once("measure_prediction.prepare", run, *counts, path)
        return path

    def _export(self, run: Run, options: dict[str, str]) -> str:
        path = self._path("-".join([run.reader, "export", *options]))
        self._once("measure_prediction.write_export", run, options, path)
        return path

    def _torch_predicting(self, run: Run) -> dict[str, Figures]:
        self.notes["predicting"] = (
            "PyTorch predicts with its bare model, from ready tensors: length-sorted batches of 64 "
            "spread evenly over the dev file, or the same single questions. Ours reads and answers "
            "the whole file, TriAN with the built-in annotator except in commands on the run, "
            "which load spaCy."
        )
        return self._torch("predicting", self._dev_workload(run))

    def _torch(self, function: str, path: str) -> dict[str, Figures]:
        self.notes["torch"] = "q/s is questions a second. Ratios are to PyTorch's faster precision."
        return {
            precision: self._once(f"measure_torch.{function}", path, precision, self._seconds)
            for precision in PRECISIONS
        }

    def _peaks(self) -> dict[str, float]:
        each = [
            self._once(f"{module}.matrix_peak", self._seconds / 4)
            for module in ("measure_training", "measure_torch")
        ]
        peaks = {precision: max(found[precision] for found in each) for precision in PRECISIONS}
        listed = " and ".join(f"{number(peaks[name] / 1e9)} GFLOP/s in {name}" for name in peaks)
        self.notes["peak"] = (
            f"The matrix-product peak, the better of the two libraries', is {listed}; a share is "
            "of the contender's own precision. It counts the plain model's FLOPs (three times the "
            "forward products), so work that the product avoids counts as done."
        )
        return peaks

    def _once(self, function: str, *arguments: Any) -> Figures:
        key = repr((function, arguments))
        if key not in self._measured:
            self._measured[key] = measure(function, *arguments)
        return self._measured[key]

    def _count(self, per_second: float) -> int:
        return math.ceil(per_second * self._seconds)

    def _path(self, name: str) -> str:
        return str(self._scratch / name)


_FOR_EACH_READER = (
    Benchmark.parity,
    Benchmark.predict,
    Benchmark.export,
    Benchmark.start,
    Benchmark.cold_predict,
    Benchmark.scaling,
    Benchmark.evaluate,
)

ROWS: dict[str, Callable[..., Lines]] = {
    "knreader_train": Benchmark.train,
    "knreader_train_500": Benchmark.train_500,
    "trian_train": Benchmark.train,
    **{f"{reader}_{row.__name__}": row for row in _FOR_EACH_READER for reader in PACKAGES},
    "knreader_retrieval": Benchmark.retrieval,
    "conceptnet": Benchmark.conceptnet,
    "glove": Benchmark.glove,
    "make_cloze": Benchmark.make_cloze,
}
"""A row whose name starts with a reader's takes that reader's run."""


def _command(run: Run, name: str, flags: dict[str, Any]) -> list[str]:
    return [f"{run.package.name}.{name}", *(f"--{flag}={value}" for flag, value in flags.items())]


def _rate_line(work: str, ours: Figures, theirs: dict[str, Figures], bar: float | None) -> Line:
    ratio = ours["rate"] / max(found["rate"] for found in theirs.values())
    return _against_torch(
        work, ours, theirs, lambda found: f"{number(found['rate'])} q/s", ratio, bar
    )


def _latency_line(work: str, ours: Figures, theirs: dict[str, Figures], bar: float | None) -> Line:
    def show(found: Figures) -> str:
        return f"{number(found['median_ms'])} ({number(found['p99_ms'])}) ms"

    ratio = min(found["median_ms"] for found in theirs.values()) / ours["median_ms"]
    return _against_torch(f"{work}, median (99th percentile)", ours, theirs, show, ratio, bar)


def _against_torch(
    work: str,
    ours: Figures,
    theirs: dict[str, Figures],
    show: Callable[[Figures], str],
    ratio: float,
    bar: float | None,
) -> Line:
    baselines = "; ".join(f"{precision} {show(found)}" for precision, found in theirs.items())
    verdict = at_least(ratio, bar, "x") if bar else None
    return Line(work, show(ours), f"PyTorch {baselines}", ratio, verdict)


def _seconds_line(work: str, seconds: float, bar: float | None) -> Line:
    return Line(work, f"{number(seconds)} s", bar=at_most(seconds, bar, " s") if bar else None)


def _reading_line(work: str, found: Figures, amount: float, bar: float, unit: str) -> Line:
    rate = amount / found["seconds"]
    memory = f"peak {number(found['megabytes'])} MB, {number(found['added'])} MB of it in reading"
    ours = f"{number(rate)}{unit}; {found['kept']:,} kept; {memory}"
    return Line(work, ours, bar=at_least(rate, bar, unit))
