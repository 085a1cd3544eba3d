"""A folder as a batch's input: a row for each file."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from tuppence.batch.rows import FILE, Row
from tuppence.core.errors import InvalidRequest
from tuppence.core.text import as_typed

FILL_IN = "Extract each field from the attached document, exactly as it is given there."
"""The prompt where a schema says what is wanted."""
FILL_IN_KIND = "format"
"""It has no tools, which that prompt does not need and a stranger's document should not reach."""
_LEFT_BY_PROGRAMS = (".", "~$", "__macosx", "thumbs.db", "desktop.ini")


def folder_rows(folder: Path, own: Collection[Path]) -> Iterator[Row]:
    """Subfolders too, by name. Hidden files, Office's lock files and the batch's `own` files are passed over."""
    skipped = {path.resolve() for path in own}
    files = (path for path in _files(folder) if path.resolve() not in skipped)
    for number, path in enumerate(files, 1):
        problem = None if path.is_file() else "it is a link to a folder or to nothing, or not a regular file"
        yield Row(number, {FILE: as_typed(str(path.relative_to(folder)))}, problem, path)


def _files(folder: Path) -> Iterator[Path]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InvalidRequest(f"{folder} cannot be read: {error.strerror}") from None
    for entry in entries:
        if not entry.name.lower().startswith(_LEFT_BY_PROGRAMS):
            yield from _files(Path(entry)) if entry.is_dir(follow_symlinks=False) else [Path(entry)]
