"""The record of each tool's latest calls: whether they failed, and how long they took."""

import sqlite3
from dataclasses import dataclass

from tuppence.core.journal.calibration import ToolRecord


@dataclass(frozen=True, slots=True)
class Sample:
    key: str
    tool: str
    failed: bool
    seconds: float


@dataclass(frozen=True, slots=True)
class AddSamples:
    samples: tuple[Sample, ...]
    kept: int
    """For each tool."""

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.executemany(
            "INSERT OR IGNORE INTO tool_samples (key, tool, failed, seconds, at) VALUES (?, ?, ?, ?, ?)",
            [(each.key, each.tool, each.failed, each.seconds, now) for each in self.samples],
        )
        db.executemany(
            "DELETE FROM tool_samples WHERE number IN"
            " (SELECT number FROM tool_samples WHERE tool = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
            [(tool, self.kept) for tool in {each.tool for each in self.samples}],
        )


def tool_record(db: sqlite3.Connection, tool: str, since: float) -> ToolRecord:
    query = "SELECT count(*), sum(failed), avg(seconds) FROM tool_samples WHERE tool = ? AND at >= ?"
    calls, failures, mean_s = db.execute(query, (tool, since)).fetchone()
    return ToolRecord(calls, failures or 0, mean_s or 0)
