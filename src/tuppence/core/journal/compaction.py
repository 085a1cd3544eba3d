"""What is left of compacted steps. It is journalled, so that the next compaction reads only the steps that it drops."""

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
    """By tool, with those that no entry is left of."""
    unlisted_writes: int = 0
    names: dict[str, float] = field(default_factory=dict)
    """Paths, ids and the like, each with its claim to a place."""
    summary: str = ""
