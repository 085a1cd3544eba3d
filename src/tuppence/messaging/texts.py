"""Builds the messages about alerts and tasks. They are plain text, so nothing can be taken for markup."""

import hashlib
import sqlite3
from collections.abc import Iterator
from dataclasses import replace

from tuppence.core.text import exactly, shorten
from tuppence.core.views import Question, Task
from tuppence.messaging.config import WEBHOOK
from tuppence.messaging.incoming import MAX_UNITS
from tuppence.messaging.outbox import OutboxMessage
from tuppence.messaging.places import is_chat
from tuppence.service.descriptions import advice, asked, summary

TITLE_CHARS = 80
MAX_PARTS = 25
CHOICES = {
    "approval": {"approve": "Approve", "deny": "Deny"},
    "unknown_outcome": {"happened": "It happened", "again": "It did not: run it"},
}


def is_reminder(task: Task) -> bool:
    """Its answer is a person's own words, and no model's."""
    return task.status == "done" and not task.steps


def about_task(channel: str, message_id: str, task: Task) -> list[OutboxMessage]:
    """A chat gets buttons, and any other place the command that goes on."""
    question, title = task.question, shorten(task.origin.name or task.title, TITLE_CHARS)
    kind = question.type if question else "result" if task.status == "done" else "stopped"
    footer = " · ".join(filter(None, (None if is_reminder(task) else summary(task), task.origin.label)))
    message = OutboxMessage(channel, message_id, "", kind, task.id, title=title)
    if question and question.type == "ask":
        how = "Your next message is the answer." if is_chat(channel) else advice(task)[-1]
        text = f"{asked(question)}\n\n{how}\n{footer}"
        return split_message(replace(message, text=text, buttons=_buttons(task), question=question.id))
    lead = None if task.status == "done" else f"{task.status}: {task.reason}"
    text = "\n\n".join(filter(None, (lead, None if question else task.answer, *task.notices, footer)))
    return _with_next_step(replace(message, text=text), task)


def about_alert(channel: str, message_id: str, alert: sqlite3.Row, task: Task | None) -> list[OutboxMessage]:
    text, kind = alert["message"], alert["kind"]
    if task and kind == "ask":
        return about_task(channel, message_id, task)
    title = f"Alert: {shorten(text, TITLE_CHARS)}"
    message = OutboxMessage(channel, message_id, text, kind, alert["task_id"], at=alert["at"], title=title)
    return [message] if channel == WEBHOOK else _with_next_step(message, task)


def split_message(message: OutboxMessage) -> list[OutboxMessage]:
    """For a chat. The buttons go under the last part, and not at all if any text had to be left out."""
    if not is_chat(message.channel):
        return [message]
    parts, buttons = [*_split(message.text)], message.buttons
    if len(parts) > MAX_PARTS:
        where = f" See task {message.task_id}." if message.task_id else ""
        parts, buttons = [*parts[: MAX_PARTS - 1], f"The rest is too long for a chat.{where}"], ()
    return [
        replace(
            message, id=f"{message.id}.{number}", text=part, buttons=buttons if number == len(parts) else ()
        )
        for number, part in enumerate(parts, 1)
    ]


def question_digest(question: Question) -> str:
    """Short enough for a button, and different for each question, so that an old button answers no new one."""
    return hashlib.sha256(question.id.encode()).hexdigest()[:12]


def choices(question: Question) -> dict[str, str]:
    """The labels of its buttons, by what each sends back."""
    return CHOICES.get(question.type) or {str(number): each for number, each in enumerate(question.options)}


def _buttons(task: Task) -> tuple[tuple[str, str], ...]:
    assert task.question is not None
    digest = question_digest(task.question)
    return tuple((label, f"{choice} {digest} {task.id}") for choice, label in choices(task.question).items())


def _with_next_step(message: OutboxMessage, task: Task | None) -> list[OutboxMessage]:
    if task is None or task.status == "done" or (task.question and task.question.type == "ask"):
        return split_message(message)
    call = f"{task.question.tool} {exactly(task.question.arguments)}" if task.question else None
    whose = f"This task is under the key {exactly(task.key)}." if task.key and task.question else None
    how = () if is_chat(message.channel) else advice(task)[1:][-1:]
    text = "\n\n".join(filter(None, (message.text, call, whose, *how)))
    return split_message(replace(message, text=text, buttons=_buttons(task) if task.question else ()))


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
