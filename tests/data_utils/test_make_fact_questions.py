import itertools
import json
import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from command_line.errors import UserError
from data_utils.fact_questions import words
from data_utils.fact_questions.frames import make_frames
from data_utils.fact_questions.node_kinds import NodeKinds
from data_utils.fact_questions.sentences import find_clause
from data_utils.fact_questions.wordings import SLOT, load_table, wordings_of
from data_utils.fact_wording import fact_sentence
from data_utils.facts import read_facts, write_facts
from data_utils.make_fact_questions import FactQuestionSettings, main
from data_utils.questions import read_questions
from data_utils.records import Fact

THINGS = """hammer spoon ladder kettle pencil bucket shovel needle basket candle blanket mirror
wallet pillow helmet trumpet bottle napkin jacket ribbon barrel carpet violin lantern towel"""
ACTIONS = """dig swim sing write climb sew cook ride sleep knit bake paint wash sweep juggle skate
eat listen shave weave pray jog teach shout hunt"""
TRIPLES = [
    *(Fact("UsedFor", *pair) for pair in zip(THINGS.split(), ACTIONS.split(), strict=True)),
    Fact("capital_of", "lima", "peru"),
    Fact("capital_of", "oslo", "norway"),
    Fact("capital_of", "wellington", "new zealand"),
    Fact("boiling_point", "water", "100"),
]
SENTENCES = """A magnet attracts a nail.
Beavers build dams.
The kettle is kept in the cupboard.
Marie Curie was born in Warsaw.
A spider has 8 legs.
Owls hunt rabbits.
"""


def make(folder, facts=TRIPLES, **flags):
    source = folder / ("source.txt" if isinstance(facts, str) else "source.tsv")
    if isinstance(facts, str):
        source.write_text(facts)
    else:
        write_facts(facts, source)
    flags = {"train_questions": 300, "dev_questions": 100, **flags}
    main(FactQuestionSettings(facts=str(source), output=str(folder), **flags))
    return folder


def rows(folder, name):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_text().splitlines()]


def mentions(text, node):
    return re.search(rf"\b{node}\b", text, re.IGNORECASE) is not None


@pytest.mark.parametrize(
    ("relation", "sentence"),
    [
        ("UsedFor", "X is used for y."),
        ("NotCapableOf", "X cannot y."),
        ("NotHasA", "X does not have y."),
        ("capital_of", "X is the capital of y."),
        ("bornIn", "X was born in y."),
        ("died_in", "X died in y."),
        ("treats", "X treats y."),
        ("not_carries", "X does not carry y."),
        ("boiling point", "The boiling point of x is y."),
        ("{odd}", "The {odd} of x is y."),
    ],
)
def test_a_triple_is_put_into_words(relation, sentence):
    assert fact_sentence(Fact(relation, "x", "y")) == sentence


def test_a_sentence_is_kept_as_written():
    assert fact_sentence(Fact.of_sentence("iPods {play} music")) == "iPods {play} music"


@pytest.mark.parametrize("facts", [TRIPLES, SENTENCES, TRIPLES[:1], "Owls hunt rabbits.\n"])
def test_open_pairs_differ_only_in_the_facts_and_the_answer(tmp_path, facts):
    dev = rows(make(tmp_path, facts, train_questions=20), "dev")
    assert len(dev) == 200
    for first, second in zip(dev[::2], dev[1::2], strict=True):
        assert first["id"].removesuffix("-a") == second["id"].removesuffix("-b")
        for field in ("passage", "question", "choices"):
            assert first[field] == second[field]
        assert first["answer"] != second["answer"]
        assert first["facts"] != second["facts"]
        assert len(set(first["choices"])) == len(first["choices"])
        assert not re.search(
            r"[{}<>|]", " ".join([first["passage"], first["question"], *first["facts"]])
        )
    assert not any(question.error for question in read_questions(str(tmp_path / "dev.jsonl")))


def test_the_open_answer_is_the_choice_that_a_fact_ties_to_the_question(tmp_path):
    table = [Fact("treats", f"drug{number}", f"illness{number}") for number in range(40)]
    make(tmp_path, table, invented_share=0, negated_share=0.5)
    for row in rows(tmp_path, "train") + rows(tmp_path, "dev"):
        (given,) = re.findall(r"(?:drug|illness)\d+", row["question"].lower())
        is_denied = re.compile("does not|false|wrong").search
        about_given = [fact for fact in row["facts"] if mentions(fact, given)]
        agree, disagree = (
            [
                at
                for at, choice in enumerate(row["choices"])
                for fact in about_given
                if mentions(fact, choice)
                and (bool(is_denied(fact)) == bool(is_denied(row["question"]))) == same
            ]
            for same in (True, False)
        )
        if row["type"].endswith("negated") and not agree:
            agree = [at for at in range(len(row["choices"])) if at not in disagree]
        assert agree == [row["answer"]]
        counts = {sum(mentions(fact, choice) for fact in row["facts"]) for choice in row["choices"]}
        assert len(counts) == 1 and 0 not in counts


