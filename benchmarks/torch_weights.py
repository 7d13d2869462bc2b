"""Builds a PyTorch baseline that holds the values of the product's `stored_weights`."""

import collections

import numpy as np
import torch

from benchmarks.torch_models import FIRST_WORD, KnowledgeableReader, TorchReader, TriAN
from knreader_tf.config import Config as KnReaderConfig
from reader_core.config import TrainingConfig
from reader_core.text.tables import Arrays
from trian_tf.config import Config as TriANConfig

Layers = dict[str, list[np.ndarray]]
"""Each layer's weights, in the layer's own order."""

_LABEL_TABLES = ("pos_embedding", "ner_embedding", "relation_embedding")


def torch_reader(config: TrainingConfig, weights: Arrays) -> TorchReader:
    layers: Layers = collections.defaultdict(list)
    for name in sorted(weights, key=lambda name: int(name.split(".")[1])):
        layers[name.split(".")[0]].append(weights[name])
    model: TorchReader
    if isinstance(config, KnReaderConfig):
        state = _knreader_state(layers)
        model = KnowledgeableReader(config, len(state["words.weight"]))
    else:
        assert isinstance(config, TriANConfig)
        tables = _trian_tables(layers)
        model = TriAN(config, {name: len(table) for name, table in tables.items()})
        state = {f"{name}.weight": table for name, table in tables.items()} | _trian_state(layers)
    model.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})
    return model


def _knreader_state(layers: Layers) -> Arrays:
    def reset_gate_first(gates: np.ndarray) -> np.ndarray:
        update, reset, candidate = np.split(gates, 3, -1)
        return np.concatenate([reset, update, candidate], -1)

    return {
        **dict(zip(("words.weight", "marks"), layers["word_embedding"], strict=False)),
        **_rnn_state("bigru", list(map(reset_gate_first, layers["bigru"]))),
        "w": layers["interactions"][0],
    }


def _trian_tables(layers: Layers) -> Arrays:
    """A word's vector is the sum of its rows in two tables, one of which is zero."""
    tuned, frozen = layers["word_embedding"]
    return {
        "tuned_words": np.pad(tuned, [[1, 0], [0, 0]]),
        "frozen_words": np.pad(frozen, [[FIRST_WORD + len(tuned), 0], [0, 0]]),
        **{name: table for name in _LABEL_TABLES for table in layers[name]},
    }


def _trian_state(layers: Layers) -> Arrays:
    w3, w4 = layers["output"]
    state = {"w3.weight": w3.T, "w4.weight": w4.T}
    for pair in ("passage_question", "question_answer", "passage_answer"):
        kernel, bias = layers[f"{pair}_attention"]
        state[f"{pair}_attention.linear.weight"] = kernel.T
        state[f"{pair}_attention.linear.bias"] = bias
    for text in ("passage", "question", "answer"):
        state |= _rnn_state(text, layers[text])
        state[f"{text}_summary.weight"] = layers[f"{text}_summary"][0].T
    return state


def _rnn_state(name: str, weights: list[np.ndarray]) -> Arrays:
    state: Arrays = {}
    for suffix, (kernel, recurrent, bias) in {"l0": weights[:3], "l0_reverse": weights[3:]}.items():
        # Keras's GRU has PyTorch's two biases; its LSTM has one.
        input_bias, hidden_bias = bias if bias.ndim == 2 else (bias, np.zeros_like(bias))
        state |= {
            f"{name}.weight_ih_{suffix}": kernel.T,
            f"{name}.weight_hh_{suffix}": recurrent.T,
            f"{name}.bias_ih_{suffix}": input_bias,
            f"{name}.bias_hh_{suffix}": hidden_bias,
        }
    return state
