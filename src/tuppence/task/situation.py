"""The inputs of a policy: the task's situation, and the tool call that is proposed."""

from collections.abc import Callable
from dataclasses import dataclass

from tuppence.config.schema import Config
from tuppence.core.controls import Level, Overrides
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import Json
from tuppence.task.polled_calls import Polling
from tuppence.tools.base import Tool


@dataclass(frozen=True, slots=True)
class Situation:
    state: TaskState
    config: Config
    overrides: Overrides
    level: Level
    """The degradation level of the task's profile and key."""
    polling: Polling
    now: float
    outside_writes: Callable[["Intent"], int] = lambda _: 0
    """A call's number among its family's writes outside the workspace, since a person last approved one."""


@dataclass(frozen=True, slots=True)
class Intent:
    """A call that names a permitted tool and has valid arguments."""

    call_id: str
    key: str
    tool: Tool
    arguments: Json

    @property
    def name(self) -> str:
        return self.tool.spec.name
