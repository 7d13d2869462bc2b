"""Every server here listens on loopback, even one that has another address's rules."""

import pytest

from command_line.errors import UserError
from data_utils.records import Question
from reader_core.inference.client import TOKEN_VARIABLE, ServerPredictor
from reader_core.web.access import Access

MODEL = "/v1/models/reader"
TOKEN = "a-token-for-these-tests"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LocalHost:9000"}, 200),
        ({"Host": "[::1]:8501"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "127.0.0.1.other.example:80"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(server, headers, status):
    assert server.get(MODEL, headers=headers).status_code == status


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "school.example"])
def test_any_other_address_needs_a_token(host):
    with pytest.raises(UserError, match="needs a token"):
        Access(host)
    with pytest.raises(UserError, match="16 or more"):
        Access(host, "short")


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_a_token_once_set_is_required(start, monkeypatch, host):
    server = start(access=Access(host, TOKEN))
    for header in ("", "Bearer wrong", f"Basic {TOKEN}", "Bearer é"):
        assert server.get(MODEL, headers={"Authorization": header}).status_code == 401
    named = {"Authorization": f"Bearer {TOKEN}", "Host": "school.example"}
    assert server.get(MODEL, headers=named).ok == (host == "0.0.0.0")
    assert server.get(MODEL, headers=named | {"Origin": "http://other.example"}).status_code == 403

    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    client = ServerPredictor(server.model.reader, server.address + MODEL, 10)
    assert client.predict([Question("b", "Which?", ("a", "b"))])[0].answer == "b"
