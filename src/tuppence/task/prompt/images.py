"""Which of the images in a conversation a model is sent."""

import sqlite3
from collections.abc import Iterable
from dataclasses import replace

from tuppence.config.settings import Model
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import AssistantMessage, Message, ToolResult, UserMessage
from tuppence.store.attachments import loaded

UNSEEN = (
    "[You cannot see images. If the task needs one, get it as text or say so. Do not guess what it shows.]"
)
NO_SIGHT = "no configured model can see images; add one that can, or send text"


def image_limit(state: TaskState, model: Model) -> int:
    """The most in one request."""
    return min(model.max_images, state.image_limits.get(model.name, model.max_images))


def sees_attachments(state: TaskState, model: Model) -> bool:
    return not state.request.files or len(state.request.images) <= image_limit(state, model)


def without_images(messages: Iterable[Message]) -> list[Message]:
    """For a model that cannot see. The state keeps the images, since another model may take over."""
    return [
        each if isinstance(each, AssistantMessage) or not each.images else _unseen(each) for each in messages
    ]


def with_attached_images(messages: Iterable[Message], db: sqlite3.Connection) -> list[Message]:
    """The state holds only their digests."""
    return [
        replace(each, images=tuple(loaded(db, image) for image in each.images))
        if isinstance(each, UserMessage) and each.images
        else each
        for each in messages
    ]


def _unseen(message: UserMessage | ToolResult) -> Message:
    if isinstance(message, UserMessage):
        return UserMessage(f"{message.text}\n{UNSEEN}")
    return replace(message, content=f"{message.content}\n{UNSEEN}", images=())
