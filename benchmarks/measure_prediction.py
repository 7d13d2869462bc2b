"""Measurements of the product's answers, and of their growth."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import tensorflow as tf

from benchmarks import timing
from benchmarks.runs import Run
from benchmarks.timing import Figures
from benchmarks.workload import Workload
from data_utils.facts import read_facts, write_facts
from data_utils.records import Question
from data_utils.sample import resolve_sample
from reader_core.api import functions
from reader_core.inference.run_predictor import RunPredictor
from reader_core.layers.base import run_model
from reader_core.runs.folder import RunFolder
from reader_core.runs.knowledge import index_facts
from reader_core.runs.opening import open_tables
from reader_core.runs.weights import stored_weights, values_of
from reader_core.text.facts import NO_FACT
from reader_core.text.featurizer import Features
from reader_core.text.texts import Texts, texts_spec
from reader_core.training.batching import Batches
from reader_core.training.examples import Examples, encode_examples


def prepare(
    run: Run, batch_count: int, single_count: int, workload_file: str, export_dir: str
) -> None:
    """Saves an export, the weights, and dev batches from short to long with their scores."""
    predictor = run.load()
    assert isinstance(predictor, RunPredictor)
    (opened,) = predictor.runs
    featurizer, model = opened.featurizer, opened.model
    questions = run.dev_questions()
    examples = Examples(featurizer, encode_examples(featurizer, questions)[0])
    dataset = Batches(predictor.reader, featurizer, examples).for_evaluation()

    @tf.function(input_signature=[dataset.element_spec], autograph=False)
    def scored(batch: Features) -> Features:
        return {**batch, "scores": run_model(model, batch)["scores"]}

    @tf.function(input_signature=[texts_spec()], autograph=False)
    def inputs(texts: Texts) -> Features:
        encoded = featurizer.encode(texts, tf.constant([NO_FACT]), featurizer.annotates)
        return featurizer.model_inputs(encoded.features)

    batches = [values_of(scored(batch)) for batch in timing.spread(list(dataset), batch_count)]
    singles = [
        values_of(inputs(featurizer.texts([question])))
        for question in timing.spread(questions, single_count)
    ]
    weights = values_of(stored_weights(run.interface, model))
    Workload(run.config(), weights, batches, singles).save(workload_file)
    functions.export(run.interface, run.options(), export_dir)


def predicting(
    run: Run, model: str, precision: str, single_count: int, seconds: float
) -> Iterator[Figures]:
    """`model` is the run's folder or an export. The first figures are of the warm-up."""
    options = run.options(precision=precision) if precision else run.interface.options_type(model)
    predict, questions = functions.load(run.interface, options).predict, run.dev_questions()
    singles = [[question] for question in timing.spread(questions, single_count)]

    def answer_file(path: str) -> None:
        predict(functions.read_questions(path))

    for duration in itertools.chain([0.0], itertools.repeat(seconds)):
        rate = timing.throughput(answer_file, [run.config().dev_file], len(questions), duration)
        yield {"rate": rate, "median_ms": timing.median_ms(predict, singles, duration / 2)}


def more_questions(run: Run, count: int) -> Figures:
    predict = run.load().predict
    questions = list(itertools.islice(itertools.cycle(run.dev_questions()), 10 * count))
    return _growth(lambda times: predict(questions[: times * count]))


def longer_passages(run: Run, count: int) -> Figures:
    predict = run.load().predict
    dev = run.dev_questions()
    others = itertools.cycle(dict.fromkeys(question.passage for question in dev))
    questions: dict[int, list[Question]] = {1: timing.spread(dev, count), 10: []}
    for question in questions[1]:
        # Other passages are added, since repeats of one would bring no new words.
        length, passage = 10 * len(question.passage), question.passage
        while len(passage) < length:
            passage += " " + next(others)
        questions[10].append(dataclasses.replace(question, passage=passage[:length]))
    return _growth(lambda times: predict(questions[times]))


def write_fact_files(run: Run, folder: str) -> int:
    """`10.tsv` with all of the run's fact file, and `1.tsv` with a tenth of it."""
    facts = list(read_facts(resolve_sample(run.config().facts)))
    for times in (1, 10):
        write_facts(facts[:: 10 // times], Path(folder, f"{times}.tsv"))
    return len(facts[::10])


def more_facts(run: Run, folder: str) -> Figures:
    """Reads and indexes the files of `write_fact_files`."""
    opened = RunFolder(run.interface, run.folder)
    vocabulary, _ = open_tables(opened, run.config(), run.options(facts="none"))

    def index(times: int) -> None:
        facts = read_facts(str(Path(folder, f"{times}.tsv")))
        index_facts(run.interface, vocabulary, [facts], None)

    return _growth(index)


def _growth(work: Callable[[int], object]) -> Figures:
    """Seconds, the best of three, and peak memory of `work(1)`, then of `work(10)`."""
    seconds, megabytes = [], []
    for times in (1, 10):
        seconds.append(min(timing.timed(work, times) for _ in range(3)))
        megabytes.append(timing.peak_megabytes())
    return {"seconds": seconds, "megabytes": megabytes}
