"""Helpers for text: cleaning, redacting, shortening and escaping it."""

import json
import re
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

MIN_SECRET_CHARS = 8
"""A shorter key is a placeholder such as `x`, and hiding it would wreck ordinary text."""
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def well_formed(text: str) -> str:
    """Join surrogate pairs that a stream split, and replace lone ones, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_typed(text: str) -> str:
    """An argument or a file's name, whose UTF-8 an ASCII locale leaves undecoded. Other bytes are replaced."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def mended(value: T) -> T:
    """A JSON value with each of its strings well formed. Raises `ValueError` for a number that JSON cannot hold."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    try:
        text.encode()
    except UnicodeEncodeError:
        value = json.loads(well_formed(text))
    return value


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        if len(secret) >= MIN_SECRET_CHARS:
            text = text.replace(secret, "[redacted]")
    return text


def shorten(text: str, max_chars: int) -> str:
    """One line of at most `max_chars`."""
    line = " ".join(text[: max_chars * 8].split())
    return line if len(line) <= max_chars else line[: max_chars - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def exactly(value: object) -> str:
    """As JSON for a person to approve, with whatever would not show, or would reorder the text, spelt out."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def inert_cell(text: str) -> str:
    """For CSV, where a spreadsheet would run a cell that starts like a formula."""
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not _NUMBER.fullmatch(text) else text
