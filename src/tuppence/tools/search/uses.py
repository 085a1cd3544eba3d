"""Stores the search queries after which a tool worked."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RecordUses:
    uses: Sequence[tuple[str, str]]
    """Each query and its tool."""
    kept_per_tool: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.executemany("INSERT OR REPLACE INTO tool_uses (query, tool) VALUES (?, ?)", self.uses)
        db.executemany(
            "DELETE FROM tool_uses WHERE id IN"
            " (SELECT id FROM tool_uses WHERE tool = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            [(tool, self.kept_per_tool) for tool in {tool for _, tool in self.uses}],
        )


def stored_uses(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Oldest first."""
    return [(query, tool) for query, tool in db.execute("SELECT query, tool FROM tool_uses ORDER BY id")]
