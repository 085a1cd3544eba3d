"""A unified diff in git's form, which `git apply` and `patch -p1` take."""

import difflib
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from tuppence.files.entries import Entry, same_content
from tuppence.files.history import FileChange, renames

MAX_TEXT_BYTES = 1_000_000
MAX_DIFF_BYTES = 5_000_000
MAX_WORK = 20_000_000
"""Lines, times those that differ. Matching takes about so many steps, and beyond this a file is shown replaced."""

_ODD = re.compile(rb'[\x00-\x1f"\\\x7f]')
_NULL = b"/dev/null"


def unified_diff(
    changes: Sequence[FileChange], copy_of: Callable[[Entry], bytes | None], notes: Sequence[str]
) -> bytes:
    """Where someone else changed a file between the task's calls, the task's own edits are shown one by one."""
    sources = renames(changes)
    moved = {source.path for source in sources.values()}
    diff = bytearray(b"".join(_comment(f"Note: {note}.") for note in notes))
    for change in changes:
        name = os.fsencode(change.name)
        if len(diff) > MAX_DIFF_BYTES:
            return bytes(diff + _comment(f"The rest is left out: the limit is {MAX_DIFF_BYTES:,} bytes."))
        if source := sources.get(change.path):
            was = os.fsencode(source.name)
            diff += _title(was, name) + _modes(source.old, change.new) + b"similarity index 100%\n"
            diff += b"rename from %s\nrename to %s\n" % (_quoted(was), _quoted(name))
        elif change.path not in moved:
            for run in change.runs:
                old, new = (entry if entry and entry.kind != "folder" else None for entry in run)
                is_retyped = old and new and old.kind != new.kind
                for pair in [(old, None), (None, new)] if is_retyped else [(old, new)] * bool(old or new):
                    diff += b"".join(_file(name, *pair, copy_of))
    return bytes(diff)


def _file(
    name: bytes, old: Entry | None, new: Entry | None, copy_of: Callable[[Entry], bytes | None]
) -> Iterator[bytes]:
    yield _title(name, name) + _modes(old, new)
    if same_content(old, new):
        return
    left, right = _quoted(b"a/" + name) if old else _NULL, _quoted(b"b/" + name) if new else _NULL
    before, after = _text(old, copy_of), _text(new, copy_of)
    if before is None or after is None:
        yield b"Binary files %s and %s differ\n" % (left, right)
        if any(entry and entry.size > MAX_TEXT_BYTES for entry in (old, new)):
            yield _comment(f"A file of over {MAX_TEXT_BYTES:,} bytes is shown as binary.")
    elif before != after:
        left, right = (label + b"\t" * (b" " in label) for label in (left, right))
        yield b"--- %s\n+++ %s\n" % (left, right)
        for line in _hunks(io.BytesIO(before).readlines(), io.BytesIO(after).readlines()):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _text(entry: Entry | None, copy_of: Callable[[Entry], bytes | None]) -> bytes | None:
    """None for a file that is binary, is too large to show or has no copy."""
    if entry is None or entry.kind == "link":
        return os.fsencode(entry.digest) if entry else b""
    data = copy_of(entry) if entry.size <= MAX_TEXT_BYTES else None
    return None if data is None or b"\0" in data else data


def _hunks(before: list[bytes], after: list[bytes]) -> list[bytes]:
    pairs_before, pairs_after = (Counter(pairwise(lines)) for lines in (before, after))
    if (pairs_before - pairs_after).total() * len(after) <= MAX_WORK:
        return [*difflib.diff_bytes(difflib.unified_diff, before, after)][2:]
    header = b"@@ -1,%d +1,%d @@\n" % (len(before), len(after))
    return [header, *(b"-" + line for line in before), *(b"+" + line for line in after)]


def _title(old: bytes, new: bytes) -> bytes:
    return b"diff --git %s %s\n" % (_quoted(b"a/" + old), _quoted(b"b/" + new))


def _modes(old: Entry | None, new: Entry | None) -> bytes:
    if old and new:
        return b"old mode %o\nnew mode %o\n" % (_mode(old), _mode(new)) * (old.mode != new.mode)
    if new:
        return b"new file mode %o\n" % _mode(new)
    return b"deleted file mode %o\n" % _mode(old) if old else b""


def _mode(entry: Entry) -> int:
    return 0o120000 if entry.kind == "link" else 0o100000 | entry.mode


def _quoted(name: bytes) -> bytes:
    escaped = _ODD.sub(lambda odd: b"\\%03o" % odd[0][0], name)
    return name if escaped == name else b'"%s"' % escaped


def _comment(text: str) -> bytes:
    return f"# {' '.join(text.split())}\n".encode()
