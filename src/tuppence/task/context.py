"""What a feature may use of a running task. Each function names the narrowest of these that it needs."""

import sqlite3
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeVar

from tuppence.config.schema import Config
from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Failure, Reply
from tuppence.core.controls import Overrides
from tuppence.core.holds import Refused
from tuppence.core.journal.events import JournalEvent
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import UserMessage
from tuppence.store.changes import Change
from tuppence.task.model_request import ModelRequest
from tuppence.task.polled_calls import Polling
from tuppence.task.prompt.layout import Prefix
from tuppence.task.prompt.notes import Notes
from tuppence.toolbox.catalogue import Catalogue
from tuppence.tools.base import ToolContext
from tuppence.tools.toolset import Toolset

T = TypeVar("T")


class Context(Protocol):
    """The task's state and its journal."""

    state: TaskState
    config: Config
    db: sqlite3.Connection
    """For reading."""

    @property
    def settings(self) -> Settings:
        """With only the models that the task may use."""

    def record(self, event: JournalEvent) -> None:
        """Apply an event now. It is stored with the next commit."""

    def notice(self, text: str) -> None:
        """Tell the user, once."""

    def scrub(self, text: str) -> str:
        """Remove secrets and invalid Unicode from outside text, so that it can be journalled."""

    def state_of(self, task_id: str) -> TaskState:
        """Another task's, such as its parent's, as far as that has been stored."""

    def memo(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that is made once, and kept in memory until this run of the task ends."""


class WithTools(Context, Protocol):
    catalogue: Catalogue

    @property
    def notes(self) -> Notes: ...

    @property
    def polling(self) -> Polling: ...

    @property
    def current_toolset(self) -> Toolset:
        """The toolset of the model that took the last step."""

    def toolset(self, model: Model | None) -> Toolset: ...

    async def tool_context(self, key: str) -> ToolContext:
        """The context for a call with this idempotency key. The first use creates the workspace."""


class WithModels(Context, Protocol):
    """One attempt at a model, paid for from the task's budget."""

    async def call_model(self, request: ModelRequest) -> Reply | Failure | Refused: ...

    async def ask_model(self, request: ModelRequest) -> str | None:
        """The reply's text, or None if it was unaffordable, failed or was cut off."""


class WithPrompt(Context, Protocol):
    """What the main model is sent."""

    def prefix(self, model: Model) -> Prefix: ...

    def opening(self, model: Model | None = None) -> UserMessage: ...

    def next_request(self, model: Model) -> tuple[ModelRequest, str]:
        """The next request, and the fingerprint of the segment that it belongs to."""


class WithLedger(Context, Protocol):
    """Storing, waiting, and what the ledger said in its last receipt."""

    @property
    def overrides(self) -> Overrides: ...

    @property
    def day_used(self) -> float: ...

    @property
    def is_degraded(self) -> bool:
        """Whether its profile is degraded."""

    async def flush(self) -> None: ...

    async def change(self, *changes: Change[T]) -> list[T]:
        """Write to a feature's own tables."""

    def interruptible(self, *, idle: bool = False) -> AbstractAsyncContextManager[None]:
        """For a wait that cancellation may cut short."""

    def idling(self) -> AbstractAsyncContextManager[None]:
        """For a wait with no hold open."""
