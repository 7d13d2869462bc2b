"""Answers one question that was typed into the page."""

import contextlib
import dataclasses
import re
import reprlib
from collections.abc import Sequence
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from command_line.errors import UserError
from data_utils.formats.fact_fields import RELATIONS
from data_utils.records import Fact, Question
from reader_core.web.examples import read_examples
from reader_core.web.limits import Limits, Refusal
from reader_core.web.messages import Bodies, json_object, json_reply
from reader_core.web.models import Knowledge, Models
from reader_core.web.typed import read_triple, typed_facts, typed_question
from reader_core.web.worker import Worker

_FIELDS = {"passage": "passage", "question": "question", "choice": "choices", "fact": "facts"}
_MOST_NAMED_FACTS = 3


def ask_route(models: Models, worker: Worker, bodies: Bodies, limits: Limits) -> Route:
    takes_sentences = models.reader.takes_sentences

    async def ask(request: Request) -> Response:
        async with bodies.hold(request, limits.request_bytes) as body:
            form = json_object(body)
            question, knowledge = typed_question(form), Knowledge()
            facts = typed_facts(form, takes_sentences, limits.typed_facts)
            if takes_sentences:
                question = dataclasses.replace(question, facts=tuple(f.subject for f in facts))
            else:
                knowledge = Knowledge(facts, bool(form.get("keepOwn")))
            try:
                details = await worker.run_or_refuse(models.evidence, question, knowledge)
            except UserError as error:
                raise Refusal(400, str(error), _field_of(str(error))) from None
            # Without explanations only the heaviest facts are known, so others may have been read.
            notes = _notes(facts, details["facts"]) if models.explains else []
            return json_reply({"details": details, "notes": notes})

    return Route("/api/ask", ask, methods=["POST"])


def warm_opening_example(models: Models) -> None:
    """Its triples need a model of their own, which the first visitor would wait for."""
    example = read_examples(models.reader)[0]
    if models.takes_facts and not models.reader.takes_sentences:
        question = Question(example.passage, example.question, tuple(example.choices))
        with contextlib.suppress(UserError):  # A user's own model may not know its words.
            models.evidence(
                question, Knowledge(tuple(filter(None, map(read_triple, example.facts))))
            )


def _field_of(message: str) -> str:
    """A reader's message names the part at fault before any other."""
    named = re.search("|".join(_FIELDS), message)
    return _FIELDS[named[0]] if named else ""


def _notes(typed: Sequence[Fact], evidence: Sequence[Sequence[Any]]) -> list[str]:
    """Why a typed fact may have done nothing."""
    read = {Fact(*row[:3]) for row in evidence}
    unread = [fact for fact in typed if fact not in read]
    notes = [f"Not used: “{_words(fact)}”" for fact in unread[:_MOST_NAMED_FACTS]]
    if len(unread) > _MOST_NAMED_FACTS:
        notes.append(f"{len(unread) - _MOST_NAMED_FACTS} more of your facts were not used.")
    if unread:
        notes.append("Facts work best when they link a choice to a word of the question.")
    if unknown := {fact.relation for fact in typed} - {"", *RELATIONS}:
        notes.append(f"The relation {reprlib.repr(min(unknown))} is not one of those listed.")
    return notes


def _words(fact: Fact) -> str:
    return fact.subject if fact.is_sentence else f"{fact.subject}, {fact.relation}, {fact.object}"
