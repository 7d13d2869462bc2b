"""MCScript's XML: instances, each a text with questions, each with answers."""

import itertools
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from command_line.errors import UserError
from data_utils.containers.rows import BadRow
from data_utils.files import NOT_TEXT, NumberedLines, is_text, whole_text
from data_utils.formats.question_fields import Draft, draft_from_record
from data_utils.records import Question

_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": None}
_EXTERNAL_DOCTYPE = re.compile(r"<!DOCTYPE[^<>\[]*>")


def read_mcscript(lines: NumberedLines, name: str) -> Iterator[Question]:
    root, origins = _parse(lines, name)
    unread = dict.fromkeys(root.iter("question"))
    for instance_position, instance in enumerate(root.iter("instance")):
        texts = instance.findall("text")
        passage = " ".join("".join(texts[0].itertext()).split()) if texts else ""
        for position, question in enumerate(instance.iter("question")):
            if question not in unread:
                raise UserError(f"{origins[question]}: one <instance> is inside another")
            del unread[question]
            answers = list(question.iter("answer"))
            fields = {
                "id": f"{instance.get('id', instance_position)},{question.get('id', position)}",
                "passage": passage,
                "question": _text(question),
                "choices": [_text(answer) for answer in answers],
                "type": question.get("type"),
            }
            draft = draft_from_record(fields, origins[question])
            try:
                if len(texts) != 1:
                    raise BadRow("an <instance> needs exactly one <text>")
                answer = _correct_index(answers)
            except BadRow as error:
                yield draft.finish(error=str(error))
            else:
                yield draft.finish(None if draft.error else answer)
    if len(unread) == len(list(root.iter("question"))) > 0:
        raise UserError(
            f"{origins[next(iter(unread))]}: a <question> must be in an <instance>; "
            "the only XML that is read is MCScript's"
        )
    for question in unread:
        yield Draft(origins[question]).finish(error="a <question> must be in an <instance>")


def _text(element: Element) -> str:
    return element.get("text") or element.text or ""


def _correct_index(answers: list[Element]) -> int | None:
    marks = []
    for answer in answers:
        written = answer.get("correct", "")
        if written.lower() not in _TRUTH:
            raise BadRow(f'correct="{written}" must be "True" or "False"')
        marks.append(_TRUTH[written.lower()])
    if all(mark is None for mark in marks):
        return None
    if marks.count(True) != 1:
        raise BadRow(f'one answer must be correct="True", not {marks.count(True)}')
    return marks.index(True)


def _parse(lines: NumberedLines, name: str) -> tuple[Element, dict[Element, str]]:
    """The document, with names in lower case and without prefixes, and each element's origin."""
    first_number, first_line = next(lines)
    document = whole_text(itertools.chain([(first_number, first_line.lstrip())], lines), name)
    if not is_text(document):
        number = first_number + [*map(is_text, document.split("\n"))].index(False)
        raise UserError(f"{name}:{number}: found {NOT_TEXT}")
    # While a DOCTYPE names a file, expat drops unknown entities from attributes without a word.
    document = _EXTERNAL_DOCTYPE.sub(lambda match: "\n" * match[0].count("\n"), document, count=1)
    parser = expat.ParserCreate()
    builder = TreeBuilder()
    origins: dict[Element, str] = {}

    def here() -> str:
        return f"{name}:{first_number + parser.CurrentLineNumber - 1}"

    def start(tag: str, attributes: dict[str, str]) -> None:
        tidied = {_plain_name(key): value.strip() for key, value in attributes.items()}
        origins[builder.start(_plain_name(tag), tidied)] = here()

    def refuse_entity(entity: str, *_: object) -> None:
        raise UserError(f"{here()}: custom XML entities are not read; write out &{entity};")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(_plain_name(tag))
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        cause = f"{expat.ErrorString(error.code)} at column {error.offset + 1}"
        raise UserError(f"{here()}: not valid XML ({cause})") from None
    return builder.close(), origins


def _plain_name(name: str) -> str:
    return name.rpartition(":")[2].lower()
