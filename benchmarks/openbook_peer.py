"""Transformers' Flan-T5, as a careful user would run it.

It has the same text, batches sorted by length, one pass of the encoder for all of a question's
choices, no cache or dropout, and PEFT's LoRA on the same matrices. It predicts with no adapter,
which costs what a merged one does.
"""

import copy
import functools
import itertools
import time
from collections.abc import Iterator
from typing import Any

import peft
import torch
import transformers

from data_utils.records import Question

_DTYPES = (torch.bfloat16, torch.float32)
_BATCH_SIZES = (4, 16)


class Contender:
    def __init__(self, settings: dict[str, Any], threads: int) -> None:
        torch.set_num_threads(threads)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._settings = settings
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(settings["backbone"])

    def choose_fastest(self, questions: list[Question], float32_only: bool) -> str:
        """Settles on a precision and a batch size."""
        load: Any = transformers.T5ForConditionalGeneration.from_pretrained
        dtypes = (torch.float32,) if float32_only else _DTYPES
        models = {dtype: load(self._settings["backbone"], dtype=dtype).eval() for dtype in dtypes}
        seconds = {}
        for dtype, size in itertools.product(dtypes, _BATCH_SIZES):
            self._model, self._batch_size = models[dtype], size
            self.predict(questions[:1])
            started = time.perf_counter()
            self.predict(questions)
            seconds[dtype, size] = time.perf_counter() - started
        dtype, self._batch_size = min(seconds, key=seconds.__getitem__)
        self._model = models[dtype]
        return f"{dtype}, in batches of {self._batch_size}"

    @torch.inference_mode()
    def predict(self, questions: list[Question]) -> None:
        for batch in _batches(questions, self._batch_size):
            for scores in self._scores(self._model, batch):
                scores.softmax(0).tolist()

    predict_with_book = predict

    def predict_singly(self, questions: list[Question]) -> None:
        for question in questions:
            self.predict([question])

    def tune(self, questions: list[Question]) -> None:
        model, optimizer = self._tunable
        weights = optimizer.param_groups[0]["params"]
        for batch in _batches(questions, self._settings["batch_size"]):
            with torch.autocast("cpu", enabled=model.dtype == torch.bfloat16):
                pairs = zip(self._scores(model, batch), batch, strict=True)
                losses = [-scores.log_softmax(0)[question.answer] for scores, question in pairs]
            torch.stack(losses).mean().backward()
            torch.nn.utils.clip_grad_norm_(weights, self._settings["clip_norm"])
            optimizer.step()
            optimizer.zero_grad()

    @functools.cached_property
    def _tunable(self) -> tuple[Any, torch.optim.Optimizer]:
        depth = self._model.config.num_layers
        layers = "|".join(map(str, range(depth)[-self._settings["adapter_layers"] :]))
        adapters = peft.LoraConfig(
            r=self._settings["adapter_rank"],
            target_modules=rf"encoder\.block\.({layers})\..*\.(q|k|v|o|wi_0|wi_1|wo)",
        )
        # Adapters in the model's own type spare it a conversion of every input.
        model: Any = peft.get_peft_model(
            copy.deepcopy(self._model), adapters, autocast_adapter_dtype=False
        ).eval()
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        return model.get_base_model(), torch.optim.Adam(
            weights, self._settings["learning_rate"], fused=True
        )

    def _scores(self, model: Any, batch: list[Question]) -> tuple[torch.Tensor, ...]:
        encode = functools.partial(self._tokenizer, padding=True, return_tensors="pt")
        prompts = encode(list(map(_prompt, batch)))
        choices = encode([choice for question in batch for choice in question.choices])
        counts = [len(question.choices) for question in batch]
        owners = torch.arange(len(batch)).repeat_interleave(torch.tensor(counts))
        states = model.encoder(**prompts).last_hidden_state
        logits = model(
            encoder_outputs=(states[owners],),
            attention_mask=prompts.attention_mask[owners],
            decoder_input_ids=model.prepare_decoder_input_ids_from_labels(choices.input_ids),
            use_cache=False,
        ).logits
        chosen = logits.float().log_softmax(2).gather(2, choices.input_ids[..., None])[..., 0]
        lengths = choices.attention_mask.sum(1) ** self._settings["length_exponent"]
        return ((chosen * choices.attention_mask).sum(1) / lengths).split(counts)


def _prompt(question: Question) -> str:
    facts = "Facts: " + " ".join(f"{fact}." for fact in question.facts) if question.facts else ""
    options = " ".join(f"- {choice}" for choice in question.choices)
    return f"{question.passage} {facts} Question: {question.question} Options: {options}"


def _batches(questions: list[Question], size: int) -> Iterator[list[Question]]:
    ordered = sorted(questions, key=lambda question: len(_prompt(question)))
    return (ordered[start : start + size] for start in range(0, len(ordered), size))
