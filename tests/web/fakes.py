"""A model with no TensorFlow, and a real server around it on loopback."""

import contextlib
import re
import threading
import time
from pathlib import Path

import requests

from data_utils.records import Fact, Question
from reader_core.explaining.explanation import Explanation, FactEvidence, WeightedText
from reader_core.inference.predictor import Predictor
from reader_core.reader import Reader
from reader_core.web.access import Access
from reader_core.web.app import build_app
from reader_core.web.limits import Limits
from reader_core.web.server import address_of, http_server, listen


class TripleReader(Reader):
    name = "fake"
    examples_file = Path(__file__).with_name("examples.json")

    def featurizer_type(self):
        raise NotImplementedError

    def build_model(self, config, vocabulary):
        raise NotImplementedError


class SentenceReader(TripleReader):
    takes_sentences = True


def words(text):
    return re.findall(r"\w+", text.lower())


class AnsweringModel(Predictor):
    """Picks the choice that the passage and the facts name most. As an export, only answers."""

    def __init__(self, reader, facts=()):
        super().__init__(reader)
        self.facts = list(facts)
        self.batches = []
        self.gate = threading.Event()
        self.gate.set()
        self.delay = 0

    def run(self, questions):
        self.batches.append(len(questions))
        assert self.gate.wait(20)
        time.sleep(self.delay * len(questions))
        if any(question.question == "crash" for question in questions):
            raise RuntimeError("/a/secret/path")
        rows = list(map(self._row, questions))
        return {name: [row[name] for row in rows] for name in rows[0]}

    def _row(self, question):
        facts = self.facts_for(question)
        answer, probabilities = self.weigh(question, facts)
        has_passage = question.passage or self.reader.takes_sentences
        return {
            "answer_index": answer,
            "probabilities": probabilities,
            "error": "" if has_passage else "the passage is empty, and this reader needs one",
            "facts": ["\t".join(filter(None, fact)) for fact in facts],
            "fact_weights": [1 / len(facts) for _ in facts],
        }

    def facts_for(self, question):
        named = set(words(" ".join(question.choices)))
        facts = [*map(Fact.of_sentence, question.facts), *self.facts]
        return [fact for fact in facts if named & set(words(" ".join(fact)))]

    def weigh(self, question, facts):
        read = words(question.passage) + 2 * words(" ".join(map(" ".join, facts)))
        scores = [3 ** min(sum(map(read.count, words(c))), 9) for c in question.choices]
        return scores.index(max(scores)), [score / sum(scores) for score in scores]


class FullModel(AnsweringModel):
    """Like a run folder, it also explains and takes other facts."""

    def __init__(self, reader, facts=()):
        super().__init__(reader, facts)
        self.derived = []

    def with_facts(self, facts, keep_own=False):
        self.derived.append(FullModel(self.reader, [*facts, *self.facts * keep_own]))
        return self.derived[-1]

    def explain(self, questions, keep_errors=False):
        pairs = self.stream(questions, keep_errors)
        return [p if p.error else self._explanation(q, p) for q, p in pairs]

    def _explanation(self, question: Question, prediction):
        facts, index = self.facts_for(question), prediction.answer_index
        evidence = []
        for fact in facts:
            other, without = self.weigh(question, [kept for kept in facts if kept != fact])
            effect = prediction.confidence - without[index]
            evidence.append(FactEvidence(*fact, 1 / len(facts), effect, other != index))
        tokens = question.passage.split()
        passage = WeightedText("", tokens, [0.0] * len(tokens), frozenset())
        answers = (index, prediction.probabilities, *self.weigh(question, []))
        return Explanation(prediction.id, question, *answers, passage, evidence, [])


class Client(requests.Session):
    def __init__(self, address, model):
        super().__init__()
        self.address, self.model = address, model
        self.trust_env = False

    def request(self, method, url, **options):
        return super().request(method, self.address + url, timeout=20, **options)


@contextlib.contextmanager
def serving(model, access=None, **limits):
    app = build_app(model, access or Access(), Limits(**limits))
    server = http_server(app, Limits(**limits))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with Client(address_of(listener), model) as client:
                yield client
        finally:
            if isinstance(model, AnsweringModel):
                model.gate.set()
            server.should_exit = True
            thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
