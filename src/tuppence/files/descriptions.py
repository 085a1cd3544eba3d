"""A task's files as lines of text, for the CLI and Telegram."""

from tuppence.core.text import count
from tuppence.files.views import ChangedFile, Files, Undone

NAMED = 5
"""The most files that a summary names."""
INFERRED = (
    "* Found changed after a call that does not name it. A person's edit just then would look the same."
)


def shown(path: str) -> str:
    return path if path.isprintable() else ascii(path)


def _name(file: ChangedFile) -> str:
    name = shown(file.path) + {"folder": "/", "link": " (a link)"}.get(file.type, "")
    return f"{shown(file.renamed_from)} → {name}" if file.renamed_from else name


def row(file: ChangedFile) -> tuple[str, str, str]:
    change = file.change + "*" * file.inferred + " (in doubt)" * bool(file.doubt) + " (undone)" * file.undone
    return change, _name(file), "" if file.size is None else count(file.size, "byte")


def footnotes(listing: Files | Undone) -> list[str]:
    is_inferred = isinstance(listing, Files) and any(file.inferred for file in listing.files)
    return [
        *[f"And {listing.more:,} more."] * bool(listing.more),
        *[f"Not shown: {count(listing.protected, 'file')} that may hold secrets."] * bool(listing.protected),
        *[INFERRED] * is_inferred,
        *(f"Note: {note}." for note in listing.notes),
    ]


def names(listing: Files) -> str:
    """Such as "created a.txt, b.txt; changed c.py; and 3 more"."""
    by_change: dict[str, list[str]] = {}
    for file in listing.files[:NAMED]:
        by_change.setdefault(file.change, []).append(_name(file))
    more = len(listing.files[NAMED:]) + listing.more + listing.protected
    parts = [f"{change} {', '.join(paths)}" for change, paths in by_change.items()]
    rest = f"and {more:,} more" if parts else f"changed {count(more, 'protected file')}"
    return "; ".join([*parts, *[rest] * bool(more)])


def summary(listing: Files) -> list[str]:
    """For a task that has come to rest. Nothing, if it changed no file."""
    task_id = listing.task_id
    if not (listing.files or listing.protected):
        return []
    if all(file.undone for file in listing.files) and listing.files:
        return [f"Files, since undone: {names(listing)}"]
    commands = [f"tuppence download {task_id}"] * any(file.size is not None for file in listing.files)
    commands += [f"tuppence {name} {task_id}" for name in ("diff", "undo")]
    doubt = f" (not complete; see tuppence files {task_id})" * (not listing.complete)
    return [f"Files: {names(listing)}{doubt}", f"To get, see or revert them: {' · '.join(commands)}"]


def undone(outcome: Undone) -> list[str]:
    total = len(outcome.reverted) + outcome.more + outcome.protected
    headline = f"Reverted {count(total, 'change')}." if total else "Nothing was reverted."
    is_settled = outcome.complete and not total
    kept = [f"What it removed or overwrote is kept in {outcome.kept_in}"] * bool(outcome.kept_in)
    return ["There is nothing to undo." if is_settled else headline, *kept, *footnotes(outcome)]
