"""The snapshot of compacted steps. It is journalled, so that the next compaction reads only the steps that it drops."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class LogEntry:
    """One call, or one reply without calls."""

    id: str
    kind: Literal["doubt", "write", "error", "read", "reply"]
    action: str
    outcome: str = ""


@dataclass(frozen=True, slots=True)
class Snapshot:
    entries: tuple[LogEntry, ...] = ()
    calls: dict[str, int] = field(default_factory=dict)
    """The number of calls by tool, including those whose entries were dropped."""
    unlisted_writes: int = 0
    names: dict[str, float] = field(default_factory=dict)
    """Paths, ids and the like, each with a score that decides which are kept."""
    summary: str = ""
