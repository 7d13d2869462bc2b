import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from command_line.errors import UserError
from data_utils.facts import is_conceptnet_dump, read_facts, write_facts
from data_utils.records import Fact
from tests.files import write_parquet, write_workbook

FACTS = [Fact("AtLocation", "dog", "dog house"), Fact("IsA", "café", "cook's place")]
CSV = "AtLocation,dog,dog house\nIsA,café,cook's place\n"
HEADER = "relation,subject,object\n"


def edge(relation, start, end, dataset="/d/conceptnet/4/en", weight=1.0):
    details = json.dumps({"dataset": dataset, "surfaceText": '"weight": 9', "weight": weight})
    return f"/a/[/r/{relation}/,{start}/,{end}/]\t/r/{relation}\t{start}\t{end}\t{details}\n"


DUMP = "".join(
    [
        edge("UsedFor", "/c/en/ice_axe/n/wn/artifact", "/c/en/climb/v", weight=2.0),
        edge("UsedFor", "/c/en/ice_axe", "/c/en/climb"),
        edge("IsA", "/c/en/dog", "/c/en/pet", "/d/verbosity", weight=0.5),
        edge("PartOf", "/c/en/wing/n", "/c/en/bird/n", "/d/wordnet/3.1"),
        edge("dbpedia/genre", "/c/en/bach", "/c/en/baroque", "/d/dbpedia/en"),
        edge("Synonym", "/c/en/test/n", "/c/en/test/v"),
        edge("Synonym", "/c/fr/chien", "/c/en/dog"),
        edge("Synonym", "/c/en/dog", "/c/enm/dogge"),
        edge("ExternalURL", "/c/en/dog", "http://example.org/c/en/hound"),
    ]
)
AXE, DOG = Fact("UsedFor", "ice axe", "climb"), Fact("IsA", "dog", "pet")
WING, BACH = Fact("PartOf", "wing", "bird"), Fact("genre", "bach", "baroque")


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, *options, **keywords):
        (tmp_path / "f.csv").write_bytes(text.encode())
        return list(read_facts(str(tmp_path / "f.csv"), *options, **keywords))

    return write_and_read


@pytest.mark.parametrize(
    ("source", "min_weight", "facts"),
    [
        ("all", 0, [AXE, DOG, WING, BACH]),
        ("all", 1, [AXE, WING, BACH]),
        ("all", 2, [AXE]),
        ("CN5All", 0, [AXE, DOG, WING]),
        ("CN5WN3", 0, [WING]),
        ("CN5Sel", 0, [AXE, WING]),
    ],
)
def test_sources_are_cut_from_the_dump(read, source, min_weight, facts):
    assert read(DUMP, source, min_weight) == facts


def test_sources_of_a_triple_file(read):
    assert read(CSV, "CN5All", 2.0) == FACTS
    assert read(CSV, "CN5Sel") == FACTS[:1]
    with pytest.raises(UserError, match="CN5WN3 can be cut only from"):
        read(CSV, "CN5WN3")
    with pytest.raises(UserError, match="unknown knowledge source"):
        read(CSV, "CN4")


def test_a_weight_column_is_used(read):
    text = "relation;subject;object;weight\nIsA;dog;pet;1,5\nPartOf;wing;bird;0.5\n"
    assert read(text, "all", 1.0) == [DOG]
    with pytest.raises(UserError, match=r"f\.csv:3: the weight 'high'"):
        read(text.replace("0.5", "high"), "all", 1.0)


