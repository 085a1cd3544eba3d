"""Reading a batch's input, one row at a time: CSV, TSV, JSON Lines or xlsx."""

import csv
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TypeAlias

from tuppence.batch.rows import ID, Line, Row, Table, plain
from tuppence.core.encodings import NOT_TEXT, encoding_of, text_of
from tuppence.core.errors import InvalidRequest
from tuppence.core.requests import MAX_REQUEST_BYTES
from tuppence.core.text import count, shorten
from tuppence.tools.documents.tables import Spill

JSON_LINES = (".jsonl", ".ndjson")
FORMATS = (".csv", ".tsv", ".xlsx", *JSON_LINES)
SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
HEADER_WITHIN = 30
"""The header is sought among this many non-blank rows, since a title and notes may stand above it."""

_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计):?", re.IGNORECASE
)
_AMOUNT = re.compile(r"(?!.*\d[-/:]\d|\d\d?\.\d\d?\.\d)\W{0,4}\d[\d\W]{0,40}")
"""No date, time or telephone number."""
_UNIT = re.compile(
    r"[(\[].{1,12}[)\]]|[$€£¥%]|USD|EUR|GBP|°[CF]|[kmc]?[gml]|m?s|h|min|pcs|units?|days?|years?"
)
_FENCE = re.compile(r"```\w{0,12}")
"""Around a table that was copied from a chat."""
_Lines: TypeAlias = Callable[[], Iterator[tuple[int, str]]]


def read_rows(
    path: Path, columns: Sequence[str], sheet: str | None = None, tell: Callable[[str], None] = lambda _: None
) -> Iterator[Row]:
    """Raises InvalidRequest for a file that cannot be read at all. An unreadable row has a `problem`."""
    suffix = path.suffix.lower()
    if suffix not in (*FORMATS, ".txt", ".xlsm"):
        raise InvalidRequest(f"{path} is no folder, so its name should end in one of {', '.join(FORMATS)}")
    try:
        if suffix in JSON_LINES:
            yield from _objects(_text_file(path))
        elif suffix in (".xlsx", ".xlsm"):
            from tuppence.batch.sheets import sheets_of

            with sheets_of(path, sheet) as sheets:
                name = _one_sheet(path, {name: table for name, (table, _) in sheets.items()}, columns)
                table, hidden = sheets[name]
                if hidden:
                    tell(f"{path}: {count(hidden, 'hidden row')} left out; unhide a row to have it run.")
                yield from _rows(table, columns, tell, ragged=True)
        else:
            yield from _rows(_separated_best(path, columns), columns, tell)
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} changed while it was read; run the same command again") from None
    except OSError as error:
        raise InvalidRequest(f"{path} cannot be read: {error.strerror or error}") from None


def _text_file(path: Path) -> _Lines:
    if text_of(data := path.read_bytes()) is None:
        raise InvalidRequest(f"{path} {NOT_TEXT} (in Excel, as CSV UTF-8)")
    return partial(_lines, path, encoding_of(data))


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_REQUEST_BYTES), ""), 1):
            if len(line) == MAX_REQUEST_BYTES:
                raise InvalidRequest(
                    f"{path}: line {number} is over the limit of {MAX_REQUEST_BYTES:,} characters"
                )
            yield number, line.lstrip("\ufeff")


def _objects(file: _Lines) -> Iterator[Row]:
    for number, line in file():
        if line.strip():
            try:
                cells = json.loads(line, strict=False, parse_constant=str)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "too deep or long")
                yield Row(number, problem=f"it is not one JSON object ({cause})")
            else:
                is_object = isinstance(cells, dict)
                yield Row(number, cells) if is_object else Row(number, problem="it is not a JSON object")


def _separated(file: _Lines, separator: str) -> Iterator[Line]:
    """A stray quote swallows the lines after it, so after an error those are read again."""
    lines, again, taken = file(), deque[tuple[int, str]](), list[tuple[int, str]]()

    def take() -> str | None:
        if line := again.popleft() if again else next(lines, None):
            taken.append(line)
        return line[1] if line else None

    csv.field_size_limit(MAX_REQUEST_BYTES)
    while True:
        taken.clear()
        try:
            cells = next(
                csv.reader(iter(take, None), delimiter=separator, skipinitialspace=True, strict=True), None
            )
        except csv.Error as error:
            again.extendleft(reversed(taken[1:]))
            problem = f"its quotes do not pair up ({error}); inside a quoted cell, write a quote twice"
            yield taken[0][0], problem
        else:
            if cells is None:
                return
            yield taken[0][0], cells


