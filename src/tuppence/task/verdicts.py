"""What a policy can decide. Each verdict carries its reason."""

from dataclasses import dataclass

from tuppence.core.journal.events import Asked
from tuppence.core.views import Status


@dataclass(frozen=True, slots=True)
class Halt:
    status: Status
    reason: str
    wake_at: float | None = None
    deadline: float | None = None
    asked: Asked | None = None
    """A subagent's question, which becomes the task's own if this is the halt that ends the run."""


@dataclass(frozen=True, slots=True)
class Nudge:
    text: str
    """Appended to the conversation."""
    reason: str


@dataclass(frozen=True, slots=True)
class Refuse:
    reason: str
    """The tool is not run, and the model gets this as its result."""


@dataclass(frozen=True, slots=True)
class Ask:
    reason: str
    """Why the call waits for a person's approval."""
    about: str = ""
    """Tells this question from others about the same call."""

    def id_for(self, key: str) -> str:
        return f"{key}-{self.about}" if self.about else key
