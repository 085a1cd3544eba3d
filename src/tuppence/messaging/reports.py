"""Filling the outbox from alerts, notifications and the tasks that places follow.

Each message is stored in the transaction that marks its cause as told, so that it is enqueued exactly once.
"""

import json
import sqlite3
from dataclasses import dataclass

from tuppence.config.schema import Config
from tuppence.config.settings import Settings
from tuppence.core.quiet import says_nothing
from tuppence.core.views import ACTIVE, Task
from tuppence.ledger.service import LedgerService
from tuppence.messaging import outbox, texts
from tuppence.messaging.config import DEFAULT
from tuppence.messaging.file_commands import with_files
from tuppence.messaging.outbox import Enqueue, OutboxMessage
from tuppence.messaging.places import channels_of, chat_channel, chat_of, is_chat
from tuppence.store.notifications import places_of
from tuppence.store.reader import Reader

ALERT = "alert-"
_LAST_END = "(SELECT max(seq) FROM events WHERE task_id = tasks.id AND type = 'ended')"


@dataclass(frozen=True, slots=True)
class MarkTold:
    task_id: str
    places: tuple[str, ...]
    seq: int
    is_over: bool

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        change = "DELETE FROM followers" if self.is_over else "UPDATE followers SET told_seq = :seq"
        rows = [{"seq": self.seq, "id": self.task_id, "place": place} for place in self.places]
        db.executemany(f"{change} WHERE task_id = :id AND place = :place", rows)


def has_unsent(db: sqlite3.Connection) -> bool:
    sources = (outbox.new_alerts, outbox.new_notifications, _tasks_to_report, outbox.next_tries)
    return any(source(db) for source in sources)


async def enqueue_all(settings: Settings, db: sqlite3.Connection, ledger: LedgerService) -> None:
    config = settings.config
    if alerts := outbox.new_alerts(db):
        messages = [message for alert in alerts for message in _about_alert(config, db, alert)]
        await ledger.change(Enqueue(tuple(messages), alerts[-1]["number"]))
    if rows := outbox.new_notifications(db):
        messages = [message for row in rows for message in _about_notification(config, row)]
        await ledger.change(Enqueue(tuple(messages), notifications=tuple(row["id"] for row in rows)))
    for task_id, names, seq in _tasks_to_report(db):
        task, places = Reader(db).task(task_id), tuple(json.loads(names))
        # A task that has run again since the query is left for the next round, which has its new end.
        if task.status not in ACTIVE and _last_end(db, task_id) == seq:
            channels = channels_of(config, (place for place in places if _is_news(task, place)))
            messages = []
            for channel in channels:
                told = await with_files(settings.home, db, task, is_chat(channel))
                messages += texts.about_task(channel, f"{task_id}-{seq}", told)
            is_over = task.status in ("done", "cancelled")
            await ledger.change(Enqueue(tuple(messages)), MarkTold(task_id, places, seq, is_over))


def _is_news(task: Task, place: str) -> bool:
    """Only someone in a chat is waiting to hear that a task was put off or cancelled, or has found nothing."""
    if task.status == "done":
        is_silent = says_nothing(task.answer or "") and not texts.is_reminder(task)
        return not is_silent or (is_chat(place) and task.origin.is_person)
    return (is_chat(place) and not task.is_biding_time) or task.status not in ("deferred", "cancelled")


def _about_alert(config: Config, db: sqlite3.Connection, alert: sqlite3.Row) -> list[OutboxMessage]:
    if not (channels := channels_of(config, [DEFAULT])):
        return []
    task = Reader(db).task(alert["task_id"]) if alert["task_id"] else None
    told = channels_of(config, places_of(db, task.id)) if task else []
    if task and alert["kind"] == "ask":
        if task.question is None or task.question.type != "ask":
            return []
        # A question that has gone to its own places comes here too only if they cannot take the answer.
        channels = [each for each in channels if not told or (is_chat(each) and not any(map(is_chat, told)))]
    chats_told = {chat_channel(chat_of(each)[0]) for each in told if is_chat(each)}
    return [
        message
        for channel in channels
        if channel not in {*told, *chats_told}
        for message in texts.about_alert(channel, f"{ALERT}{alert['number']}", alert, task)
    ]


def _about_notification(config: Config, row: sqlite3.Row) -> list[OutboxMessage]:
    return [
        part
        for channel in channels_of(config, json.loads(row["places"]))
        for part in texts.split_message(
            OutboxMessage(channel, row["id"], row["text"], "message", at=row["at"], title=row["title"])
        )
    ]


def _tasks_to_report(db: sqlite3.Connection) -> list[tuple[str, str, int]]:
    """Each task that has come to rest since its places were last told: its id, those as JSON, and the event's seq."""
    return db.execute(
        f"SELECT task_id, json_group_array(place), {_LAST_END} AS ended"
        " FROM followers CROSS JOIN tasks ON tasks.id = task_id"
        " WHERE status NOT IN ('queued', 'running') AND last_seq > told_seq AND ended > told_seq"
        " GROUP BY task_id ORDER BY number"
    ).fetchall()


def _last_end(db: sqlite3.Connection, task_id: str) -> int:
    return int(db.execute(f"SELECT {_LAST_END} FROM tasks WHERE id = ?", (task_id,)).fetchone()[0])
