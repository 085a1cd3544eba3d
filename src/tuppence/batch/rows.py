"""A batch's rows, and the template that turns each into a prompt."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias

from tuppence.core.errors import InvalidRequest
from tuppence.core.text import as_typed

PROMPT, ID, FILE = "prompt", "id", "file"
_PLACEHOLDER = re.compile(r"\{\{\s*(\w[^{}\"':\n]{0,80}?)\s*\}\}|\{(\w[^{}\"':\n]{0,80})\}")

Line: TypeAlias = tuple[int, list[str] | str]
"""A line's number, and its cells or else the reason that it cannot be read."""
Table: TypeAlias = Callable[[], Iterator[Line]]


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    """Its number in the file, as an editor or a spreadsheet shows it."""
    cells: Mapping[str, object] = field(default_factory=dict)
    """By their headings, as those were typed."""
    problem: str | None = None
    attachment: Path | None = None

    def blamed(self, error: Exception) -> str:
        """An error's message, with where it is."""
        if self.attachment is None:
            return f"line {self.line}: {error}"
        return str(error) if self.attachment.name in str(error) else f"{self.cells[FILE]}: {error}"

    def cell(self, name: str) -> object:
        return next((value for heading, value in self.cells.items() if plain(heading) == name), None)


class Template:
    def __init__(self, text: str | None, for_files: bool = False) -> None:
        self.text = f"{{{PROMPT}}}" if text is None else as_typed(text)
        self.columns = [
            *dict.fromkeys(plain(found[1] or found[2]) for found in _PLACEHOLDER.finditer(self.text))
        ]
        if for_files and (other := next((name for name in self.columns if name != FILE), None)):
            raise InvalidRequest(
                f"--template: a folder has no column {other!r}; only {{{FILE}}} is filled in"
            )
        if not (self.columns or for_files):
            raise InvalidRequest("--template: it names no column; write one as {heading}")

    def fill(self, row: Row) -> str:
        """Raises ValueError with the row's problem. What a cell holds is never read as a template."""
        headings = {*map(plain, row.cells)}
        if row.problem:
            raise ValueError(row.problem)
        if missing := [name for name in self.columns if name not in headings]:
            raise ValueError(f"it has no {missing[0]!r}")
        values = {name: as_text(row.cell(name)).strip() for name in self.columns}
        if values and not any(values.values()):
            raise ValueError(
                f"its {' and '.join(map(repr, self.columns))} {'are' if len(values) > 1 else 'is'} empty"
            )
        return _PLACEHOLDER.sub(lambda found: values[plain(found[1] or found[2])], self.text)


def plain(heading: str) -> str:
    """`Order ID`, `order_id` and `order-id` are one heading."""
    return " ".join(re.sub(r"[_\ufeff\u200b-]", " ", heading).casefold().split())


def as_text(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
