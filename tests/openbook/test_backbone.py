"""Finding the backbone, against a hub of the test's own."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from command_line.errors import UserError
from openbook_tf.backbone import find_backbone
from tests.files import ROOT
from tests.openbook.tiny_backbone import write_backbone

_COMMIT = "a" * 40
_FIND = """
import sys
from openbook_tf.backbone import UserError, find_backbone
for name in sys.argv[1:]:
    try:
        print(find_backbone(name).digest)
    except UserError as error:
        print(error)
"""


def hub_of(folder):
    files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path, status = self.path.partition("?")[0], 200
            if "/some/tiny" not in path:
                status, body = 404, b""
            elif "/tree/" in path:
                entries = [
                    {
                        "type": "file",
                        "path": name,
                        "size": len(data),
                        "oid": hashlib.sha1(data).hexdigest(),
                    }
                    for name, data in files.items()
                ]
                body = json.dumps(entries).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps(
                    {"id": "some/tiny", "sha": _COMMIT, "siblings": siblings}
                ).encode()
            else:
                body = files[path.rpartition("/")[2]]
            self.send_response(status)
            if status == 404:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.send_header("X-Repo-Commit", _COMMIT)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    return ThreadingHTTPServer(("127.0.0.1", 0), Hub)


def test_it_is_downloaded_once_and_offline_the_error_says_what_to_do(backbone, tmp_path):
    with hub_of(backbone) as hub:
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "2000000000",
        }

        def find(*names):
            command = [sys.executable, "-c", _FIND, *names]
            return subprocess.run(
                command, env=environment, cwd=ROOT, capture_output=True, text=True
            )

        threading.Thread(target=hub.serve_forever, daemon=True).start()
        online = find("some/tiny", "no/such")
        hub.shutdown()
    offline = find("some/tiny", "other/model")
    digest = find_backbone(backbone).digest
    assert "Downloading the backbone some/tiny (0 MB)" in online.stderr
    assert online.stdout.splitlines() == [
        digest,
        "--backbone=no/such is not a folder, or a model on the Hugging Face hub",
    ]
    found, error = offline.stdout.splitlines()
    assert found == digest and not offline.stderr
    assert "cannot download the backbone other/model" in error and "--backbone=FOLDER" in error


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("spiece.model", None, "has no spiece.model"),
        ("config.json", b'{"model_type": "bert"}', "must be a Flan-T5"),
        ("config.json", b"{", "does not describe a Flan-T5"),
        ("model.safetensors", b"cut short", "is damaged"),
    ],
)
def test_a_bad_folder_is_reported(tmp_path, name, content, message):
    write_backbone(tmp_path)
    (tmp_path / name).write_bytes(content) if content else (tmp_path / name).unlink()
    with pytest.raises(UserError, match=message):
        backbone = find_backbone(str(tmp_path))
        _ = backbone.architecture, list(backbone.weights({"shared.weight"}))


def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(UserError, match="is not a folder"):
        find_backbone(str(tmp_path / "nowhere"))
