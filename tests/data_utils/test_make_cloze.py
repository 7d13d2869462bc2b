import random
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from command_line.command import run_command
from command_line.errors import UserError
from data_utils.books import read_books
from data_utils.cache import CACHE_VARIABLE
from data_utils.cloze import ClassifiedBook, find_blanks, format_question
from data_utils.make_cloze import ClozeSettings, main
from data_utils.questions import read_questions
from data_utils.treebank import split_sentences, tokenize
from data_utils.word_classes import WORD_CLASSES, classify_words
from tests.files import needs_pipeline

quick = settings(derandomize=True, max_examples=60, deadline=None)

NAMES = ["Martha", "Oliver", "Edith", "Hugh"]
THINGS = ["basket", "letter", "horse", "coat", "table", "book", "boat", "key"]
STORY = "\n\n".join(
    f"\"I can't find the {thing}--it's well-hidden,\" said {name}. "
    f"Then {name} walked into the garden with a friend."
    for thing, name in zip(THINGS * 2, NAMES * 4, strict=True)
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))


@pytest.fixture
def book(tmp_path):
    path = tmp_path / "books" / "story.txt"
    path.parent.mkdir()
    path.write_text(STORY)
    return path


def make(books, output, **options):
    main(ClozeSettings(books=str(books), output=str(output), **options))
    return output.read_text()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I can't, won't, cannot.", "I ca n't , wo n't , can not ."),
        ("DON'T say you'd've gone", "DO N'T say you 'd 've gone"),
        ("The boys' father-in-law's hat", "The boys ' father-in-law 's hat"),
        ("'Tis six o'clock, ma'am; get 'em", "'T is six o'clock , ma'am ; get 'em"),
        ('"Run!" she cried. "Now."', "`` Run ! ''|she cried .|`` Now . ''"),
        ("'Who?' He left. 'I know.'", "` Who ? '|He left . '|I know . '"),
        ("(So.) [A map] end", "-LRB- So . -RRB-|-LSB- A map -RSB- end"),
        ("Wait—no----well… _yes_. . . so", "Wait -- no -- well ... yes ... so"),
        ("Mr. J. Gray paid 1,200.50 at 3 p.m. today", "Mr. J. Gray paid 1,200.50 at 3 p.m. today"),
        ("So did I. Then we left.", "So did I .|Then we left ."),
        ("THE MILL\n\nIt was well-\nknown.", "THE MILL It was well-known ."),
        ("cafe\u0301 door", "café door"),
    ],
)
def test_tokens_and_sentences_follow_cbt(text, expected):
    assert "|".join(map(" ".join, split_sentences(tokenize(text)))) == expected


@quick
@given(st.text("abnstI .,!?'\"-\n", max_size=60))
def test_tokenising_loses_no_letter_and_splitting_no_token(text):
    tokens = tokenize(text)
    assert all(token.split() == [token] for token in tokens)
    assert list(filter(str.isalpha, "".join(tokens))) == list(filter(str.isalpha, text))
    assert [token for sentence in split_sentences(tokens) for token in sentence] == tokens


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + STORY.replace("\n", "\r\n"),
        STORY.replace("\n", "\r"),
        textwrap.fill(STORY, 23),
        STORY.replace('"I', "“I").replace('"', "”").replace("'", "’").replace("--", "—"),
        STORY.replace(" ", "\u00a0"),
        "A licence.\n*** START OF THE PROJECT GUTENBERG EBOOK A\nSTORY ***\n"
        f"{STORY}\n*** END OF THE PROJECT GUTENBERG EBOOK A STORY ***\nMore licence.",
        f"Terms.\n*END*THE SMALL PRINT! FOR ETEXTS*END*\n{STORY}\nEnd of Project Gutenberg's Story",
        "\n".join(map(" ".join, split_sentences(tokenize(STORY)))),
    ],
    ids=["windows", "mac", "wrapped", "curly", "nbsp", "licence", "old licence", "tokenised"],
)
def test_a_book_reads_the_same_however_it_was_saved(book, saved):
    expected = read_books(str(book))
    book.write_bytes(saved.encode())
    assert read_books(str(book)) == expected


def test_title_lines_separate_tokenised_books(book):
    book.write_text("_BOOK_TITLE_ : a\n`` Go ! ''\nNo .\n_BOOK_TITLE_ : b\n-LRB- Yes .\n")
    assert read_books(str(book)) == [
        [["``", "Go", "!", "''"], ["No", "."]],
        [["-LRB-", "Yes", "."]],
    ]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_book_in_another_encoding_is_read(book, encoding):
    book.write_bytes("The café was shut.".encode(encoding))
    assert read_books(str(book)) == [[["The", "café", "was", "shut", "."]]]


