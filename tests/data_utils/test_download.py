import gzip
import hashlib
import http.server
import random
import threading

import pytest
import requests

from command_line.command import run_command
from command_line.errors import UserError
from data_utils import download
from data_utils.download import Remote, Settings, fetch
from data_utils.transfer import Address

BODY = gzip.compress(b"some data\n" * 100)
LARGE = gzip.compress(random.Random(0).randbytes(500_000))
PIECE = 1 << 16
# A path's status, stated length and body.
REPLIES = {
    "/whole": (200, len(BODY), BODY),
    "/cut_without_length": (200, None, BODY[:20]),
    "/empty": (200, None, b""),
    "/login": (200, None, b"<html>Log in</html>"),
    "/gone": (404, 0, b""),
}


def remote(url, file, sha256=None):
    return Remote(file, [Address(url, sha256)])


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if self.path == "/flaky":  # Sends one piece for each request.
            status, length = 206 if start else 200, len(LARGE) - start
            body = LARGE[start : start + PIECE]
        elif self.path == "/no_ranges":
            status, length, body = 200, len(LARGE), LARGE if start else LARGE[:PIECE]
        else:
            status, length, body = REPLIES[self.path]
        self.send_response(status)
        if length is not None:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """A loopback server, which also takes the place of every real address."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requested = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        data_sets = {
            "cbt": [remote(f"{server.url}/whole", "a.gz")],
            "lost": [remote(f"{server.url}/gone", "b.gz")],
            "race": download.DATA_SETS["race"],
        }
        monkeypatch.setattr(download, "DATA_SETS", data_sets)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_command_downloads_once_and_prints_the_path(server, tmp_path, capsys):
    for _ in range(2):
        run_command(download.main, Settings, "NAME...", ["cbt", f"--data_dir={tmp_path}/new"])
        assert capsys.readouterr().out == f"{tmp_path}/new/a.gz\n"
    assert (tmp_path / "new/a.gz").read_bytes() == BODY
    assert server.requested == ["/whole"]


@pytest.mark.parametrize(
    ("path", "file", "message"),
    [
        ("/cut_without_length", "a.tgz", "not a whole archive"),
        ("/empty", "a.gz", "not a whole archive"),
        ("/login", "a.zip", "not a whole archive"),
        ("/gone", "a.gz", "404"),
    ],
)
def test_a_failed_download_leaves_no_file(server, tmp_path, path, file, message):
    with pytest.raises(UserError, match=message):
        fetch(remote(server.url + path, file), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_known_checksum_is_enforced(server, tmp_path):
    sha256 = hashlib.sha256(BODY).hexdigest()
    with pytest.raises(UserError, match="expected checksum"):
        fetch(remote(f"{server.url}/login", "d/a.xml", sha256), tmp_path)
    assert fetch(remote(f"{server.url}/whole", "d/a.xml", sha256), tmp_path).read_bytes() == BODY


def test_a_broken_transfer_goes_on_in_the_same_run_and_the_next(server, tmp_path):
    flaky = remote(f"{server.url}/flaky", "a.gz", hashlib.sha256(LARGE).hexdigest())
    with pytest.raises(UserError, match=f"broke off.* from byte {5 * PIECE:,}"):
        fetch(flaky, tmp_path)
    assert not (tmp_path / "a.gz").exists()
    assert fetch(flaky, tmp_path).read_bytes() == LARGE
    assert len(server.requested) == 8
    assert [file.name for file in tmp_path.iterdir()] == ["a.gz"]


def test_a_server_without_ranges_starts_afresh(server, tmp_path):
    assert fetch(remote(f"{server.url}/no_ranges", "a.gz"), tmp_path).read_bytes() == LARGE


def test_the_next_address_is_tried_with_its_own_checksum(server, tmp_path):
    mirror = Address(f"{server.url}/whole", hashlib.sha256(BODY).hexdigest())
    mirrored = Remote("a.gz", [Address(f"{server.url}/gone"), mirror])
    for _ in range(2):
        assert fetch(mirrored, tmp_path).read_bytes() == BODY
    assert server.requested == ["/gone", "/whole"]


def test_one_failure_does_not_cancel_the_other_names(tmp_path):
    with pytest.raises(UserError, match=r"(?s)lost: .*404.*race: .*form"):
        download.main(Settings(str(tmp_path)), ["lost", "race", "cbt"])
    assert (tmp_path / "a.gz").read_bytes() == BODY


def test_being_offline_is_explained(server, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(requests, "get", offline)
    with pytest.raises(UserError, match=r"(?s)offline.*save it as .*a\.gz"):
        fetch(remote(f"{server.url}/whole", "a.gz"), tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "choose from: cbt"), (["cbt", "squad"], "unknown data set 'squad'"), (["race"], "form")],
)
def test_names_that_cannot_be_downloaded(server, tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        download.main(Settings(str(tmp_path)), names)
    assert not server.requested
