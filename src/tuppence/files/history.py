"""A task's recorded changes, folded into one for each path."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tuppence.core.text import well_formed
from tuppence.files.entries import OPAQUE, Entry, relative, same
from tuppence.files.store import Row
from tuppence.tools.builtin.guarded_files import is_named_a_secret


@dataclass
class FileChange:
    root: str
    path: str
    rows: list[Row]
    runs: list[tuple[Entry | None, Entry | None]] = field(default_factory=list)
    """How it was before and after. There are several if someone else changed it between the task's calls."""

    @property
    def old(self) -> Entry | None:
        return self.runs[0][0]

    @property
    def new(self) -> Entry | None:
        return self.runs[-1][1]

    @property
    def name(self) -> str:
        return relative(self.path, self.root) or "."

    @property
    def label(self) -> str:
        """For a message."""
        return "a protected file" if self.is_secret else well_formed(self.name)

    @property
    def kinds(self) -> set[str]:
        return {entry.kind for run in self.runs for entry in run if entry}

    @property
    def is_opaque(self) -> bool:
        return bool(self.kinds & {*OPAQUE})

    @property
    def is_secret(self) -> bool:
        holds_one = any(entry and entry.secret for row in self.rows for entry in (row.old, row.new))
        return holds_one or is_named_a_secret(self.name)

    @property
    def doubt(self) -> str | None:
        """Why it may be someone else's."""
        return next(filter(None, (row.attribution.doubt for row in self.rows)), None)

    @property
    def is_inferred(self) -> bool:
        return any(row.attribution.inferred for row in self.rows)

    @property
    def is_undone(self) -> bool:
        return self.rows[-1].state == "undone"


def fold(rows: Iterable[Row]) -> list[FileChange]:
    """In the order of their paths. What was undone counts only if the task has not changed the path since."""
    changes: dict[str, FileChange] = {}
    for row in rows:
        change = changes.get(row.path)
        if change is None or (change.is_undone and row.state != "undone"):
            change = changes[row.path] = FileChange(row.root, row.path, [])
        change.rows.append(row)
        goes_on = change.runs and same(change.new, row.old)
        old = change.runs.pop()[0] if goes_on else row.old
        if not same(old, row.new):
            change.runs.append((old, row.new))
    return [change for _, change in sorted(changes.items()) if change.runs]


def renames(changes: Iterable[FileChange]) -> dict[str, FileChange]:
    """The deleted files whose content is now in a new one, by the new one's path."""
    plain = [c for c in changes if len(c.runs) == 1 and c.kinds == {"file"}]
    deleted = {c.old.digest or c.old.stamp: c for c in plain if c.old and c.old.size and not c.new}
    pairs = ((c.path, c.new.digest or c.new.stamp) for c in plain if c.new and not c.old)
    return {path: deleted.pop(content) for path, content in pairs if content in deleted}


def unrecorded(change: FileChange) -> str:
    """What to say of a change to a folder that is not looked into."""
    if "git" in change.kinds:
        return f"it made a commit or another change in {change.label}, which undo never touches"
    return f"what it changed in {'the workspace' if change.name == '.' else change.label} is not recorded"
