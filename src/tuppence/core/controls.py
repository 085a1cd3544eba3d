"""What steers tasks from outside: the operator's overrides, and the health of tools and providers."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pydantic import TypeAdapter

from tuppence.core.requests import Tier

DEFAULT_PROFILE = "(none)"


@dataclass(frozen=True, slots=True)
class Overrides:
    """The ledger keeps these, and sends them with every receipt."""

    paused: bool = False
    tier: Tier | None = None
    disabled_tools: tuple[str, ...] = ()
    retries_to_human: bool = False
    surge: bool = False
    """Set by the ledger itself while paid calls come at an unusual rate."""


@dataclass(frozen=True, slots=True)
class Breaker:
    failures: int = 0
    last_failure_at: float = 0
    cause: str = ""
    open_until: float | None = None
    """Once that time has passed it stays open, for all but one probe."""
    holder: str | None = None
    """The one call that may pass: the probe, or the one that opened it and is using up its retries."""
    held_until: float = 0
    for_all: bool = False
    """A tool's health check opened it, so it bars every key too."""


LevelName: TypeAlias = Literal["full", "cautious", "supervised", "paused"]


@dataclass(frozen=True, slots=True)
class Level:
    name: LevelName = "full"
    reason: str = ""
    until: float = 0


@dataclass(frozen=True, slots=True)
class ToolCallRecord:
    key: str
    tool: str
    at: float
    failed: bool


@dataclass(frozen=True, slots=True)
class Health:
    """Breakers by `tool:NAME`, `provider:NAME` or `model:NAME`, and levels by profile, where anything is amiss."""

    version: int = 0
    """From the monotonic clock, which the actors share, being on one node, and which outlasts their restarts."""
    breakers: dict[str, Breaker] = field(default_factory=dict)
    levels: dict[str, Level] = field(default_factory=dict)
    windows: dict[str, tuple[ToolCallRecord, ...]] = field(default_factory=dict)
    """Each profile's last tool calls, from which its level follows."""

    def level(self, scope: str, now: float) -> Level:
        level = self.levels.get(scope, Level())
        return level if now < level.until else Level()


def owned(name: str, key_name: str | None) -> str:
    """The name, scoped to a key. Each key has its own levels and tool breakers, so that its faults slow nobody else."""
    return f"{name} (key {key_name})" if key_name else name


HEALTH = TypeAdapter(Health)
