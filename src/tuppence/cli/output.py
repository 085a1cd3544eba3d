"""The CLI's output: answers to stdout and all else to stderr, with terminal control characters replaced."""

import codecs
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def use_utf8() -> None:
    """Where the locale says ASCII, as under cron. In another encoding, what it lacks is printed as an escape."""
    if sys.getfilesystemencoding() == "ascii":
        os.environ["PYTHONUTF8"] = "1"  # For a service that this command starts.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name == "ascii":
            stream.reconfigure(encoding="utf-8", errors="replace")
        elif isinstance(stream, io.TextIOWrapper) and stream is not sys.stdin:
            stream.reconfigure(errors="backslashreplace")


def without_controls(text: str) -> str:
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def put(text: str) -> None:
    """Print to stdout. Control characters are replaced only on a terminal, so a pipe gets the exact text."""
    print(without_controls(text) if sys.stdout.isatty() else text, flush=True)


def say(text: str) -> None:
    print(without_controls(text), file=sys.stderr, flush=True)


def put_json(value: BaseModel | dict[str, object]) -> None:
    print(json.dumps(value.model_dump(mode="json") if isinstance(value, BaseModel) else value, indent=2))


def put_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        put("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
