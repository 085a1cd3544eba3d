"""A workbook's sheets as a batch's tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile
from zlib import error as ZlibError

from tuppence.batch.rows import Line, Table
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.tools.documents.kinds import Unreadable, kind_of
from tuppence.tools.documents.packages import office_kind
from tuppence.tools.documents.workbook import Sheet, no_value, open_sheets

MAX_UNPACKED_BYTES = 500_000_000


@contextmanager
def sheets_of(path: Path, only: str | None) -> Iterator[dict[str, tuple[Table, int]]]:
    """Each with its number of hidden rows, which are left out. A hidden sheet is read only if it is named."""
    data = path.read_bytes()
    try:
        if (
            kind_of(str(path), data) != "office"
            or office_kind(BytesIO(data), MAX_UNPACKED_BYTES) != "workbook"
        ):
            raise BadZipFile("it is another kind of file")
        with open_sheets(data) as sheets:
            chosen = [
                each
                for each in sheets
                if (each.name.casefold() == only.casefold() if only else not each.is_hidden)
            ]
            if only and not chosen:
                names = [each.name for each in sheets]
                raise InvalidRequest(f"--sheet: {path} has no {only!r}; {suggest(only, names)}")
            yield {each.name: (partial(_lines, each), len(each.layout.hidden_rows)) for each in chosen}
    except Unreadable as error:
        raise InvalidRequest(f"{path} {error}") from None
    except (BadZipFile, ZlibError, KeyError, ValueError, TypeError, ParseError, ExpatError) as error:
        raise InvalidRequest(f"{path} is not a whole xlsx workbook ({error}); save it again as one") from None


def _lines(sheet: Sheet) -> Iterator[Line]:
    # A hidden column reaches a model only if the template names it.
    for number, cells, without_value in sheet.rows(with_hidden_columns=True):
        yield number, no_value(without_value) if without_value else cells
