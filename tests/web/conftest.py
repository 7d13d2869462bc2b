import contextlib

import pytest

from tests.web.fakes import FullModel, SentenceReader, serving


@pytest.fixture
def start():
    """Starts a server, and returns a client of it."""
    with contextlib.ExitStack() as servers:

        def start_server(model=None, **options):
            return servers.enter_context(serving(model or FullModel(SentenceReader()), **options))

        yield start_server


@pytest.fixture(scope="module")
def server():
    with serving(FullModel(SentenceReader())) as client:
        yield client
