"""What one of the bot's commands is given, and what it may reply."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tuppence.client import AsyncClient
from tuppence.config.settings import Settings
from tuppence.core.errors import NotFound
from tuppence.ledger.service import LedgerService
from tuppence.messaging import chats

MAX_FILE_BYTES = 20_000_000
"""For a file to or from the bot. Telegram hands a bot none that is larger."""


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    content: bytes


Reply: TypeAlias = str | Sequence[str | Document]


@dataclass(frozen=True, slots=True)
class CommandCall:
    id: str
    """The same each time that Telegram delivers the message."""
    channel: str
    """The chat or topic. It may stand in a `notify` that the service makes itself."""
    text: str
    """What follows the command's name."""
    client: AsyncClient
    """With the operator's token."""
    db: sqlite3.Connection
    ledger: LedgerService
    settings: Settings

    @property
    def words(self) -> list[str]:
        return self.text.split()

    def last_task_id(self) -> str:
        """Of the task that this chat last heard of."""
        if (task_id := chats.last_task_told(self.db, self.channel)) is None:
            raise NotFound("this chat has had no task yet; give one's id")
        return task_id
