"""Both readers in plain PyTorch, as baselines.

Long sequences go through the bidirectional layers padded and unpacked, which is PyTorch's fast
form on a CPU. The backward direction then reads the padding, so scores differ a little. That form
is the one timed; `exact=True` packs every sequence, and is the one that must match the product.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from command_line.errors import UserError
from knreader_tf.config import Config as KnReaderConfig
from trian_tf.config import Config as TriANConfig

Batch = dict[str, Tensor]

_MASKED = -1e30
_MARK_COUNT = 3
FIRST_WORD = 2


def _packed(vectors: Tensor, ids: Tensor) -> PackedSequence:
    lengths = ids.count_nonzero(1).clamp(min=1)
    return pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)


def _encode(rnn: nn.RNNBase, vectors: Tensor, ids: Tensor, packed: bool) -> Tensor:
    if not packed:
        return rnn(vectors)[0]
    outputs = rnn(_packed(vectors, ids))[0]
    return pad_packed_sequence(outputs, batch_first=True, total_length=ids.shape[1])[0]


def _softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(mask == 0, _MASKED).softmax(-1)


def _unrounded(
    arrays: Mapping[str, np.ndarray], groups: Mapping[str, tuple[str, ...]], axis: int
) -> dict[str, np.ndarray]:
    """Cuts off the padding that the product adds for its own kernels' sake.

    Each key names an array that is 0 at padding, and its value the arrays as wide as that.
    """
    cut = dict(arrays)
    for name, others in groups.items():
        used = range(np.count_nonzero(arrays[name], axis).max())
        cut |= {other: arrays[other].take(used, axis) for other in (name, *others)}
    return cut


def _tensors(arrays: Mapping[str, np.ndarray]) -> Batch:
    return {
        name: torch.tensor(array, dtype=torch.long if array.dtype.kind == "i" else None)
        for name, array in arrays.items()
    }


class KnowledgeableReader(nn.Module):
    """Gives a score for each candidate, `[questions, choices]`."""

    def __init__(self, config: KnReaderConfig, word_count: int) -> None:
        super().__init__()
        self.config = config
        self.words = nn.Embedding(word_count, config.embedding_dim)
        if config.token_features:
            self.marks = nn.Parameter(torch.zeros(_MARK_COUNT, config.embedding_dim))
        self.bigru = nn.GRU(
            config.embedding_dim, config.hidden_dim, batch_first=True, bidirectional=True
        )
        self.w = nn.Parameter(torch.ones(len(config.interactions())))

    @staticmethod
    def batch_of(arrays: Mapping[str, np.ndarray]) -> Batch:
        return _tensors(_unrounded(arrays, {"mention_choices": ("mention_positions",)}, axis=1))

    def forward(self, batch: Batch, exact: bool = False) -> Tensor:
        config = self.config
        c = self._read(batch, "story", batch["mention_positions"], packed=exact)
        r = self._read(batch, "question", batch["blank_position"], packed=True)
        pairs = {"d_q": (c, r)}
        if config.interactions() != ["d_q"]:
            x = torch.cat([c, r], 1)
            enriched = config.gamma * x + (1 - config.gamma) * self._recall(x, batch)
            c_plus, r_plus = enriched.split([c.shape[1], 1], 1)
            pairs |= {
                "dplus_q": (c_plus, r),
                "d_qplus": (c, r_plus),
                "dplus_qplus": (c_plus, r_plus),
            }
        dots = [pairs[name][0] @ pairs[name][1].mT for name in config.interactions()]
        alpha = (torch.cat(dots, -1) * self.w).sum(-1)[:, None]

        choices = torch.arange(batch["choice_mask"].shape[1]) + 1
        is_of = batch["mention_choices"][:, None] == choices[:, None]
        if config.softmax == "candidates":
            scores = (alpha * is_of).sum(-1)
        else:
            scores = torch.where(is_of, alpha, _MASKED).logsumexp(-1)
        return scores.masked_fill(batch["choice_mask"] == 0, _MASKED)

    def loss(self, batch: Batch, exact: bool = False) -> Tensor:
        return functional.cross_entropy(
            self(batch, exact), (batch["correct"] * batch["choice_mask"]).argmax(1)
        )

    def choice_scores(self, batch: Batch, exact: bool) -> Tensor:
        """The scores of the possible choices, question after question."""
        return self(batch, exact)[batch["choice_mask"] > 0]

    def _embed(self, ids: Tensor) -> Tensor:
        return functional.dropout(self.words(ids), self.config.dropout, self.training)

    def _read(self, batch: Batch, text: str, positions: Tensor, packed: bool) -> Tensor:
        ids = batch[f"{text}_ids"]
        vectors = self._embed(ids)
        if self.config.token_features:
            bits = batch[f"{text}_marks"][..., None] >> torch.arange(_MARK_COUNT) & 1
            vectors = vectors + bits.float() @ self.marks
        outputs = _encode(self.bigru, vectors, ids, packed)
        wanted = outputs[torch.arange(len(ids))[:, None], positions]
        return functional.dropout(wanted, self.config.output_dropout, self.training)

    def _recall(self, x: Tensor, batch: Batch) -> Tensor:
        """Σ_p softmax_p(x · key_p) value_p. Only the filled slots of the memory are encoded."""
        filled = batch["fact_mask"] > 0
        if not filled.any():
            return torch.zeros_like(x)

        def final_state(part: str, state: Tensor | None) -> Tensor:
            # Packing the ids spares embedding the padding.
            ids = batch[part][filled]
            packed = _packed(ids, ids)
            return self.bigru(packed._replace(data=self._embed(packed.data)), state)[1]

        def slots(state: Tensor) -> Tensor:
            memory = state.new_zeros(*filled.shape, x.shape[-1])
            memory[filled] = state.transpose(0, 1).flatten(1)
            return memory

        f_subj = final_state("subject_ids", None)
        f_rel = self.bigru(self._embed(batch["relation_ids"][filled]), f_subj)[1]
        values = slots(final_state("object_ids", f_rel))
        keys = slots(f_subj) if self.config.memory == "subj_obj" else values
        return _softmax(x @ keys.mT, filled[:, None]) @ values


class SequenceAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, u: Tensor, v: Tensor, v_ids: Tensor) -> Tensor:
        scores = self.linear(u).relu() @ self.linear(v).relu().mT
        return _softmax(scores, v_ids[:, None]) @ v


class TriAN(nn.Module):
    """Gives a logit for each passage-question-answer triple."""

    _TEXTS: ClassVar = {
        "passage_ids": (
            "passage_tags",
            "passage_entities",
            "passage_features",
            "question_relations",
            "choice_relations",
            "choice_features",
        ),
        "question_ids": ("question_tags",),
        "choice_ids": (),
    }
    _PAPER_SETTINGS = (
        "layers",
        "loss",
        "use_relations",
        "use_pos",
        "use_ner",
        "use_features",
        "passage_question_attention",
        "passage_answer_attention",
        "question_answer_attention",
    )

    def __init__(self, config: TriANConfig, table_sizes: Mapping[str, int]) -> None:
        super().__init__()
        for name in self._PAPER_SETTINGS:
            if getattr(config, name) != getattr(TriANConfig, name):
                raise UserError(f"the PyTorch TriAN has only the paper's --{name}")
        words, width = config.embedding_dim, 2 * config.hidden_dim
        # Two tables, so that the optimizer does not sweep the frozen one.
        self.frozen_words = nn.Embedding(table_sizes["frozen_words"], words).requires_grad_(False)
        self.tuned_words = nn.Embedding(table_sizes["tuned_words"], words, padding_idx=0)
        self.pos_embedding = nn.Embedding(table_sizes["pos_embedding"], config.pos_dim)
        self.ner_embedding = nn.Embedding(table_sizes["ner_embedding"], config.ner_dim)
        self.relation_embedding = nn.Embedding(
            table_sizes["relation_embedding"], config.relation_dim
        )
        self.passage_question_attention = SequenceAttention(words)
        self.question_answer_attention = SequenceAttention(words)
        self.passage_answer_attention = SequenceAttention(words)

        def bilstm(input_dim: int) -> nn.LSTM:
            return nn.LSTM(input_dim, config.hidden_dim, batch_first=True, bidirectional=True)

        labels = config.pos_dim + config.ner_dim + 2 * config.relation_dim
        self.passage = bilstm(2 * words + labels + 5)
        self.question = bilstm(words + config.pos_dim)
        self.answer = bilstm(3 * words)
        self.question_summary = nn.Linear(width, 1, bias=False)
        self.answer_summary = nn.Linear(width, 1, bias=False)
        self.passage_summary = nn.Linear(width, width, bias=False)
        self.w3 = nn.Linear(width, width, bias=False)
        self.w4 = nn.Linear(width, width, bias=False)
        self.drop = nn.Dropout(config.dropout)
        self.drop_output = nn.Dropout(config.output_dropout)

    @staticmethod
    def batch_of(arrays: Mapping[str, np.ndarray]) -> Batch:
        """A row for each triple, from the product's row for each question."""
        arrays = _unrounded(arrays, TriAN._TEXTS, axis=2)
        present = arrays["choice_mask"] > 0
        return _tensors(
            {
                name: np.broadcast_to(array, present.shape + array.shape[2:])[present]
                for name, array in arrays.items()
                if array.ndim > 1
            }
        )

    def forward(self, batch: Batch, exact: bool = False) -> Tensor:
        drop = self.drop
        p_ids, q_ids, a_ids = batch["passage_ids"], batch["question_ids"], batch["choice_ids"]
        p, q, a = (drop(self._embed(ids)) for ids in (p_ids, q_ids, a_ids))
        p_inputs = [
            p,
            drop(self.passage_question_attention(p, q, q_ids)),
            drop(self.pos_embedding(batch["passage_tags"])),
            drop(self.ner_embedding(batch["passage_entities"])),
            drop(self.relation_embedding(batch["question_relations"])),
            batch["passage_features"],
            drop(self.relation_embedding(batch["choice_relations"])),
            batch["choice_features"],
        ]
        q_inputs = [q, drop(self.pos_embedding(batch["question_tags"]))]
        a_inputs = [
            a,
            drop(self.question_answer_attention(a, q, q_ids)),
            drop(self.passage_answer_attention(a, p, p_ids)),
        ]

        def read(rnn: nn.LSTM, inputs: list[Tensor], ids: Tensor) -> Tensor:
            return self.drop_output(_encode(rnn, torch.cat(inputs, -1), ids, exact))

        def pool(h: Tensor, scores: Tensor, ids: Tensor) -> Tensor:
            return _softmax(scores.mT, ids[:, None]) @ h

        h_p = read(self.passage, p_inputs, p_ids)
        h_q = read(self.question, q_inputs, q_ids)
        h_a = read(self.answer, a_inputs, a_ids)
        q = pool(h_q, self.question_summary(h_q), q_ids)
        a = pool(h_a, self.answer_summary(h_a), a_ids)
        p = pool(h_p, h_p @ self.passage_summary(q).mT, p_ids)
        return ((self.w3(p) + self.w4(q)) * a).sum((1, 2))

    def loss(self, batch: Batch, exact: bool = False) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            self(batch, exact), batch["correct"].float()
        )

    def choice_scores(self, batch: Batch, exact: bool) -> Tensor:
        """The scores of the possible choices, question after question."""
        return self(batch, exact)

    def _embed(self, ids: Tensor) -> Tensor:
        rows = ids - (FIRST_WORD - 1)
        is_tuned = (rows > 0) & (rows < self.tuned_words.num_embeddings)
        return self.frozen_words(ids).add_(self.tuned_words(rows * is_tuned))


TorchReader = KnowledgeableReader | TriAN


def optimizer_for(model: nn.Module, config: Any) -> torch.optim.Optimizer:
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    if config.optimizer == "adam":
        return torch.optim.Adam(learning, config.learning_rate, fused=True)
    return torch.optim.Adamax(learning, config.learning_rate, foreach=True)
