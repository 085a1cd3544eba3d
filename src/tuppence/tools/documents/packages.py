"""The zip archives that Office's files are."""

from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

from tuppence.tools.documents.kinds import PASSWORD, PastLimit, Unreadable

_OTHERS = {
    "ppt/presentation.xml": "is a PowerPoint file; save it as PDF",
    "xl/workbook.bin": "is a binary workbook; save it as .xlsx",
    "content.xml": "is an OpenDocument file; save it as .docx, .xlsx or PDF",
}


def office_kind(file: IO[bytes], max_unpacked_bytes: int) -> Literal["word", "workbook"]:
    """A part never unpacks to more than its stated size, so the sum of those refuses a zip bomb unopened."""
    try:
        with ZipFile(file) as archive:
            parts, names = archive.infolist(), archive.namelist()
    except BadZipFile:
        raise Unreadable("is damaged or cut short; save it again") from None
    if sum(part.file_size for part in parts) > max_unpacked_bytes:
        raise PastLimit(f"unpacks to over {max_unpacked_bytes:,} bytes; split it")
    if any(part.flag_bits & 1 for part in parts):
        raise Unreadable(PASSWORD)
    if any(name.startswith("word/document") for name in names):
        return "word"
    if "xl/workbook.xml" in names:
        return "workbook"
    other = next((problem for name, problem in _OTHERS.items() if name in names), None)
    raise Unreadable(other or "is a zip archive, and no Word document or workbook; unpack it")
