"""Paying for work that no loop runs: a caller's conversation, or a voice note."""

import secrets
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from tuppence.config.settings import Settings
from tuppence.core.commits import Commit, NewAlert, Receipt
from tuppence.core.controls import Overrides
from tuppence.core.conversations import Proxied, ReplyLink
from tuppence.core.holds import Doubted, Granted, HoldRequest, Refused, Settlement
from tuppence.core.journal.events import JournalEvent
from tuppence.core.text import redact, well_formed
from tuppence.gateway.spend import Overridden

T = TypeVar("T")


class Committer(Protocol):
    async def commit(self, commit: Commit) -> Receipt: ...


class ConversationPayer:
    def __init__(self, task_id: str, proxied: Proxied, settings: Settings, ledger: Committer) -> None:
        self.task_id, self.config = task_id, settings.config
        self.overrides: Overrides | None = None
        """The overrides under which the next call is planned."""
        self.cost_nanousd = 0
        self.has_held = False
        self._proxied, self._settings, self._ledger = proxied, settings, ledger
        self._held_nanousd = 0
        self._settlements: list[Settlement] = []
        self._events: list[JournalEvent] = []
        self._alerts: list[NewAlert] = []

    def new_attempt_id(self) -> str:
        return f"{self.task_id}-{secrets.token_hex(6)}"

    async def hold(self, request: HoldRequest) -> Granted | Refused | Doubted:
        """Recorded events wait for the final commit, since a refused hold may leave no task to store them in."""
        settlements, self._settlements = tuple(self._settlements), []
        commit = Commit(self.task_id, 0, 0, settlements, (), request, (), self.overrides, self._proxied)
        verdict = (await self._ledger.commit(commit)).hold
        if not isinstance(verdict, Granted | Refused | Doubted):
            raise Overridden
        if isinstance(verdict, Granted):
            self.has_held, self._held_nanousd = True, verdict.nanousd
        return verdict

    def settle(self, settlement: Settlement) -> None:
        self._settlements.append(settlement)
        self.cost_nanousd += settlement.cost_nanousd or self._held_nanousd * (
            settlement.outcome == "presumed"
        )

    async def wait_for(self, request: Coroutine[Any, Any, T], is_paid: bool) -> T:
        """Never interrupted: the request runs to its end even if its caller leaves."""
        return await request

    @asynccontextmanager
    async def idling(self) -> AsyncIterator[None]:
        if self._settlements:
            await self.commit()
        yield

    def record(self, event: JournalEvent) -> None:
        self._events.append(event)

    def alert(self, kind: str, message: str, cause: tuple[str, ...] = ()) -> None:
        self._alerts.append((kind, message, cause))

    def scrub(self, text: str) -> str:
        return redact(well_formed(text), self._settings.secrets.values())

    async def commit(self, link: ReplyLink | None = None) -> Receipt:
        settlements, events, alerts = tuple(self._settlements), tuple(self._events), tuple(self._alerts)
        self._settlements, self._events, self._alerts = [], [], []
        proxied = replace(self._proxied, links=(link,) if link else ())
        return await self._ledger.commit(
            Commit(self.task_id, 0, 0, settlements, events, None, alerts, None, proxied)
        )
