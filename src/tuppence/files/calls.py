"""The tool calls that are open, and which of them made a change."""

import fcntl
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from tuppence.files.entries import Entry, folders_above, is_within, relative
from tuppence.files.store import Attribution, Store

PULSE_S = 0.25
"""How often a call touches its file. After a crash, that tells until when it ran."""
LONG_CALL_S = 5
"""While a call runs for longer than this, a person may well save a file."""

SHARED = "another task's command was running when it changed"
LATE = "it changed after a crash had cut the task's call short"
UNNAMED = f"it changed during a call of over {LONG_CALL_S} s that does not name it"


@dataclass(frozen=True)
class OpenCall:
    id: str
    task_id: str
    family: str
    """The same for a task and its subagents."""
    root: str
    reach: Sequence[str]
    protected: Sequence[str]
    arguments: str
    began_at: float = 0
    died_at: float | None = None

    @property
    def is_exact(self) -> bool:
        return self.root not in self.reach

    def covers(self, path: str, is_opaque: Callable[[str], bool]) -> bool:
        """Whether its own scans look at this path."""
        if path == self.root or not is_within(path, self.root):
            return False
        unseen = [folder for folder in folders_above(path, self.root) if is_opaque(folder)]
        return any(
            is_within(top, path) or (is_within(path, top) and not any(is_within(f, top) for f in unseen))
            for top in self.reach
        )

    def names(self, path: str, is_edit: bool) -> bool:
        """A command that names a folder may well make or remove what is in it, but seldom edits that."""
        if any(is_within(top, path) for top in self.reach):
            return True
        parts = relative(path, self.root).split("/")
        return any({*_words(part)} <= self._named for part in (parts[-1:] if is_edit else parts))

    @cached_property
    def _named(self) -> set[str]:
        return {*_words(self.arguments)}


def owners(
    calls: Sequence[OpenCall],
    path: str,
    old: Entry | None,
    new: Entry | None,
    changed_at: Callable[[], float],
    now: float,
) -> list[tuple[OpenCall, Attribution]]:
    """Of the calls that cover a path, those that may have changed it."""
    is_edit = bool(old and new)
    running = [
        call
        for call in calls
        # A removal leaves no time of its own, and undoing it overwrites nothing.
        if call.died_at is None or (new is None and call.names(path, is_edit)) or changed_at() <= call.died_at
    ]
    likely = running or calls
    likely = [call for call in likely if call.is_exact] or likely
    naming = [call for call in likely if call.names(path, is_edit)]
    families = {call.family: call for call in naming or likely}

    def doubt(call: OpenCall) -> str | None:
        if len(families) > 1:
            return SHARED
        if not running:
            return LATE
        return UNNAMED if not naming and (call.died_at or now) - call.began_at > LONG_CALL_S else None

    return [(call, Attribution(not naming, doubt(call))) for call in families.values()]


def pulse_file(folder: Path, call_id: str) -> Path:
    """The call's process holds a lock on it, which the system lifts when that dies."""
    return folder / f"{call_id}.call"


def open_calls(store: Store) -> list[OpenCall]:
    return [OpenCall(**json.loads(text)) for (text,) in store.db.execute("SELECT call FROM calls").fetchall()]


def with_death(store: Store, call: OpenCall) -> OpenCall:
    path = pulse_file(store.folder, call.id)
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return replace(call, died_at=path.stat().st_mtime + 2 * PULSE_S)
    except BlockingIOError:
        return call
    except FileNotFoundError:
        return replace(call, died_at=call.began_at)


def add_call(store: Store, call: OpenCall) -> None:
    store.db.execute("INSERT INTO calls VALUES (?, ?)", (call.id, json.dumps(asdict(call))))


def remove_call(store: Store, call: OpenCall) -> None:
    store.db.execute("DELETE FROM calls WHERE id = ?", (call.id,))
    pulse_file(store.folder, call.id).unlink(missing_ok=True)


def _words(text: str) -> list[str]:
    return re.findall(r"[\w.-]+", text) or [text]