@pytest.mark.parametrize(
    "text",
    [
        CSV + CSV,
        CSV.replace(",", "\t"),
        "\ufeffsep=;\r\n" + CSV.replace(",", ";").replace("\n", "\r\n"),
        "My facts,,\n,,\n" + HEADER.upper() + CSV.replace("\n", "\n,,\n\n"),
        "My facts\n" + CSV,
        "# from a, b, c\n" + CSV + "# that is, all, for, now\n",
        HEADER + CSV + HEADER + CSV,
        CSV.replace(",", " , "),
        CSV.replace("\n", ",1.0\n"),
        CSV.replace("AtLocation", "atlocation").replace("IsA", "is a"),
        CSV.replace("AtLocation,dog", "/r/AtLocation,/c/en/dog/n"),
        CSV.replace("dog house", "Dog_House").replace("é", "e\u0301").replace("'", "’"),
        CSV.replace("dog house", ' "dog\nhouse" '),
        ",Object,source,Subject,Relation\n1,dog house,x,dog,AtLocation\n2,cook's place,,café,IsA",
        "dog\tAtLocation\tdog house\ncafé\tis a\tcook's place\n",
        "source,target,relation\ndog,dog house,AtLocation\ncafé,cook's place,IsA\n",
        "Facts\n" + HEADER + "Part one\n" + CSV + "Total,,2\n",
        "|rel|head|tail|\n|---|---|---|\n|AtLocation|dog|dog house|\n|IsA|café|cook's place|",
        "node1\trelation\tnode2\tnode1;label\tnode2;label\tsentence\n"
        "Q1\t/r/AtLocation\tQ2\tdog\tdog house|kennel\t\nQ3\t/r/IsA\tQ4\tcafé\tcook's place\tx\n",
        CSV + "IsA,/c/fr/chien,/c/en/dog\n",
        json.dumps([fact._asdict() for fact in FACTS], indent=1),
        json.dumps({"facts": [list(fact) for fact in FACTS]}),
        json.dumps([["head", "tail", "relation"], *([s, o, r] for r, s, o in FACTS)]),
        "\n".join(json.dumps({"Head": s, "rel": r, "tail": o, "n": [1]}) for r, s, o in FACTS),
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == FACTS


def test_other_relations_and_other_delimiters_inside_cells_are_kept(read):
    assert read("LivesIn\ta, b, c\td; e\n") == [Fact("LivesIn", "a, b, c", "d; e")]


def test_a_skipped_title_is_reported(read, notes):
    read("My facts\n" + CSV)
    assert notes[0].endswith("f.csv:1: skipped as a title")


BAD_FILES = {
    " the file is empty": "",
    "1: cannot tell which columns": "dog,house,AtLocation\ncat,pet,is a\n",
    "1: .* this model takes triples": "IsA dog pet\n",
    "1: cannot tell .* 'rain'": "rain\twets\tgrass\nsun\tdries\tmud\n",
    "1: cannot tell .* 'kind'": "kind,left,right\n" + CSV,
    "1: cannot tell .* 'term'": "relation,term,target,source\nIsA,dog,pet,a book\n",
    "1: cannot tell .* '7'": "7,IsA,dog,pet\n",
    "2: 'Q5' is an id": "node1,relation,node2\nQ5,IsA,Q6\n",
    "1: found .* a fact needs": '{"left": "dog", "right": "pet"}',
    "3: found #REF!": CSV + "IsA,#REF!,pet\n",
    "3: a fact is over the limit": CSV + "IsA,dog," + "x" * 20_001,
    "1: the object is missing": "IsA,dog\n" + CSV,
    "3: the subject is missing": CSV + "IsA,_,pet\n",
    "3: found 4 cells, not 3": CSV + "IsA,washington, dc,city\n",
    "2: a cell opens with": HEADER + 'IsA,dog,"pet\n' + CSV,
    "1: .* among 'relation', 'subject', 'thing'": "relation,subject,thing\n" + CSV,
    "1: two columns are named 'object'": "relation,subject,object,object\n" + CSV,
    "3: this header orders": CSV + "subject,relation,object\ndog,IsA,pet\n",
    "9: expected ConceptNet's five": DUMP[:-10],
    '1: the last column needs a "dataset"': DUMP.replace("dataset", "set"),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_input_is_refused_with_its_place(read, message):
    with pytest.raises(UserError, match=rf"f\.csv:{message}"):
        read(BAD_FILES[message])


SENTENCES = [
    "Birds, such as owls, hunt mice.",
    'Dr. Lee said "rain, then sun".',
    "Heat causes thirst",
]
QUOTED = ['"' + sentence.replace('"', '""') + '"' for sentence in SENTENCES]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(SENTENCES),
        "\n".join(QUOTED),
        "Fact\n" + "\n".join(QUOTED),
        "# Notes\n\n" + " ".join(SENTENCES),
        "\n".join(f"{n}. {sentence}" for n, sentence in enumerate(SENTENCES, 1)),
        "id, sentence, topic\n" + "\n".join(f"1, {quoted}, nature" for quoted in QUOTED),
        "\n".join(f"f{n}\t{sentence}" for n, sentence in enumerate(SENTENCES)),
        'Birds, such as owls, hunt mice. Dr. Lee\nsaid "rain, then sun".\n\nHeat causes thirst',
        json.dumps(SENTENCES),
        "\n".join(map(json.dumps, SENTENCES)),
        "\n".join(json.dumps({"id": 1, "text": sentence}) for sentence in SENTENCES),
    ],
)
def test_sentences_are_read_only_for_a_model_that_takes_them(read, text):
    assert read(text, sentences=True) == [*map(Fact.of_sentence, SENTENCES)]
    with pytest.raises(UserError, match=r"f\.csv:\d: .*this model takes triples"):
        read(text)


@pytest.mark.parametrize(
    "lines",
    [
        ["Smoking, causes, cancer.", "Desires, like habits, grow."],
        ["a magnet attracts iron and some other metals", "a plant needs light and water to grow"],
    ],
)
def test_lines_stay_whole_and_apart(read, lines):
    assert [fact.subject for fact in read("\n".join(lines), sentences=True)] == lines


def test_an_unclear_table_is_not_taken_for_sentences(read):
    with pytest.raises(UserError, match="cannot tell which columns"):
        read("rain,wets,grass\nsun,dries,mud\n", sentences=True)


def test_workbooks_and_parquet(tmp_path):
    sheets = {"Read me": [["Written for the class"]], "Facts": [Fact._fields, *FACTS]}
    workbook = write_workbook(tmp_path / "f.xlsx", sheets)
    assert list(read_facts(workbook, sentences=True)) == FACTS
    column = write_workbook(tmp_path / "s.xlsx", {"Notes": [[text] for text in SENTENCES]})
    assert [fact.subject for fact in read_facts(column, sentences=True)] == SENTENCES
    parquet = write_parquet(tmp_path / "f.parquet", [fact._asdict() for fact in FACTS])
    assert list(read_facts(parquet)) == FACTS


@pytest.mark.parametrize(
    ("text", "is_dump"), [("\ufeff\n" + DUMP, True), (CSV, False), ("", False)]
)
def test_the_dump_is_told_from_other_files(tmp_path, text, is_dump):
    (tmp_path / "f.csv").write_bytes(text.encode())
    assert is_conceptnet_dump(str(tmp_path / "f.csv")) == is_dump


NODES = st.lists(st.text("aé\"',;#|", min_size=1, max_size=3), min_size=1, max_size=2).map(" ".join)
ANY_FACT = st.builds(Fact, st.sampled_from(["IsA", "genre", "my rel"]), NODES, NODES)
ANY_FACT |= (NODES | st.sampled_from(["fact", "# a", "A b. C d.", "---"])).map(Fact.of_sentence)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(ANY_FACT, unique=True, max_size=4), st.sampled_from(["f.tsv", "f.tsv.gz"]))
def test_written_facts_are_read_back(tmp_path_factory, facts, name):
    path = tmp_path_factory.getbasetemp() / name
    write_facts(facts, path)
    assert list(read_facts(str(path), sentences=True)) == facts


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from([CSV, HEADER + CSV, DUMP]), st.data())
def test_an_edited_file_is_read_or_refused(tmp_path_factory, text, data):
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 20))
    insert = data.draw(st.text('\t\n ",;_/#a', max_size=4))
    path = tmp_path_factory.getbasetemp() / "edited.csv"
    path.write_bytes((text[:start] + insert + text[end:]).encode())
    try:
        assert all(map(all, read_facts(str(path))))
    except UserError as error:
        assert "edited.csv" in str(error)
