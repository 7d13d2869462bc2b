"""Answers a file with both readers at paper size, and fails past a cap on memory or CPU time."""

import resource
import sys

import knreader_tf
import trian_tf
from benchmarks.timing import peak_megabytes
from reader_core.runtime import start_tensorflow

resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (200, 200))
start_tensorflow(threads=1)

from reader_core.inference.run_predictor import RunPredictor  # noqa: E402
from reader_core.runs.opening import Trained  # noqa: E402
from tests.tiny import tiny  # noqa: E402

for package in (knreader_tf, trian_tf):
    paper = package.Config()
    reader, *run = tiny(package, embedding_dim=paper.embedding_dim, hidden_dim=paper.hidden_dim)
    model = RunPredictor(reader, [Trained(*run)])
    questions = list(package.read_questions(sys.argv[1]))
    if package is knreader_tf:
        del questions[2]  # Its choices have several words.
    predictions = [*model.predict(questions), *model.predict(questions[:1])]
    assert len(predictions[0].probabilities) == len(predictions[-1].probabilities) == 20
    assert all(abs(sum(prediction.probabilities) - 1) < 1e-4 for prediction in predictions)
    print(package.__name__)
peak = peak_megabytes()
assert peak < 3000, f"{peak:,} MB"
