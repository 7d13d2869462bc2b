"""The built-in sample: synthetic questions, made by code, that need a fact to answer.

Every thing has a made-up name and one use, which only a fact tells. Dev and test use things that
training never sees, so a reader has to learn to consult its facts; it cannot learn them by heart.
"""

import itertools
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from command_line.command import run_command
from command_line.errors import UserError
from command_line.settings import setting
from data_utils.cache import atomic_path, cache_dir
from data_utils.facts import write_facts
from data_utils.records import BLANK, Fact

PREFIX = "sample:"

_VERSION = 1
_QUESTIONS = {"train": 4000, "dev": 400, "test": 400}
_THINGS = {"train": 1600, "dev": 100, "test": 100}
_USES = ("cut", "dig", "write", "sweep", "cook", "paint", "sew", "fish")
_PEOPLE = ("girl", "boy", "king", "queen", "farmer", "sailor")
_PLACES = ("shed", "attic", "market", "cellar", "garden")
_SCENES = (
    "There was a {} on the shelf.",
    "A {} lay by the door.",
    "Someone had left a {} in a box.",
    "Under a cloth was an old {}.",
)
_THINGS_IN_STORY = 4
_VECTOR_WIDTH = 32


def resolve_sample(path: str) -> str:
    """The file behind `sample:NAME`, written on first use. Any other path is returned as is."""
    if not path.startswith(PREFIX):
        return path
    folder = cache_dir() / f"sample-{_VERSION}"
    name = path.removeprefix(PREFIX)
    if name not in _file_names():
        raise UserError(f"there is no {path}; the sample has: {', '.join(_file_names())}")
    if not (folder / name).exists():
        write_sample(folder)
    return str(folder / name)


def write_sample(folder: Path) -> None:
    draws = random.Random(0)
    syllables = ["".join(pair) for pair in itertools.product("bdgklmnprtvz", "aeiou")]
    names = ["".join(parts) + "k" for parts in itertools.product(syllables, repeat=2)]
    draws.shuffle(names)
    uses = {name: _USES[number % len(_USES)] for number, name in enumerate(names)}
    unused = iter(names)
    things = {split: list(itertools.islice(unused, count)) for split, count in _THINGS.items()}
    with atomic_path(folder / "facts.tsv") as path:
        write_facts(
            (Fact("UsedFor", name, uses[name]) for name in itertools.chain(*things.values())), path
        )
    with atomic_path(folder / "vectors.txt") as path, path.open("w") as file:
        # Random vectors: they tell words apart, and say nothing of their uses.
        for word in itertools.chain(_USES, *things.values()):
            print(word, *(f"{draws.gauss(0, 1):.2f}" for _ in range(_VECTOR_WIDTH)), file=file)
    for (task, ask), (split, count) in itertools.product(_TASKS.items(), _QUESTIONS.items()):
        with atomic_path(folder / f"{task}_{split}.jsonl") as path, path.open("w") as file:
            for number in range(1, count + 1):
                by_use = {uses[name]: name for name in draws.sample(things[split], 30)}
                shown = dict(list(by_use.items())[:_THINGS_IN_STORY])
                question = {"id": f"synthetic-{split}-{number}", **ask(draws, shown)}
                print(json.dumps(question), file=file)


def _story(draws: random.Random, person: str, names: list[str]) -> str:
    scenes = [draws.choice(_SCENES).format(name) for name in draws.sample(names, len(names))]
    return " ".join([f"The {person} went to the {draws.choice(_PLACES)}.", *scenes])


def _cloze(draws: random.Random, things: dict[str, str]) -> dict[str, Any]:
    person, use = draws.choice(_PEOPLE), draws.choice(list(things))
    choices = sorted(things.values())
    return {
        "passage": _story(draws, person, choices),
        "question": f"To {use}, the {person} took the {BLANK}.",
        "choices": choices,
        "answer": choices.index(things[use]),
    }


def _choice(draws: random.Random, things: dict[str, str]) -> dict[str, Any]:
    person, use = draws.choice(_PEOPLE), draws.choice(list(things))
    others = [other for other in _USES if other not in things]
    choices = [use, *draws.sample(others, draws.randint(1, 2))]
    draws.shuffle(choices)
    return {
        "passage": _story(draws, person, list(things.values())),
        "question": f"What could the {person} do there?",
        "choices": [f"to {choice}" for choice in choices],
        "answer": choices.index(use),
    }


_TASKS: dict[str, Callable[[random.Random, dict[str, str]], dict[str, Any]]] = {
    "cloze": _cloze,
    "choice": _choice,
}


def _file_names() -> list[str]:
    questions = [f"{task}_{split}.jsonl" for task in _TASKS for split in _QUESTIONS]
    return ["facts.tsv", "vectors.txt", *questions]


@dataclass(frozen=True)
class Settings:
    output: str = setting("data/sample", "The folder to write the files to.")


def main(settings: Settings) -> None:
    """Writes the synthetic sample out, as an example of the file formats."""
    write_sample(Path(settings.output))
    print(settings.output)


if __name__ == "__main__":
    run_command(main, Settings)