def _separated_best(path: Path, columns: Sequence[str]) -> Table:
    """The separator that gives the widest header. Where there is one column, a comma can only be text."""
    file = _text_file(path)
    tables = [partial(_separated, file, separator) for separator in (NO_SEPARATOR, *SEPARATORS)]
    best = max(tables, key=lambda table: len(_header(table, columns)[1]))
    if not _header(best, columns)[1]:
        raise _no_header(path, tables, columns)
    return best


def _one_sheet(path: Path, sheets: dict[str, Table], columns: Sequence[str]) -> str:
    fitting = [name for name, table in sheets.items() if _header(table, columns)[1]]
    if not fitting:
        raise _no_header(path, sheets.values(), columns)
    if len(fitting) > 1:
        raise InvalidRequest(
            f"{path}: the sheets {', '.join(map(repr, fitting))} all fit; choose one with --sheet"
        )
    return fitting[0]


def _filled(table: Table) -> Iterator[Line]:
    return (line for line in table() if any(map(str.strip, line[1])))


def _top(table: Table) -> list[tuple[int, list[str]]]:
    return [
        (number, _unspilt(cells))
        for number, cells in islice(_filled(table), HEADER_WITHIN)
        if isinstance(cells, list)
    ]


def _unspilt(cells: list[str]) -> list[str]:
    return ["" if isinstance(cell, Spill) else cell for cell in cells]


def _header(table: Table, columns: Sequence[str]) -> tuple[int, list[str]]:
    """Of the top rows that name every column, the first with the most cells filled. `(0, [])` if there is none."""
    fitting = (line for line in _top(table) if {*columns} <= {*map(plain, line[1])})
    return max(fitting, key=lambda line: sum(map(bool, line[1])), default=(0, []))


def _no_header(path: Path, tables: Iterable[Table], columns: Sequence[str]) -> InvalidRequest:
    widest = max((cells for table in tables for _, cells in _top(table)[:5]), key=len, default=[])
    found = f"its headings seem to be {shorten(', '.join(widest), 200)}" if widest else "it is empty"
    missing = [name for name in columns if name not in map(plain, widest)] or columns
    return InvalidRequest(
        f"{path} has no heading {' or '.join(map(repr, missing))}; {found}. "
        "It needs a `prompt` column, or a --template such as 'Summarise: {heading}'"
    )


def _furniture(cells: list[str], is_under_header: bool, is_last: bool) -> str | None:
    """What a row is, if it belongs to the table's layout and is no work to pay for."""
    first, *rest = filled = [cell.strip() for cell in _unspilt(cells) if cell.strip()] or [""]
    has_gaps = len(filled) < len(cells)
    # Among the other rows, a bare "Total" or "Sum" may be somebody's name.
    is_label = _TOTAL.fullmatch(first) and (is_last or first.lower().startswith(("sub", "grand")))
    if has_gaps and rest and is_label and all(map(_AMOUNT.fullmatch, rest)):
        return "a row of totals"
    if is_under_header and not cells[0].strip() and all(map(_UNIT.fullmatch, filled)):
        return "a row of units"
    return None


def _rows(
    table: Table, columns: Sequence[str], tell: Callable[[str], None], ragged: bool = False
) -> Iterator[Row]:
    """A `ragged` table does not store the empty cells at a row's end. Elsewhere a short row has lost some."""
    header_at, typed = _header(table, columns)
    headings = [heading.strip() for heading in typed]
    names = [*map(plain, headings)]
    if twice := next((name for name in (*columns, ID) if names.count(name) > 1), None):
        raise InvalidRequest(f"line {header_at}: two columns are headed {twice!r}; rename one")
    keys = [
        h if h and h not in headings[:at] else f"{h or 'column'} {at + 1}" for at, h in enumerate(headings)
    ]
    lines = (line for line in _filled(table) if not _FENCE.fullmatch("".join(line[1]).strip()))
    for (number, cells), (following, _) in pairwise(chain(lines, [(0, "")])):
        if number <= header_at or cells == typed:
            continue
        if isinstance(cells, str):
            yield Row(number, problem=cells)
            continue
        if what := _furniture(cells, number == header_at + 1, following != number + 1):
            tell(f"line {number} is left out, since it looks like {what}.")
            continue
        cells += [""] * (len(headings) - len(cells) if ragged else 0)
        own = _unspilt(cells)
        kept = {
            key: str(cell)
            for key, heading, cell, is_own in zip(keys, headings, cells, own, strict=False)
            if heading or is_own
        }
        extra = not ragged and any(map(str.strip, own[len(headings) :]))
        problem = "it has more cells than the header; quote a cell that holds the separator"
        yield Row(number, kept, problem if extra else None)
