"""One field's value as checked text."""

import numbers
import reprlib
import unicodedata

from data_utils.containers.rows import BadRow, is_spreadsheet_error
from data_utils.files import is_text
from data_utils.records import MAX_OTHER_CHARACTERS


def text_of(value: object, what: str, limit: int = MAX_OTHER_CHARACTERS) -> str:
    """The tidied text, which is empty for a missing value. `what` names it in messages."""
    if type(value) is int:
        value = str(value)
    elif not isinstance(value, str):
        if is_missing(value):
            return ""
        if not is_number(value):
            raise BadRow(f"{what} must be text, not {reprlib.repr(value)}")
        value = str(value)
    if len(value) > limit:
        raise BadRow(f"{what} is over the limit of {limit:,} characters")
    if value.isascii() and "\0" not in value and "#" not in value:
        return value.strip()  # Most text, so it is spared the checks below.
    if not is_text(value):
        raise BadRow(f"{what} holds a NUL, half of a surrogate pair, or bytes that are not UTF-8")
    text = tidy(value)
    if text.startswith("#") and is_spreadsheet_error(text):
        raise BadRow(f"{what} is {text}, a formula with no result")
    return text


def tidy(text: str) -> str:
    """The text with no space around it, no no-break spaces, and accents in composed form."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def is_number(value: object) -> bool:
    # The abstract class is slow to check, so the common types come first.
    is_real = not isinstance(value, str | bool) and isinstance(value, (int, numbers.Real))
    return is_real and value == value


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    # NaN, which differs from itself, is how data frames mark a missing cell.
    return value is None or (isinstance(value, numbers.Real) and value != value)
