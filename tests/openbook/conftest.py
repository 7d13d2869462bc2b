import json

import pytest

import openbook_tf
from tests.openbook.tiny_backbone import write_backbone

_COLOURS = ("red", "blue")


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def config(backbone, tmp_path_factory):
    """The questions have every layout."""
    folder = tmp_path_factory.mktemp("openbook")
    (folder / "facts.txt").write_text("The key is in the pot.\nA fish is blue.\n")
    rows = [
        {
            "passage": "filler " * (0, 3, 110)[number % 3],
            "question": f"The bird {number} is ____.",
            "choices": [*_COLOURS, "a fish"][: 2 + number % 2],
            "answer": number % 2,
            "facts": [f"The bird {number} is {_COLOURS[number % 2]}."],
        }
        for number in range(13)
    ]
    (folder / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return openbook_tf.Config(
        train_file=folder / "train.jsonl",
        dev_file=folder / "train.jsonl",
        facts=folder / "facts.txt",
        run_dir=folder / "run",
        init_from="",
        backbone=backbone,
        adapter_rank=2,
        adapter_layers=1,
        shared_layers=1,
        passage_tokens=128,
        fact_tokens=96,
        num_facts=2,
        batch_size=4,
        learning_rate=0.05,
        max_steps=6,
        eval_every=3,
        precision="float32",
    )


@pytest.fixture(scope="session")
def run(config):
    openbook_tf.train(config)
    return config.run_dir


@pytest.fixture(scope="session")
def model(run):
    return openbook_tf.load(run, precision="float32")
