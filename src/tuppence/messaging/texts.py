"""Builds the messages about alerts and tasks. They are plain text, so nothing can be taken for markup."""

import hashlib
import sqlite3
from collections.abc import Iterator
from dataclasses import replace

from tuppence.core.text import exactly, shorten
from tuppence.core.views import Question, Task
from tuppence.messaging.outbox import OutboxMessage
from tuppence.messaging.places import is_chat
from tuppence.service.descriptions import summary

TITLE_CHARS = 80
MAX_UNITS = 4096
"""Telegram's limit on a message's length, which it counts in UTF-16."""
MAX_PARTS = 25
CHOICES = {
    "approval": {"approve": "Approve", "deny": "Deny"},
    "unknown_outcome": {"happened": "It happened", "again": "It did not: run it"},
}


def about_task(channel: str, message_id: str, task: Task) -> list[OutboxMessage]:
    lead = [] if task.status == "done" else [f"{task.status}: {task.reason}"]
    text = "\n\n".join(
        filter(None, (*lead, None if task.question else task.answer, *task.notices, summary(task)))
    )
    kind, title = task.question.type if task.question else "result", shorten(task.title, TITLE_CHARS)
    return _with_question(OutboxMessage(channel, message_id, text, kind, task.id, title=title), task)


def about_alert(channel: str, message_id: str, alert: sqlite3.Row, task: Task | None) -> list[OutboxMessage]:
    message = OutboxMessage(
        channel, message_id, alert["message"], alert["kind"], alert["task_id"], at=alert["at"]
    )
    return _with_question(message, task) if is_chat(channel) else [message]


def split_message(message: OutboxMessage) -> list[OutboxMessage]:
    """For a chat. The buttons go under the last part, and not at all if any text had to be left out."""
    if not is_chat(message.channel):
        return [message]
    parts, buttons = [*_split(message.text)], message.buttons
    if len(parts) > MAX_PARTS:
        parts = [*parts[: MAX_PARTS - 1], f"The rest is too long for a chat. See task {message.task_id}."]
        buttons = ()
    return [
        replace(
            message, id=f"{message.id}.{number}", text=part, buttons=buttons if number == len(parts) else ()
        )
        for number, part in enumerate(parts, 1)
    ]


def question_digest(question: Question) -> str:
    """Short enough for a button, and different for each question, so that an old button answers no new one."""
    return hashlib.sha256(question.id.encode()).hexdigest()[:12]


def _with_question(message: OutboxMessage, task: Task | None) -> list[OutboxMessage]:
    if task is None or (question := task.question) is None:
        return split_message(message)
    call = f"{question.tool} {exactly(question.arguments)}"
    choices = CHOICES[question.type].items()
    buttons = tuple((label, f"{choice} {question_digest(question)} {task.id}") for choice, label in choices)
    return split_message(replace(message, text=f"{message.text}\n\n{call}", buttons=buttons))


def _split(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        encoded = text[start : start + MAX_UNITS].encode("utf-16-le")
        part = encoded[: 2 * MAX_UNITS].decode("utf-16-le", "ignore")
        if start + len(part) < len(text):
            half = len(part) // 2
            part = part[: part.rfind("\n", half) + 1 or part.rfind(" ", half) + 1 or None]
        start += len(part)
        if part.strip():
            yield part
