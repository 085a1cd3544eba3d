"""Reading an xlsx workbook's cells as the text that a spreadsheet shows."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from openpyxl import load_workbook

from tuppence.batch.rows import Line, Table
from tuppence.core.errors import InvalidRequest, suggest

MAX_UNPACKED_BYTES = 500_000_000


@contextmanager
def sheets_of(path: Path, only: str | None) -> Iterator[dict[str, Table]]:
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InvalidRequest(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes; save it as CSV")
        with (
            closing(load_workbook(path, read_only=True, data_only=True)) as values,
            closing(load_workbook(path, read_only=True)) as formulas,
        ):
            names = [sheet.title for sheet in values.worksheets]
            chosen = [name for name in names if only is None or name.casefold() == only.casefold()]
            if only and not chosen:
                raise InvalidRequest(f"--sheet: {path} has no {only!r}; {suggest(only, names)}")
            yield {name: partial(_lines, values[name], formulas[name]) for name in chosen}
    except (BadZipFile, KeyError, ParseError) as error:
        raise InvalidRequest(f"{path} is not a whole xlsx workbook ({error}); save it again as one") from None


def _lines(values: Any, formulas: Any) -> Iterator[Line]:
    # Some programs record a wrong size, and the rows beyond it would be lost.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for number, (row, written) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        pairs = zip(row, written, strict=True)
        if bare := next(
            (f for cell, f in pairs if f.data_type == "f" and cell.value is None and cell.data_type == "n"),
            None,
        ):
            yield number, f"the formula in {bare.coordinate} has no value yet; open the workbook and save it"
        else:
            yield number, [*map(_shown, row)]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return str(value)
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return str(value or "").replace("\r\n", "\n")
    form = cell.number_format or ""
    if form.endswith("%"):
        return f"{value * 100:.15g}%"
    if value == int(value):
        return f"{int(value):0{len(form)}d}" if re.fullmatch("0+", form) else str(int(value))
    return f"{value:.15g}"
