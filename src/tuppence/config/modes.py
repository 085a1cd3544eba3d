"""A policy's mode: `on` applies its decision, `shadow` only journals it, and `off` does neither."""

from typing import Protocol

from tuppence.config.schema import Config
from tuppence.core.journal.events import Decided, JournalEvent


class Recorder(Protocol):
    config: Config

    def record(self, event: JournalEvent) -> None: ...


def applies(
    task: Recorder,
    policy: str,
    reason: str,
    *,
    has_own_event: bool = False,
    stops: bool = False,
    model: str | None = None,
) -> bool:
    """Journal a decision, and say whether to act on it. With `has_own_event`, the caller journals one that applies."""
    mode = task.config.mode(policy)
    if mode == "shadow" or (mode == "on" and not has_own_event):
        task.record(Decided(policy, reason, applied=mode == "on", stops=stops, model=model))
    return mode == "on"
