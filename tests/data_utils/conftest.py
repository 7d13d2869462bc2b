import logging

import pytest


@pytest.fixture
def notes(monkeypatch):
    """What is logged. `caplog` misses it once a command has set up the loggers."""
    messages = []
    for level in ("info", "warning"):
        monkeypatch.setattr(logging.Logger, level, lambda _, text, *at: messages.append(text % at))
    return messages
