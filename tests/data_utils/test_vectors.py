import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from command_line.errors import UserError
from data_utils.vectors import read_vectors, vectors_digest

GLOVE = "the 1.0 0.0\nParis 2.0 0.0\nThe 3.0 0.0\nBird 4.0 0.0\nPARIS 5.0 0.0\nbird 6.0 0.0\n"


@pytest.fixture
def write(tmp_path):
    def write_file(text):
        (tmp_path / "v.txt").write_bytes(text.encode())
        return str(tmp_path / "v.txt")

    return write_file


def first_numbers(spec, words, **options):
    vectors = read_vectors(spec, words, dim=2, **options)
    assert vectors.matrix.dtype == np.float32
    return list(zip(vectors.words, vectors.matrix[:, 0].tolist(), strict=True))


@pytest.mark.parametrize("text", [GLOVE, "6 2\n" + GLOVE.replace("\n", " \r\n")])
def test_asked_and_general_words_are_kept(write, text):
    found = first_numbers(write(text), ["bird", "the", "absent"], general_words=2)
    assert found == [("the", 1), ("Paris", 2), ("bird", 6)]


def test_lowercase_prefers_a_lower_case_entry_then_the_most_frequent(write):
    expected = [("the", 1), ("paris", 2), ("bird", 6)]
    assert first_numbers(write(GLOVE), ["THE", "paris", "bird"], lowercase=True) == expected
    assert first_numbers(write(GLOVE), [], general_words=3, lowercase=True) == expected


def test_odd_tokens_and_repeats_of_glove_840b(write):
    tokens = [",", ". . .", "at a@b.c", "1\xa01/2", "\x85", "at", ".", "at"]
    path = write("".join(f"{token} {n}.0 0.5\n" for n, token in enumerate(tokens)))
    assert first_numbers(path, tokens) == [(token, n) for n, token in enumerate(tokens[:-1])]


def test_memory_follows_what_is_kept(write):
    path = write("".join(f"w{n}{' 0.12345' * 100}\n" for n in range(10_000)))
    tracemalloc.start()
    vectors = read_vectors(path, ["w9999"], dim=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert vectors.words == ["w9999"]
    assert peak < 2_000_000  # The file has 8 MB.


def test_wider_vectors_are_reduced_by_pca_whatever_the_words(write):
    table = np.random.default_rng(0).normal(size=(40, 5)) * [1, 9, 1, 4, 1] + 3
    path = write("".join(f"w{n} {' '.join(map(str, row))}\n" for n, row in enumerate(table)))
    reduced = read_vectors(path, [f"w{n}" for n in range(40)], dim=2).matrix
    left, singular, _ = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(reduced), np.abs(left * singular)[:, :2], atol=1e-4)
    np.testing.assert_array_equal(read_vectors(path, ["w7"], dim=2).matrix, reduced[7:8])


BAD_FILES = {
    " the file is empty": "",
    " there are no vectors": "0 2\n",
    " its vectors are 1 wide, but 2": "the 0.5\n",
    "1: expected a word and numbers": "the,0.5,0.5\n",
    "1: could not convert": "Once upon time\n",
    "1: the header promises 7": "7 2\n" + GLOVE,
    "7: expected a word and 2 numbers, but found 1": GLOVE + "cut 0.5",
    "7: expected a word and 2 numbers, but found 3": GLOVE + "long 0.5 0.5 0.5",
    "6: the vector holds NaN": GLOVE.replace("6.0", "nan"),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_input_is_refused_with_its_place(write, message):
    with pytest.raises(UserError, match=rf"v\.txt:{message}"):
        read_vectors(write(BAD_FILES[message]), ["bird"], dim=2)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, len(GLOVE)), st.integers(0, 20), st.text("\t\n .-e19a", max_size=5))
def test_an_edited_file_is_read_or_refused(tmp_path_factory, start, length, insert):
    path = tmp_path_factory.getbasetemp() / "edited.vec"
    path.write_text(GLOVE[:start] + insert + GLOVE[start + length :])
    try:
        words, matrix = read_vectors(str(path), [], dim=2, general_words=9)
        assert matrix.shape == (len(words), 2)
        assert np.isfinite(matrix).all()
    except UserError as error:
        assert "edited.vec" in str(error)


def test_numberbatch_terms_are_english_words(write):
    path = write("/c/de/hut 1.0 0\n/c/en/hut 2.0 0\n/c/fr/pain 3.0 0\n")
    assert first_numbers(path, ["hut", "pain"], general_words=5) == [("hut", 2)]


@pytest.mark.parametrize("words", ["## abacus house the zebu", "zebu abacus ## house people"])
def test_a_source_in_another_order_is_ranked_by_real_frequency(write, words):
    path = write("".join(f"{word} 1.0 0\n" for word in words.split()))
    found = read_vectors(path, ["zebu"], dim=2, general_words=2).words
    assert found == ["the" if "the" in words else "people", "house", "zebu"]


def test_coverage_is_reported_and_none_is_an_error(write, notes):
    read_vectors(write(GLOVE), ["bird", "absent"], dim=2)
    assert "vectors for 1 of 2 words (50%)" in notes[0]
    with pytest.raises(UserError, match=r"none of the data's 1 words.*'Paris'"):
        read_vectors(write(GLOVE), ["absent"], dim=2, general_words=3)


def test_a_word_that_is_not_utf8_is_skipped_and_counted(tmp_path, notes):
    (tmp_path / "v.vec").write_bytes(b"3 2\nthe 1.0 0\nna\xc3 2.0 0\n" + "né 3.0 0".encode())
    assert first_numbers(str(tmp_path / "v.vec"), [], general_words=9) == [("the", 1), ("né", 3)]
    assert "skipped 1 of 3 lines" in notes[0]


def test_the_binary_format_of_word2vec_is_named(tmp_path):
    (tmp_path / "v.bin").write_bytes(b"1 8\nthe " + np.linspace(-1, 1, 8, dtype="f").tobytes())
    with pytest.raises(UserError, match="word2vec's binary format"):
        read_vectors(str(tmp_path / "v.bin"), ["the"], dim=8)


def test_the_digest_follows_the_file(write):
    assert vectors_digest(write(GLOVE)) != vectors_digest(write(GLOVE + "more 0.5 0.5\n"))


def test_spacy_vectors_come_in_key_order_not_row_order(tmp_path):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.to_disk(tmp_path)
    spec = f"spacy:{tmp_path}"
    digest_without_vectors = vectors_digest(spec)
    with pytest.raises(UserError, match="has no table of word vectors"):
        read_vectors(spec, [], dim=2)

    pipeline.vocab.vectors = spacy.vectors.Vectors(data=np.arange(6, dtype="f").reshape(3, 2))
    for word, row in {"the": 2, "Paris": 0, "bird": 1}.items():
        pipeline.vocab.vectors.add(pipeline.vocab.strings.add(word), row=row)
    pipeline.to_disk(tmp_path)
    found = first_numbers(spec, ["paris"], general_words=1, lowercase=True)
    assert found == [("the", 4), ("paris", 0)]
    assert vectors_digest(spec) != digest_without_vectors
