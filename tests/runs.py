"""Very small training runs."""

import json
from pathlib import Path

import pytest

import knreader_tf
import trian_tf
from command_line.flagfiles import format_flagfile
from data_utils.facts import write_facts
from reader_core.runs.arrays import load_arrays
from tests.files import write_questions
from tests.tiny import random_facts, random_questions


def both_readers(first):
    """Runs a test of the core on one reader, and under `-m thorough` on the other."""
    other = trian_tf if first is knreader_tf else knreader_tf
    packages = [first, pytest.param(other, marks=pytest.mark.thorough)]
    return pytest.mark.parametrize("package", packages, ids=lambda package: package.__name__)


def small_config(package, folder, **changes):
    """Every source of randomness is on. Of 49 questions, one is left for an epoch's last batch."""
    folder.mkdir(exist_ok=True)
    write_facts(random_facts(0), folder / "facts.tsv")
    settings = {
        "train_file": write_questions(folder / "train.jsonl", random_questions(0, 49)),
        "dev_file": write_questions(folder / "dev.jsonl", random_questions(1, 65)),
        "facts": folder / "facts.tsv",
        "run_dir": folder / "run",
        "embedding_dim": 6,
        "hidden_dim": 4,
        "batch_size": 16,
        "learning_rate": 0.02,
        "max_steps": 12,
        "eval_every": 4,
        "dropout": 0.2,
        "length_jitter": 0.2,
        "average_decay": 0.5,
        "precision": "float32",
        "threads": 1,
    }
    if package is trian_tf:
        settings |= {"annotator": "builtin", "spacy_pipeline": ""}
    else:
        assert package is knreader_tf
        settings |= {"min_word_count": 30}
    return package.Config(**settings | changes)


def flagfile_of(config):
    path = Path(f"{config.run_dir}.cfg")
    path.write_text(format_flagfile(config))
    return f"--flagfile={path}"


def metrics_of(config):
    """Without the times, which differ from run to run."""
    lines = Path(config.run_dir, "metrics.jsonl").read_text().splitlines()
    return [{**json.loads(line), "train_seconds": None} for line in lines]


def state_of(config):
    """Latest weights, optimizer slots and best weights."""
    state = load_arrays(Path(config.run_dir, "training_state.npz"))
    del state["progress"]
    best = load_arrays(Path(config.run_dir, "best_weights.npz"))
    return state | {f"best.{name}": values for name, values in best.items()}


def saved_step(config):
    path = Path(config.run_dir, "training_state.npz")
    return json.loads(load_arrays(path)["progress"][0])["step"] if path.exists() else 0
