"""Telling a document from text by its first bytes, and what reading one gives."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from tuppence.core.errors import InvalidRequest
from tuppence.core.messages import Image

Kind: TypeAlias = Literal["text", "pdf", "office", "image"]

MAX_TEXT_CHARS = 2_000_000
PASSWORD = "is protected by a password; save a copy without one"

_IMAGE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0|MM\0\*|\0...ftypavif", re.DOTALL
)
_HEIC = re.compile(rb"\0...ftyp(?:hei[cx]|mif1)", re.DOTALL)
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_SUFFIXES = (".pdf", ".docx", ".xlsx", ".png", ".jpg", ".jpeg")


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    """With a line for each image."""
    images: tuple[Image, ...] = ()
    has_words: bool = True
    """False if it is nothing without its images."""
    notices: tuple[str, ...] = ()
    """What could not be read."""


@dataclass(frozen=True, slots=True)
class Extent:
    """How much of a document is wanted."""

    max_images: int
    pages: str | None = None
    """Such as `3` or `1-5,8`; empty for as many as may be read at once. None for all of it or an error."""


class Unreadable(Exception):
    """Its message follows the file's name."""


class PastLimit(Unreadable):
    pass


def is_document(name: str, data: bytes) -> bool:
    starts = (b"%PDF-", b"PK\x03\x04", _OLD_OFFICE)
    return data.startswith(starts) or _is_pdf(name, data) or bool(_IMAGE.match(data) or _HEIC.match(data))


def kind_of(name: str, data: bytes) -> Kind:
    """Raises InvalidRequest for a kind that is known, and cannot be read."""
    if data.startswith(_OLD_OFFICE):
        # Office keeps an encrypted file of the new formats inside one of the old.
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise InvalidRequest(f"{name} {PASSWORD}")
        raise InvalidRequest(
            f"{name} is in an old Office format, such as .doc or .xls; save it as .docx, .xlsx or PDF"
        )
    if _HEIC.match(data):
        raise InvalidRequest(f"{name} is a HEIC image; save it as JPEG or PNG")
    if not data and name.lower().endswith(_SUFFIXES):
        raise InvalidRequest(f"{name} is empty")
    if data.startswith(b"PK\x03\x04"):
        return "office"
    return "pdf" if _is_pdf(name, data) else "image" if _IMAGE.match(data) else "text"


def _is_pdf(name: str, data: bytes) -> bool:
    """Viewers allow some bytes before the header."""
    return data.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in data[:1024])
