"""Questions that apply a rule to a case, as a workplace or a classroom has them.

They come from the model-written tables in `rule_tables.jsonl`. Which rule gives which outcome is
drawn afresh for each question, so only reading can settle it.
"""

import importlib.resources
import json
import random
from typing import Any, NamedTuple

from data_utils.records import Question

Table = dict[str, Any]

_NAMES = (
    "Abel Bina Carlos Dee Ezra Fatima Gil Hana Idris June Kai Lotte Musa Nell Otto Pia Ren Suki"
)
_YES_NO = ("Yes", "No")


class _Draw(NamedTuple):
    rules: list[str]
    case: dict[str, object]
    """What fills the table's `case`."""
    choices: tuple[str, ...]
    answer: int


def rule_questions(count: int, generator: random.Random) -> list[Question]:
    lines = (importlib.resources.files(__package__) / "rule_tables.jsonl").read_text("utf-8")
    tables = [json.loads(line) for line in lines.splitlines()]
    return [_question(tables[number % len(tables)], tables, generator) for number in range(count)]


def _question(table: Table, tables: list[Table], generator: random.Random) -> Question:
    rules, fillers, choices, answer = _draw(table, generator)
    if generator.random() < 0.25:
        other = generator.choice([other for other in tables if other is not table])
        rules += _draw(other, generator).rules[: generator.randint(1, 3)]
    generator.shuffle(rules)
    name = generator.choice(_NAMES.split())
    case, asked = (table[part].format(name=name, **fillers) for part in ("case", "question"))
    layouts = [
        (case, asked, rules),
        ("", f"{case} {asked}", rules),
        (" ".join(rules), f"{case} {asked}", []),
        (" ".join([*rules, case]), asked, []),
    ]
    passage, question, facts = generator.choices(layouts, (5, 2, 2, 1))[0]
    return Question(passage, question, choices, answer, kind=table["kind"], facts=tuple(facts))


def _draw(table: Table, generator: random.Random) -> _Draw:
    return {"lookup": _lookup, "permission": _permission, "limit": _limit}[table["kind"]](
        table, generator
    )


def _lookup(table: Table, generator: random.Random) -> _Draw:
    """Each key has an outcome, and the case names one key."""
    count = generator.choice((2, 3, 3, 3, 4, 4))
    keys, values = (
        list(map(_wordings, generator.sample(table[part], count))) for part in ("keys", "values")
    )
    rules = [
        _sentence(generator.choice(table["rules"]), key=key, value=value)
        for (key, _), (value, _) in zip(keys, values, strict=True)
    ]
    choices = [choice for _, choice in values]
    if generator.random() < 0.7:
        choices = list(map(_sentence, choices))
    answer = generator.randrange(count)
    return _Draw(rules, {"key": keys[answer][1]}, tuple(choices), answer)


def _permission(table: Table, generator: random.Random) -> _Draw:
    """A rule holds for some keys, and its opposite for others."""
    keys = list(map(_wordings, generator.sample(table["keys"], generator.randint(2, 3))))
    sides = [0, 1, generator.randrange(2)][: len(keys)]
    rules = [
        _sentence(generator.choice(table["opposites" if side else "rules"]), key=key)
        for (key, _), side in zip(keys, sides, strict=True)
    ]
    asked = generator.randrange(len(keys))
    return _Draw(rules, {"key": keys[asked][1]}, _YES_NO, sides[asked])


def _limit(table: Table, generator: random.Random) -> _Draw:
    """A number is on one side of a limit."""
    limit, side = generator.randint(*table["range"]), generator.choice((-1, 1))
    value = limit + side * generator.randint(1, min(limit // 2, 20))
    is_yes = (side > 0) == (table["yes_when"] == "above")
    rule = _sentence(generator.choice(table["rules"]), key=limit)
    return _Draw([rule], {"value": value}, _YES_NO, int(not is_yes))


def _wordings(entry: str | list[str]) -> list[str]:
    """As a rule has it, and as a case or a choice has it."""
    return [entry, entry] if isinstance(entry, str) else entry


def _sentence(template: str, **fillers: object) -> str:
    text = template.format(**fillers)
    return text[0].upper() + text[1:]
