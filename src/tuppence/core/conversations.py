"""What the ledger keeps of a conversation that a caller runs itself, through the compatible endpoints."""

from dataclasses import dataclass

from tuppence.core.origins import PERSON, Origin

KIND = "proxy"


@dataclass(frozen=True, slots=True)
class Counted:
    """The provider's count of a request, which a later one that extends it need not bound again."""

    digest: str
    messages: int
    tokens: int


@dataclass(frozen=True, slots=True)
class ReplyLink:
    """Links a reply, which the caller will send back as history, to its conversation."""

    digest: str
    task_id: str
    asked: str
    """What the caller wrote as its model."""
    model: str | None = None
    counted: Counted | None = None


@dataclass(frozen=True, slots=True)
class Proxied:
    """Marks a commit as a conversation's. Such a task has no loop, and so no epoch."""

    opening: str = ""
    """Its title, should the commit be its first."""
    key_id: str | None = None
    limit_nanousd: int | None = None
    links: tuple[ReplyLink, ...] = ()
    origin: Origin = PERSON