@pytest.mark.parametrize("style", ["cloze", "choice"])
@pytest.mark.parametrize("facts", [TRIPLES, SENTENCES])
def test_each_triple_file_settles_its_questions(tmp_path, style, facts):
    make(tmp_path, facts, style=style, train_questions=120, dev_questions=40)
    for name in ("train", "dev", "dev_opposite", "test", "test_opposite"):
        triples = read_facts(str(tmp_path / f"{name}_facts.tsv"))
        links = [fact[1:] for fact in triples if not fact.relation.startswith("Not")]
        links += [link[::-1] for link in links]
        for row in rows(tmp_path, name):
            assert "facts" not in row
            given = row["passage" if row["type"].endswith("indirect") else "question"]
            ends = {
                end for start, end in links if start in given.lower() and mentions(given, start)
            }
            linked = [any(mentions(choice, end) for end in ends) for choice in row["choices"]]
            assert linked == [at == row["answer"] for at in range(len(linked))]
            if style == "cloze":
                assert row["question"].count("____") == 1
                assert all(c.isalnum() and mentions(row["passage"], c) for c in row["choices"])
            assert row["passage"]
    for first, second in zip(rows(tmp_path, "dev"), rows(tmp_path, "dev_opposite"), strict=True):
        assert {field for field in first if first[field] != second[field]} == {"id", "answer"}


def test_order_tells_nothing_and_worlds_disagree(tmp_path):
    make(tmp_path, TRIPLES[:25], style="cloze", train_questions=60, worlds=25, invented_share=0)
    train = [row for world in range(1, 26) for row in rows(tmp_path, f"train_{world}")]
    assert {len(row["choices"]) for row in train} == {2, 3, 4, 5}
    chance = sum(1 / len(row["choices"]) for row in train) / len(train)
    guesses = Counter()
    for row in train:
        places = [re.search(rf"\b{c}\b", row["passage"].lower()).start() for c in row["choices"]]
        guesses["first choice"] += row["answer"] == 0
        guesses["first mentioned"] += places[row["answer"]] == min(places)
        guesses["last mentioned"] += places[row["answer"]] == max(places)
    assert all(abs(right / len(train) - chance) < 0.05 for right in guesses.values())
    thing = make_frames(TRIPLES[:25])["train"][0].pools["s"][0]
    uses = {
        fact.object
        for world in range(1, 26)
        for fact in read_facts(str(tmp_path / f"train_{world}_facts.tsv"))
        if fact[:2] == ("UsedFor", thing)
    }
    assert len(uses) > 3


def test_splits_share_no_node(tmp_path):
    make(tmp_path, style="choice")
    nodes = [
        {node for fact in read_facts(str(tmp_path / f"{split}_facts.tsv")) for node in fact[1:]}
        for split in words.SPLITS
    ]
    assert all(first.isdisjoint(second) for first, second in itertools.combinations(nodes, 2))


@pytest.mark.parametrize("section", [name for name in load_table("wordings") if name != "sentence"])
def test_wordings_have_their_slots_and_belong_to_one_split(section):
    seen = []
    for split in words.SPLITS:
        statements, denials, events, asks = wordings_of(
            section, split, VERB="v", DENIED="d", NOUN="n"
        )
        assert statements and events and asks["s"] and asks["o"]
        for template in statements + denials + events:
            assert sorted(slot[2] for slot in SLOT.finditer(template)) == ["o", "s"]
        for side, given in ("so", "os"):
            for question, form in asks[side]:
                assert [slot[2] for slot in SLOT.finditer(question)] == [given]
                assert [slot[2] for slot in SLOT.finditer(form)] == [side]
                seen.append(question)
        seen += statements + denials + events
    assert len(seen) == len(set(seen))


def test_offensive_and_junk_nodes_are_left_out():
    frames = make_frames([*TRIPLES, Fact("UsedFor", "gun", "kill people")])
    assert not any("gun" in frame.pools["s"] for frame in itertools.chain(*frames.values()))
    evidence = [Fact("AtLocation", "spoon", "kitchen"), Fact("UsedFor", "spoon", "stir")]
    kinds = NodeKinds(evidence, trusted=False)
    assert kinds.fit("thing", "spoon") == "spoon"
    assert kinds.fit("thing", "idea") is None
    assert kinds.fit("action", "you obtain diploma") is None


@pytest.mark.parametrize(
    ("sentence", "template"),
    [
        ("A magnet attracts a nail.", "{a_s} attracts {a_o}"),
        ("Marie Curie was born in Warsaw.", "{s} was born in {o}"),
        ("The kettle is kept in the cupboard", "the {s} is kept in the {o}"),
        ("It is raining.", None),
        ("A dog chases a dog.", None),
    ],
)
def test_two_words_of_a_sentence_become_slots(sentence, template):
    clause = find_clause(sentence)
    assert (clause and clause.template) == template


def test_the_seed_alone_decides_the_files(tmp_path):
    expected = (make(tmp_path, style="cloze", seed=3) / "train.jsonl").read_bytes()
    flags = f"--facts={tmp_path}/source.tsv --output={tmp_path}/again --style=cloze --seed=3"
    subprocess.run(
        [
            sys.executable,
            "-m",
            "data_utils.make_fact_questions",
            *flags.split(),
            "--train_questions=300",
        ],
        env={**os.environ, "PYTHONHASHSEED": "1"},
        check=True,
    )
    assert (tmp_path / "again/train.jsonl").read_bytes() == expected
    assert (make(tmp_path, style="cloze", seed=4) / "train.jsonl").read_bytes() != expected


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(UserError, match="both --facts and --output"):
        main(FactQuestionSettings())
    with pytest.raises(UserError, match="no question can be made"):
        make(tmp_path, "It is raining.\n")
    with pytest.raises(UserError, match="at most 1"):
        make(tmp_path, invented_share=2)
    with pytest.raises(UserError, match="could overwrite"):
        main(FactQuestionSettings(facts=f"{tmp_path}/train_facts.tsv", output=str(tmp_path)))
