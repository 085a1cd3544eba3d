"""Reading an xlsx workbook's cells as its sheets show them, a row at a time."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from typing import IO, Any
from xml.parsers import expat

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape

from tuppence.core.text import count, well_formed
from tuppence.tools.documents.kinds import MAX_TEXT_CHARS, Document, Extent, PastLimit
from tuppence.tools.documents.number_formats import shown
from tuppence.tools.documents.tables import Spill, table_text

MAX_CELLS = 300_000
"""In a workbook that is read whole, which would then be far longer than a model takes."""
MAX_COLUMNS = 16_384
NO_VALUE = "[formula with no value]"
_BUILT_IN = {
    44: '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)',
    47: "mm:ss.0",
    **dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], "[<1]hh:mm:ss;yyyy-mm-dd"),
}
"""The formats that a file names only by number, and that the library has wrong or lacks, as it does Asia's dates."""


@dataclass(slots=True)
class Layout:
    """What the library does not tell of a sheet that it streams."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merges: dict[int, list[tuple[int, int, int]]] = field(default_factory=lambda: defaultdict(list))
    """By their first row: their first and last columns, and their last row."""
    cells: int = 0
    formulas: int = 0
    zeros: int = 0
    """Formulas whose stored value is 0, which is what some programs write for one that they did not work out."""
    bare: set[str] = field(default_factory=set)
    """The cells whose formula has no stored value."""


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    is_hidden: bool
    layout: Layout
    cells: Any
    unsolved: str
    """What a formula shows that had no stored value, and could not be worked out."""

    def rows(self, with_hidden_columns: bool = False) -> Iterator[tuple[int, list[str], str | None]]:
        """Each visible row's number and visible cells, and the first of those whose formula has no value."""
        layout, merged = self.layout, list[tuple[int, int, int, str]]()
        hidden_columns = () if with_hidden_columns else layout.hidden_columns
        # Some programs record a wrong size, and the rows beyond it would be lost.
        self.cells.reset_dimensions()
        for number, row in enumerate(self.cells.iter_rows(), 1):
            texts = [_text(cell, self.cells.parent.epoch) for cell in row]
            for at in range(len(texts) if layout.bare else 0):
                if f"{get_column_letter(at + 1)}{number}" in layout.bare and texts[at] == self.unsolved:
                    texts[at] = NO_VALUE
            merged = [each for each in merged if each[2] >= number]
            merged += [
                (first, last, bottom, texts[first - 1])
                for first, last, bottom in layout.merges.get(number, ())
                if first <= len(texts)
            ]
            for first, last, _, text in merged if any(texts) else ():
                texts += [""] * (last - len(texts))
                lead = next((at for at in range(first, last) if at not in hidden_columns), last)
                texts[lead - 1 : last] = [text, *[Spill(text)] * (last - lead)]
            if number not in layout.hidden_rows:
                seen = {at: text for at, text in enumerate(texts, 1) if at not in hidden_columns}
                bare = (f"{get_column_letter(at)}{number}" for at, text in seen.items() if text == NO_VALUE)
                yield number, [*seen.values()], next(bare, None)


def read_workbook(data: bytes, extent: Extent) -> Document:
    parts, notices, chars, has_words = [], [], 0, False
    with open_sheets(data, MAX_CELLS) as sheets:
        for sheet in sheets:
            if sheet.is_hidden:
                parts.append(f"[The sheet {sheet.name} is hidden]")
                continue
            rows, bare = [], list[str]()
            for _, cells, without_value in sheet.rows():
                if any(cells):
                    rows.append(["" if isinstance(cell, Spill) else cell for cell in cells])
                    if (chars := chars + sum(map(len, rows[-1])) + len(cells)) > MAX_TEXT_CHARS:
                        raise PastLimit(f"holds over {MAX_TEXT_CHARS:,} characters; split it")
                bare += filter(None, [without_value])
            hidden = {"hidden row": sheet.layout.hidden_rows, "hidden column": sheet.layout.hidden_columns}
            left_out = "".join(f", without {count(len(each), noun)}" for noun, each in hidden.items() if each)
            parts.append(f"[Sheet {sheet.name}{left_out}]\n{table_text(rows)}".strip())
            has_words |= bool(rows)
            notices += [no_value(f"{sheet.name}!{cell}") for cell in bare[:1]]
    return Document("\n\n".join(parts), has_words=has_words, notices=tuple(notices))


