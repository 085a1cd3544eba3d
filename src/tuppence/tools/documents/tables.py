"""A table as text."""

from collections.abc import Iterable, Sequence


class Spill(str):
    """The text of a merged cell, in a column to the right of its first."""


def table_text(rows: Iterable[Sequence[str]]) -> str:
    """A line for each row, with bars between the cells. Empty rows and columns are left out."""
    filled = [row for row in rows if any(map(str.strip, row))]
    used = sorted({at for row in filled for at, cell in enumerate(row) if cell.strip()})
    lines = ([_one_line(row[at]) for at in used if at < len(row)] for row in filled)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _one_line(cell: str) -> str:
    """A cell's lines are kept apart as Markdown does it, or `1` above `200` would read as one figure."""
    lines = (" ".join(line.split()) for line in cell.splitlines())
    return "<br>".join(filter(None, lines)).replace("|", "\\|")
