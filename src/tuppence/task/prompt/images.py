"""How many of the images in a history a model is sent."""

from collections.abc import Iterable
from dataclasses import replace

from tuppence.config.settings import Model
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import Message, ToolResult

UNSEEN = (
    "[You cannot see images. If the task needs one, get it as text or say so. Do not guess what it shows.]"
)


def image_limit(state: TaskState, model: Model) -> int:
    """The most in one request. Tuppence's own engines take only text."""
    most = model.traits.max_images if model.endpoint else 0
    return min(most, state.image_limits.get(model.name, most))


def without_images(history: Iterable[Message]) -> list[Message]:
    """For a model that cannot see. The state keeps the images, since another model may take over."""
    return [
        replace(message, content=f"{message.content}\n{UNSEEN}", images=())
        if isinstance(message, ToolResult) and message.images
        else message
        for message in history
    ]
