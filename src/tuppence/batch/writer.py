"""Writing a batch's results as CSV, TSV, JSON Lines or xlsx. The file is replaced atomically."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias

from tuppence.batch.reader import JSON_LINES
from tuppence.batch.rows import ID, Row, as_text, plain
from tuppence.checks.parser import read_json
from tuppence.core.errors import InvalidRequest
from tuppence.core.messages import Json
from tuppence.core.text import inert_cell, well_formed

RESULTS = ("status", "answer", "verified", "cost_usd", "steps", "model", "reason", "task_id")
MAX_CELL_CHARS = 32_767
MAX_CELL_NUMBER = 1e11
"""A spreadsheet shows a larger one with an exponent, and may drop its last digits, so that stays text."""
MONEY_FORMAT = "0.00#######"
_CUT = " [cut: too long for a cell]"

Write: TypeAlias = Callable[[object, Row, Json], None]
"""Takes a row's id, the row and its result."""


@contextmanager
def writer(
    path: Path, headings: Sequence[str], fields: Sequence[str] = (), of_files: bool = False
) -> Iterator[Write]:
    """A table repeats the input's columns, and has one for each of the answer's `fields`.

    JSON Lines holds only the id, a file's name and the result.
    """
    draft, suffix = path.with_name(f".{path.name}.part"), path.suffix.lower()
    try:
        if suffix in JSON_LINES:
            with draft.open("w", encoding="utf-8") as file:
                yield lambda row_id, row, result: print(
                    _json({ID: row_id, **(row.cells if of_files else {}), **result}), file=file
                )
        else:
            kept = [heading for heading in headings if plain(heading) != ID]
            taken = {*map(plain, kept)}
            results = [f"tuppence_{name}" if plain(name) in taken else name for name in RESULTS]
            taken |= {ID, *map(plain, RESULTS)}
            named = [f"answer_{name}" if plain(name) in taken else name for name in fields]

            def in_order(
                given: Sequence[object], found: Sequence[object], result: Sequence[object]
            ) -> list[object]:
                return [*given, *found, *result] if of_files else [*given, *result, *found]

            with (_workbook if suffix == ".xlsx" else _separated)(draft, suffix) as add:
                add(in_order([ID, *kept], named, results))
                yield lambda row_id, row, result: add(
                    in_order(
                        [row_id, *map(row.cells.get, kept)],
                        _found(result, fields),
                        _results(result),
                    )
                )
        draft.replace(path)
    except OSError as error:
        raise InvalidRequest(
            f"{path} cannot be written: {error.strerror}; finished rows are kept for the next run"
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _results(result: Json) -> list[object]:
    """The cost is a number, so that a spreadsheet can add it up."""
    cost = result.get("cost_usd")
    return [Decimal(cost) if name == "cost_usd" and cost else result.get(name) for name in RESULTS]


def _found(result: Json, fields: Sequence[str]) -> list[object]:
    """Only from an answer that passed its schema."""
    answer = None
    with suppress(ValueError):
        answer = read_json(result["answer"] or "")[1] if fields and result["status"] == "done" else None
    return [answer.get(name) if isinstance(answer, dict) else None for name in fields]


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
        if isinstance(value, Decimal):
            money = WriteOnlyCell(sheet, float(value))
            money.number_format = MONEY_FORMAT
            return money
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < MAX_CELL_NUMBER:
            return value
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