def test_an_empty_book_is_refused(book):
    book.write_text("\n")
    with pytest.raises(UserError, match="empty"):
        read_books(str(book))


def test_word_classes():
    rows = [
        ("Cecily", "RB", "NE"),
        ("met", "VBD", "V"),
        ("Mr.", "NNP", ""),
        ("Johnny", "NNP", ""),
        ("Gray", "NNP", "NE"),
        ("on", "IN", "P"),
        ("Sunday", "NNP", ""),
        ("night", "NN", "NE"),
        ("with", "IN", "P"),
        ("Cecily", "RB", "NE"),
        ("'s", "POS", ""),
        ("dog", "NN", "CN"),
        ("and", "CC", ""),
        ("zither", "NN", "NE"),
    ]
    tokens, tags, classes = map(list, zip(*rows, strict=True))
    assert classify_words([tokens], [tags]) == [classes]


@quick
@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from(WORD_CLASSES))
def test_questions_follow_the_recipe(seed, words_per_class, word_class):
    generator = random.Random(seed)
    vocabulary = [f"{name}-{number}" for name in WORD_CLASSES for number in range(words_per_class)]
    sentences = [generator.choices(vocabulary, k=2) for _ in range(26)]
    classes = [[word.split("-")[0] for word in sentence] for sentence in sentences]
    stories = {end: set().union(*sentences[end - 20 : end]) for end in range(20, 26)}

    blanks = list(find_blanks(ClassifiedBook(sentences, classes), word_class))

    assert [blank[1:] for blank in blanks] == [
        (end, position)
        for end, story in stories.items()
        for position, word in enumerate(sentences[end])
        if word.startswith(word_class) and word in story and len(story) >= 10
    ]
    for blank in blanks:
        question, answer, _, joined = format_question(blank, generator).split("\n")[20].split("\t")
        candidates, story = set(joined.split("|")), stories[blank.sentence]
        assert question.replace("XXXXX", answer).split()[1:] == sentences[blank.sentence]
        assert len(candidates) == 10 and answer in candidates and candidates <= story
        for preferred in [(word_class,), ("NE", "CN")][: 2 if word_class == "NE" else 1]:
            pool = {word for word in story if word.startswith(preferred)}
            assert len(candidates & pool) == min(10, len(pool))


@needs_pipeline
@pytest.mark.parametrize(
    ("word_class", "answers"),
    [
        ("NE", set(NAMES)),
        ("CN", {*THINGS[2:], "garden", "friend"}),
        ("P", {"into", "with"}),
    ],
)
def test_the_output_reads_back_with_answers_of_the_class(book, tmp_path, word_class, answers):
    make(book.parent, tmp_path / "out.txt", word_class=word_class)
    questions = list(read_questions(str(tmp_path / "out.txt")))
    assert {question.choices[question.answer] for question in questions} == answers


@needs_pipeline
def test_the_seed_decides_the_sample(book, tmp_path):
    first, again, other = (
        make(book, tmp_path / "out.txt", word_class="V", seed=seed, max_questions=5)
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first.count("XXXXX") == 5


@needs_pipeline
def test_a_story_never_spans_two_books(book, tmp_path):
    for path in (book, book.with_name("second.txt")):
        path.write_text(STORY[: len(STORY) // 2])
    with pytest.raises(UserError, match="needs 21 sentences"):
        make(book.parent, tmp_path / "out.txt")
    assert not (tmp_path / "out.txt").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--books=books", "--output are needed"),
        ("--books=nowhere --output=out.txt", "no such file"),
        ("--books=empty --output=out.txt", "no .txt files"),
        ("--books=books --output=empty", "is a folder"),
        ("--books=books --output=out.txt.gz", "plain text"),
        ("--books=books --output=books/out.txt", "inside --books"),
        ("--books=books/story.txt --output=books/story.txt", "overwrite"),
        ("--books=books --output=out.txt --spacy_pipeline=absent", "spacy download absent"),
    ],
)
def test_mistakes_get_one_message(book, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / "cover.png").touch()
    with pytest.raises(SystemExit, match=message):
        run_command(main, ClozeSettings, words=words.split())
    assert book.read_text() == STORY
