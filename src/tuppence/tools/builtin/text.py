"""Decodes a file's text in the same way for Read, Grep and Edit, so that they agree on every line."""

from tuppence.core.encodings import encoding_of, text_of
from tuppence.tools.base import ToolError
from tuppence.tools.documents.kinds import is_document


def as_utf8(data: bytes) -> tuple[bytes, str]:
    """With the encoding that gives the file's bytes back exactly. Any other file is returned as it is."""
    if (encoding := encoding_of(data)) != "utf-8" and text_of(data) is not None:
        text = data.decode(encoding)
        if text.encode(encoding) == data:
            return text.encode(), encoding
    return data, "utf-8"


def require_text(data: bytes, shown: str) -> tuple[bytes, str]:
    """As `as_utf8`."""
    if is_document(shown, data):
        raise ToolError(f"{shown} is a document or an image, and not text. Only Read can take it.")
    data, encoding = as_utf8(data)
    if b"\0" in data:
        raise ToolError(f"{shown} holds NUL bytes, so it is binary.")
    return data, encoding


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def decode(data: bytes) -> str:
    """Text without a BOM and with LF line ends. Bytes that are not UTF-8 become lone surrogates."""
    return with_lf(data).decode("utf-8-sig", "surrogateescape")
