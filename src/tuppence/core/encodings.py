"""Turning the bytes of a file that someone saved into text."""

import re

from tuppence.core.errors import InvalidRequest, TooLarge
from tuppence.core.requests import MAX_REQUEST_BYTES

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""With other code pages to choose from, a short file in Windows-1252 is often taken for one of them."""
NOT_TEXT = "is binary, holds NUL bytes, or is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8"

_MISREAD = re.compile(r"(?:[À-ÖØ-öø-ÿ‚ƒ±-¶¸-º][^\0-\x7f]){3}|[ÂÃ][¡-¿]|â€|[a-z][³¹¿][a-z]")
"""How other scripts and damaged UTF-8 look when they are read as Windows-1252, and no Western word does."""


def encoding_of(data: bytes) -> str:
    """A codec that keeps a byte-order mark as a character, so that the text encodes to the same bytes."""
    if data.isascii() and b"\0" not in data:
        return "utf-8"  # Most files, for which the library need not be loaded.
    from chardet import detect

    found = detect(data, max_bytes=len(data), include_encodings=ENCODINGS, compat_names=False)["encoding"]
    if found in ("utf-16", "utf-32"):
        return f"{found}-le" if data.startswith(b"\xff") else f"{found}-be"
    return (found or "utf-8").removesuffix("-sig")


def text_of(data: bytes) -> str | None:
    """Without a byte-order mark, and with LF line ends. None if it is not text."""
    try:
        text = data.decode(encoding := encoding_of(data))
    except UnicodeDecodeError:
        return None
    is_garbled = "\0" in text or (encoding == "cp1252" and _MISREAD.search(text))
    return None if is_garbled else text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(data: bytes, source: object) -> str:
    """Decode a prompt or attachment. The caller reads past the limit, so that an excess shows."""
    if len(data) > MAX_REQUEST_BYTES:
        raise TooLarge(f"{source} is over the limit of {MAX_REQUEST_BYTES:,} bytes")
    if (text := text_of(data)) is None:
        raise InvalidRequest(f"{source} {NOT_TEXT}")
    return text
