"""Replacing text in a file's bytes while leaving every other byte as it was."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from tuppence.tools.base import ToolError
from tuppence.tools.builtin.text import decode, with_lf
from tuppence.tools.output import has_surrogate

_LINE_END = re.compile(rb"\r\n?|\n")


def replace(data: bytes, old: str, new: str, *, replace_all: bool, max_bytes: int) -> tuple[bytes, int]:
    """The edited bytes and the number of replacements. A line end in `old` matches one of any kind."""
    needle, replacement = with_lf(old.encode()), with_lf(new.encode())
    if not needle:
        raise ToolError("old_string is empty. To create a file or replace all of it, use Write.")
    if needle == replacement:
        raise ToolError("old_string and new_string are the same.")
    not_utf8 = has_surrogate(decode(data))
    if not_utf8 and not (old + new).isascii():
        raise ToolError("The file is not UTF-8, so only ASCII text can be replaced or added safely.")
    normalised = with_lf(data)
    count = normalised.count(needle)
    if not count:
        raise ToolError("old_string was not found. Copy it exactly, with its spaces and no line numbers.")
    if not replace_all and normalised.find(needle, normalised.find(needle) + 1) >= 0:
        raise ToolError(
            f"old_string occurs {max(count, 2):,} times. Add the text around it, or set replace_all."
        )
    *whole_lines, last_line = replacement.split(b"\n")
    usual_end = _usual_line_end(data)
    edited = bytearray()
    copied = 0
    for start, end in _spans(data, normalised, needle):
        # In Shift JIS, GBK and Big5 the second byte of a character can look like ASCII.
        if not_utf8 and start and data[start - 1] >= 0x80 and data[start] >= 0x30:
            raise ToolError("The file is not UTF-8, and old_string may begin inside one of its characters.")
        edited += data[copied:start]
        old_ends = _LINE_END.finditer(data, start, end)
        for line in whole_lines:
            edited += line + (old_end[0] if (old_end := next(old_ends, None)) else usual_end)
        edited += last_line
        copied = end
        if len(edited) > max_bytes:
            break
    edited += data[copied:]
    if len(edited) > max_bytes:
        raise ToolError(f"The edited file would be too large: the limit is {max_bytes:,} bytes.")
    return bytes(edited), count


def with_same_bom_and_line_ends(old: bytes, new: bytes) -> bytes:
    """New content for a file, with the BOM and the line ends that it had."""
    if b"\r" not in new:
        new = new.replace(b"\n", _usual_line_end(old))
    return BOM_UTF8 + new.removeprefix(BOM_UTF8) if old.startswith(BOM_UTF8) else new


def _spans(data: bytes, normalised: bytes, needle: bytes) -> Iterator[tuple[int, int]]:
    """The positions in `data` of the matches in `normalised`, which is one byte shorter for each CRLF."""
    crlfs = (match.start() for match in re.finditer(b"\r\n", data))
    next_crlf = next(crlfs, len(data))
    dropped = 0

    def in_data(position: int) -> int:
        nonlocal next_crlf, dropped
        while next_crlf < position + dropped:
            dropped += 1
            next_crlf = next(crlfs, len(data))
        return position + dropped

    start = normalised.find(needle)
    while start >= 0:
        end = start + len(needle)
        yield in_data(start), in_data(end)
        start = normalised.find(needle, end)


def _usual_line_end(data: bytes) -> bytes:
    crlf = data.count(b"\r\n")
    counts = {b"\n": data.count(b"\n") - crlf, b"\r\n": crlf, b"\r": data.count(b"\r") - crlf}
    return max(counts, key=counts.__getitem__)
