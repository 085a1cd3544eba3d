"""A task's journal in plain words, for the console."""

import sqlite3
from collections.abc import Iterator

from tuppence.console.views import Timeline, TimelineEntry
from tuppence.core.money import to_usd
from tuppence.core.views import Event
from tuppence.service.descriptions import describe
from tuppence.store.reader import Reader, task_row

DETAIL_CHARS = 20_000


def timeline(db: sqlite3.Connection, task_id: str, after_seq: int) -> Timeline:
    reader = Reader(db)
    reader.place(task_id)
    events = reader.events(task_id, after_seq)
    last_seq = max((event.seq or 0 for event in events), default=after_seq)
    more = last_seq < task_row(db, task_id)["last_seq"] and bool(events)
    return Timeline(entries=[*_entries(events)], last_seq=last_seq, more=more)


def _entries(events: list[Event]) -> Iterator[TimelineEntry]:
    for event in events:
        if line := "was asked" if event.type == "submitted" else describe(event):
            data, detail = event.data, _detail(event)
            yield TimelineEntry(
                seq=event.seq or 0,
                at=data["at"],
                type=event.type,
                line=line,
                detail=detail[:DETAIL_CHARS] if detail not in line else None,
                cost_usd=to_usd(data["cost_nanousd"]) if event.type == "charged" else None,
                task_id=data.get("task_id"),
            )


def _detail(event: Event) -> str:
    data = event.data
    match event.type:
        case "submitted":
            return str(data["request"]["prompt"])
        case "reply":
            calls = (f"{call['name']} {call['arguments']}" for call in data["message"]["tool_calls"])
            return "\n".join(filter(None, (data["message"]["text"], *calls)))
    return str(data.get("content") or data.get("text") or "")
