"""The `serve` command."""

import gc
import logging
import os
import sys
from dataclasses import dataclass
from typing import Any

from command_line.settings import setting
from reader_core.cli.commands import load_model, run_with_model
from reader_core.config import ModelOptions
from reader_core.reader import Reader
from reader_core.runtime import describe_device

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServeSettings:
    host: str = setting(
        "127.0.0.1",
        "The address to listen on. Any but loopback needs a token in COMMONSENSE_READERS_TOKEN.",
    )
    port: int = setting(8501, "The port to listen on; 0 takes a free one.", minimum=0, below=65536)
    timeout: float = setting(
        ModelOptions.timeout, "Seconds that a request may wait for its answer.", minimum=0.001
    )


def serve(reader: Reader) -> None:
    def main(settings: Any) -> None:
        """Serves a page for people, and TF Serving's REST protocol for programs."""
        from reader_core.inference.client import TOKEN_VARIABLE
        from reader_core.web.access import Access
        from reader_core.web.app import build_app
        from reader_core.web.limits import Limits
        from reader_core.web.rest import MODEL_PATH
        from reader_core.web.server import address_of, http_server, listen

        access = Access(settings.host, os.environ.get(TOKEN_VARIABLE, ""))
        limits = Limits(seconds=settings.timeout)
        # A port that is taken is reported before the wait for the model.
        with listen(settings.host, settings.port) as listener:
            _log.info("Loading the model")
            model = load_model(reader, settings)
            # On a terminal, `load_model` has said it.
            if "tensorflow" in sys.modules and not sys.stderr.isatty():
                _log.info(describe_device())
            _log.info("Warming up")
            app = build_app(model, access, limits)
            gc.freeze()  # Or each full collection would stall requests to walk the model's graphs.
            address = address_of(listener)
            print(f"Ready: open {address}/ in a browser. Programs call {address}{MODEL_PATH}")
            sys.stdout.flush()
            _log.info("Press Ctrl+C to stop")
            http_server(app, limits).run([listener])

    run_with_model(reader, main, ServeSettings)
