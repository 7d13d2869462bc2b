"""What one server takes on, and how it says no."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    seconds: float = 60.0
    """For an answer, its wait in the queue included."""
    body_seconds: float = 30.0
    request_bytes: int = 8_000_000
    upload_bytes: int = 20_000_000
    held_bytes: int = 100_000_000
    """For the bodies of all requests in progress."""
    connections: int = 1024

    request_questions: int = 1024
    waiting_questions: int = 4096
    waiting_tasks: int = 16
    """Of the page: explanations, or files to read."""

    typed_facts: int = 100
    sheet_questions: int = 20_000
    sheet_facts: int = 200_000
    sheet_characters: int = 30_000_000
    running_sheets: int = 2
    unwatched_seconds: float = 600.0
    """A sheet whose progress nobody has asked for in this time is stopped."""

    fact_models: int = 3
    kept_bytes: int = 150_000_000
    """Roughly, for each of questions, facts and answered sheets. The least used go first."""
    kept_seconds: float = 12 * 3600.0


class Refusal(Exception):
    """An HTTP error. `field` names the part of the page that the message belongs beside."""

    def __init__(self, status: int, message: str, field: str = "") -> None:
        super().__init__(message)
        self.status, self.field = status, field


def busy() -> Refusal:
    return Refusal(503, "the server is busy; try again in a moment")
