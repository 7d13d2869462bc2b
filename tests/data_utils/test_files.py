import gzip
import io
import sys
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from command_line.errors import UserError
from data_utils.files import MAX_LINE_CHARACTERS, digest, read_lines


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    elif path.name.endswith((".tgz", ".tar.gz")):
        with tarfile.open(path, "w:gz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        (content,) = members.values()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return str(path)


def lines_of(path):
    return list(read_lines(str(path)))


@pytest.mark.parametrize("name", ["a.txt", "a.gz", "a.zip", "a.tgz", "a.tar.gz"])
def test_every_packing_gives_the_same_lines(tmp_path, name):
    path = pack(tmp_path / name, {"a": "\ufeffcafé\r\nb\x85c\rd\n\n\ufeffe".encode()})
    assert lines_of(path) == ["café", "b\x85c", "d", "", "e"]


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_a_path_goes_through_an_archive(tmp_path, name):
    members = {"./d/a.txt": b"one", "d/b.gz": gzip.compress(b"two"), "../out.txt": b"three"}
    path = pack(tmp_path / name, members)
    assert lines_of(f"{path}/d/a.txt") == ["one"]
    assert lines_of(f"{path}/d/b.gz") == ["two"]
    with pytest.raises(UserError, match=r"name one of them: .*d/a\.txt, .*d/b\.gz"):
        lines_of(path)
    with pytest.raises(UserError, match=r"no files there.*holds d/a\.txt"):
        lines_of(f"{path}/d/c.txt")
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_files_that_a_mac_adds_do_not_count(tmp_path):
    members = {"a.txt": b"one", "__MACOSX/._a.txt": b"\0", ".DS_Store": b"\0"}
    assert lines_of(pack(tmp_path / "a.zip", members)) == ["one"]


def test_standard_input_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\r\nb\n")))
    assert lines_of("-") == ["a", "b"]
    assert not sys.stdin.closed


@pytest.mark.parametrize("bad", ["café caf".encode() + b"\xe9", "ab".encode("utf-16-le")])
def test_damaged_text_is_refused_at_their_line(tmp_path, bad):
    path = pack(tmp_path / "a.txt", {"a": b"good\n" * 30_000 + bad + b"\nmore\n"})
    with pytest.raises(UserError, match=r"a\.txt:30001: .*UTF-8"):
        lines_of(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_of_spreadsheets_are_read(tmp_path, encoding):
    lines = ["plain"] * 30_000 + ["Zoë’s café – €5"]
    assert lines_of(pack(tmp_path / "a.gz", {"a": "\r\n".join(lines).encode(encoding)})) == lines


def test_cut_utf16_is_refused(tmp_path):
    with pytest.raises(UserError, match="cannot decode"):
        lines_of(pack(tmp_path / "a.txt", {"a": "café".encode("utf-16")[:-1]}))


def test_a_line_at_the_limit_is_read(tmp_path):
    path = pack(tmp_path / "a.txt", {"a": b"a\n" + b"x" * MAX_LINE_CHARACTERS + b"\nb"})
    assert [*map(len, lines_of(path))] == [1, MAX_LINE_CHARACTERS, 1]


def test_a_longer_line_is_refused_before_its_end(monkeypatch):
    stream = io.BytesIO(b"a\n" + b"x" * 3 * MAX_LINE_CHARACTERS)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    with pytest.raises(UserError, match=r"<stdin>:2: .*5,000,000"):
        lines_of("-")
    assert stream.tell() < 2 * MAX_LINE_CHARACTERS


@pytest.mark.parametrize("name", ["absent.txt", "absent.zip/a.txt", "nul\0", "x" * 300])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(UserError, match=name[:3]):
        lines_of(tmp_path / name)


@pytest.mark.parametrize("name", ["a.gz", "a.zip", "a.tgz"])
def test_a_truncated_archive_is_refused(tmp_path, name):
    path = tmp_path / name
    pack(path, {"a": b"line\n" * 1000})
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(UserError, match="truncated or corrupt"):
        lines_of(path)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(["a.gz", "a.zip", "a.tgz"]), st.integers(0, 200), st.integers(1, 255))
def test_a_damaged_archive_is_never_misread(tmp_path_factory, name, position, change):
    path = tmp_path_factory.getbasetemp() / name
    pack(path, {"a.txt": b"one\ntwo\n"})
    content = bytearray(path.read_bytes())
    content[position % len(content)] ^= change
    path.write_bytes(content)
    try:
        assert lines_of(path) == ["one", "two"]
    except UserError as error:
        assert name in str(error)


def test_digest_follows_content_not_place(tmp_path):
    for folder, content in {"a": "one", "b": "one", "c": "two"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "f").write_text(content)
    for suffix in ("", "/f"):
        a, b, c = (digest(f"{tmp_path}/{folder}{suffix}") for folder in "abc")
        assert a == b != c


def test_digest_covers_the_member_name_and_an_answer_key(tmp_path):
    archive = pack(tmp_path / "a.zip", {"a": b"one", "b": b"two"})
    assert digest(f"{archive}/a") != digest(f"{archive}/b")
    stories = pack(tmp_path / "mc.tsv", {"a": b"story"})
    unlabelled = digest(stories)
    (tmp_path / "mc.ans").write_text("A")
    assert digest(stories) != unlabelled


def test_standard_input_has_no_digest():
    with pytest.raises(UserError, match="save it to a file"):
        digest("-")
