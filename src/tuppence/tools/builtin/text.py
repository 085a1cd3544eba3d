"""Decodes a file's text in the same way for Read, Grep and Edit, so that they agree on every line."""

from tuppence.tools.base import ToolError


def require_text(data: bytes, shown: str) -> None:
    if b"\0" in data:
        raise ToolError(f"{shown} holds NUL bytes, so it is binary or UTF-16. Only UTF-8 text is supported.")


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def decode(data: bytes) -> str:
    """Text without a BOM and with LF line ends. Bytes that are not UTF-8 become lone surrogates."""
    return with_lf(data).decode("utf-8-sig", "surrogateescape")
