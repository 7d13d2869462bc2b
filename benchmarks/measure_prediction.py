"""Measurements of the product's answers, retrieval and growth."""

import dataclasses
import itertools
import time
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from benchmarks import timing
from benchmarks.runs import Run
from benchmarks.timing import Figures
from benchmarks.workload import Workload
from data_utils.facts import read_facts, write_facts
from data_utils.records import Question
from data_utils.sample import resolve_sample
from knreader_tf.config import CBT_CANDIDATES
from knreader_tf.featurizer import parse
from knreader_tf.retrieval import Retriever
from reader_core.api import functions as api
from reader_core.inference.predictor import Predictor
from reader_core.inference.run_predictor import RunPredictor
from reader_core.layers.ops import run_model
from reader_core.runs.arrays import load_arrays
from reader_core.runs.folder import RunFolder
from reader_core.runs.weights import named_weights, values_of
from reader_core.text import tokenizer
from reader_core.text.facts import fact_arrays
from reader_core.text.featurizer import NO_FACT, Features
from reader_core.text.texts import TEXTS_SPEC, Texts, texts_of
from reader_core.training.batching import chunks_by_length
from reader_core.training.examples import Examples, encode_examples
from reader_core.training.preparation import swapped_facts
from reader_core.training.steps import Batches

_WARM_UP_QUESTIONS = 128


def prepare(run: Run, batch_count: int, single_count: int, workload_file: str) -> None:
    """Saves the weights, and dev batches from short to long with the product's scores."""
    predictor = run.load()
    assert isinstance(predictor, RunPredictor)
    config, _, featurizer, model = predictor.runs[0]
    questions = run.dev_questions()
    examples = Examples(featurizer, encode_examples(featurizer, questions, training=False), "")
    dataset = Batches(predictor.reader, featurizer, examples).for_evaluation()

    @tf.function(input_signature=[dataset.element_spec], autograph=False)
    def scored(batch: Features) -> Features:
        return {**batch, "scores": run_model(model, batch, training=False)["scores"]}

    @tf.function(input_signature=[TEXTS_SPEC], autograph=False)
    def inputs(texts: Texts) -> Features:
        encoded = featurizer.encode(texts, tf.constant([NO_FACT]), featurizer.annotates)
        return featurizer.model_inputs(encoded.features)

    batches = [values_of(scored(batch)) for batch in timing.spread(list(dataset), batch_count)]
    singles = [
        values_of(inputs(featurizer.texts([question])))
        for question in timing.spread(questions, single_count)
    ]
    Workload(config, values_of(named_weights(model)), batches, singles).save(workload_file)


def predicting(run: Run, single_count: int, seconds: float) -> Figures:
    return _answering(run, run.load(), single_count, seconds)


def write_export(run: Run, options: dict[str, str], export_dir: str) -> None:
    api.export(run.package, run.package.options_type(run.folder, **options), export_dir)  # type: ignore[arg-type]


def export_predicting(run: Run, export_dir: str, single_count: int, seconds: float) -> Figures:
    return _answering(run, api.load_model(run.package, export_dir), single_count, seconds)


def export_loading(run: Run, export_dir: str) -> Figures:
    """With TensorFlow already imported, as in a running server."""
    question = run.dev_questions()[:1]
    started = time.perf_counter()
    predictor = api.load_model(run.package, export_dir)
    loaded = time.perf_counter() - started
    return {"seconds": loaded, "first_answer": timing.timed(predictor.predict, question)}


def retrieval(run: Run, seconds: float) -> Figures:
    """From the dev questions' text to their facts' numbers."""
    config, folder = run.config(), RunFolder(run.package, run.folder)
    options = run.package.options_type(facts=config.facts, knowledge_source="all")
    assets = load_arrays(folder.vocabulary_file)
    knowledge = swapped_facts(run.package.reader(), config, assets, {}, options)
    retriever = Retriever(knowledge, config.num_facts // CBT_CANDIDATES)

    @tf.function(input_signature=[TEXTS_SPEC], autograph=False)
    def retrieve(texts: Texts) -> tf.Tensor:
        parsed = parse(texts)
        words = tokenizer.lower(parsed.spellings)
        return retriever(words, parsed.story, parsed.question, parsed.choices)

    questions = run.dev_questions()
    chunks = list(chunks_by_length(questions, "Retrieving"))
    retrieve(texts_of(chunks[0]))
    rate = timing.throughput(
        lambda chunk: retrieve(texts_of(chunk)).numpy(), chunks, len(questions), seconds / 2
    )
    return {"rate": rate, "facts": len(knowledge["triples"])}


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


def write_fact_files(run: Run, folder: str) -> Figures:
    """`10.tsv` with all of the run's fact file, and `1.tsv` with a tenth of it."""
    facts = list(read_facts(resolve_sample(run.config().facts)))
    for times in (1, 10):
        write_facts(facts[:: 10 // times], Path(folder, f"{times}.tsv"))
    return {"facts": len(facts[::10])}


def more_facts(run: Run, folder: str) -> Figures:
    """Reads and indexes the files of `write_fact_files`."""
    reader = run.package.reader()
    assets = load_arrays(RunFolder(run.package, run.folder).vocabulary_file)

    def index(times: int) -> None:
        reader.index_facts(fact_arrays(read_facts(str(Path(folder, f"{times}.tsv")))), assets)

    return _growth(index)


def _growth(work: Callable[[int], object]) -> Figures:
    """Seconds, the best of three, and peak memory of `work(1)`, then of `work(10)`."""
    seconds, megabytes = [], []
    for times in (1, 10):
        seconds.append(min(timing.timed(work, times) for _ in range(3)))
        megabytes.append(timing.peak_megabytes())
    return {"seconds": seconds, "megabytes": megabytes}


def _answering(run: Run, predictor: Predictor, single_count: int, seconds: float) -> Figures:
    questions = run.dev_questions()
    predictor.predict(timing.spread(questions, _WARM_UP_QUESTIONS))
    rate = timing.throughput(
        lambda path: predictor.predict(api.read_questions(path)),
        [run.config().dev_file],
        len(questions),
        seconds,
    )
    singles = [[question] for question in timing.spread(questions, single_count)]
    return {"rate": rate, **timing.latency(predictor.predict, singles, seconds / 2)}
