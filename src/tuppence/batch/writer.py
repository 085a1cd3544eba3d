"""Writing a batch's results as CSV, TSV, JSON Lines or xlsx. The file is replaced atomically."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from tuppence.batch.reader import JSON_LINES
from tuppence.batch.rows import ID, Row, as_text, plain
from tuppence.core.errors import InvalidRequest
from tuppence.core.messages import Json
from tuppence.core.text import inert_cell, well_formed

RESULTS = ("status", "answer", "verified", "cost_usd", "steps", "model", "reason", "task_id")
MAX_CELL_CHARS = 32_767
_CUT = " [cut: too long for a cell]"

Write: TypeAlias = Callable[[object, Row, Json], None]
"""Takes a row's id, the row and its result."""


@contextmanager
def writer(path: Path, headings: Sequence[str]) -> Iterator[Write]:
    """A table repeats the input's columns. JSON Lines holds only the id and the result."""
    draft, suffix = path.with_name(f".{path.name}.part"), path.suffix.lower()
    try:
        if suffix in JSON_LINES:
            with draft.open("w", encoding="utf-8") as file:
                yield lambda row_id, _, result: print(_json({ID: row_id, **result}), file=file)
        else:
            kept = [heading for heading in headings if plain(heading) != ID]
            taken = {*map(plain, kept)}
            with (_workbook if suffix == ".xlsx" else _separated)(draft, suffix) as add:
                add([ID, *kept, *(f"tuppence_{name}" if plain(name) in taken else name for name in RESULTS)])
                yield lambda row_id, row, result: add(
                    [row_id, *map(row.cells.get, kept), *map(result.get, RESULTS)]
                )
        draft.replace(path)
    except OSError as error:
        raise InvalidRequest(
            f"{path} cannot be written: {error.strerror}; finished rows are kept for the next run"
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _json(value: Json) -> str:
    """Escapes the Unicode separators that some readers take for the end of a line."""
    return well_formed(json.dumps(value, ensure_ascii=False)).translate(
        {c: f"\\u{c:04x}" for c in (0x85, 0x2028, 0x2029)}
    )


@contextmanager
def _separated(path: Path, suffix: str) -> Iterator[Callable[[list[object]], None]]:
    with path.open("w", encoding="utf-8", newline="") as file:
        # All are quoted, or a spreadsheet that splits at semicolons would find a formula inside a cell.
        table = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",", quoting=csv.QUOTE_ALL)
        yield lambda values: table.writerow(inert_cell(well_formed(as_text(value))) for value in values)


@contextmanager
def _workbook(path: Path, _: str) -> Iterator[Callable[[list[object]], None]]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(value: object) -> object:
        text = ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", well_formed(as_text(value)))
        made = WriteOnlyCell(
            sheet, text if len(text) <= MAX_CELL_CHARS else text[: MAX_CELL_CHARS - len(_CUT)] + _CUT
        )
        made.data_type = "s"
        return made if text else None

    path.touch()
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    yield lambda values: sheet.append([*map(cell, values)])
    book.save(path)