def no_value(cell: str) -> str:
    return f"the formula in {cell} has no value yet; open the workbook and save it"


@contextmanager
def open_sheets(data: bytes, max_cells: int | None = None) -> Iterator[list[Sheet]]:
    """Formulas are worked out only if the program that wrote the file did not, as a spreadsheet would on opening it."""
    warnings.filterwarnings("ignore", module="openpyxl")
    with closing((reader := _reader(data)).wb):
        layouts: dict[str, Layout] = {}
        for sheet, link in reader.parser.find_sheets():
            if link.target in reader.valid_files:
                with reader.archive.open(link.target) as xml:
                    layouts[sheet.name] = _layout(
                        xml, max_cells, sum(each.cells for each in layouts.values())
                    )
        formulas, zeros = (
            sum(getattr(each, name) for each in layouts.values()) for name in ("formulas", "zeros")
        )
        book = reader.wb
        if any(each.bare for each in layouts.values()) or 0 < formulas == zeros:
            from formualizer import recalculate_xlsx_bytes

            with suppress(Exception):  # Then each such cell says that it has no value.
                book = _reader(recalculate_xlsx_bytes(data)["bytes"]).wb
        unsolved = "" if book is reader.wb else "#NAME?"
        with closing(book):
            yield [
                Sheet(each.title, each.sheet_state != "visible", layouts[each.title], each, unsolved)
                for each in book.worksheets
            ]


def _reader(data: bytes) -> Any:
    reader: Any = ExcelReader(BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.read()
    # The library would guess which numbers are dates, and lose the sign of a negative time.
    reader.wb._date_formats = set()
    return reader


def _text(cell: Any, epoch: datetime) -> str:
    if (value := cell.value) is None:
        return ""
    if isinstance(value, str):
        value = well_formed(unescape(value)).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return shown(value, _BUILT_IN.get(cell.style_array.numFmtId) or cell.number_format, epoch)


def _layout(xml: IO[bytes], max_cells: int | None, cells_before: int) -> Layout:
    layout, parser = Layout(), expat.ParserCreate(namespace_separator=" ")
    row, cell, formula, value = 0, dict[str, str](), False, list[str]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, cell, formula
        is_hidden = attributes.get("hidden") in ("1", "true")
        match tag.rpartition(" ")[2]:
            case "c":
                cell, formula = attributes, False
                value.clear()
            case "f":
                formula = True
            case "v" if formula:
                cell["v"] = ""
                parser.CharacterDataHandler = value.append
            case "row":
                row = int(attributes.get("r", row + 1))
                if is_hidden:
                    layout.hidden_rows.add(row)
            case "col" if is_hidden:
                layout.hidden_columns.update(
                    range(int(attributes["min"]), min(int(attributes["max"]), MAX_COLUMNS) + 1)
                )
            case "mergeCell":
                first, top, last, bottom = range_boundaries(attributes["ref"])
                if first and top and last and bottom:
                    layout.merges[top].append((first, last, bottom))

    def end(tag: str) -> None:
        name, parser.CharacterDataHandler = tag.rpartition(" ")[2], None
        if name in ("v", "is"):
            layout.cells += 1
            if max_cells and cells_before + layout.cells > max_cells:
                raise PastLimit(
                    f"has over {max_cells:,} cells; split it, or give its rows to `tuppence batch`"
                )
        elif name == "c" and formula:
            layout.formulas += 1
            layout.zeros += value == ["0"]
            if not value and ("v" not in cell or cell.get("t") != "str"):
                layout.bare.add(cell.get("r", ""))

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.ParseFile(xml)
    return layout
