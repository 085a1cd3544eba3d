"""The ledger for many callers on one event loop: it queues blocked holds, and wakes the watchers of tasks."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar
from weakref import WeakValueDictionary

from tuppence.core.commits import Claim, Commit, NewAlert, Receipt
from tuppence.core.errors import Unavailable
from tuppence.core.holds import Blocked, Caps
from tuppence.core.journal.events import Planned
from tuppence.core.keys import Key
from tuppence.core.origins import PERSON, Origin
from tuppence.core.parking import CallResult, Wave, WaveOutcome
from tuppence.core.requests import AnswerRequest, ApprovalRequest, OverrideRequest, ResumeRequest, TaskRequest
from tuppence.ledger.transactions import TaskPlacement, Transactions
from tuppence.ledger.views import Invoice, Reconciled
from tuppence.store.changes import Change

T = TypeVar("T")

RECHECK_S = 5.0
"""How often waiting holds are tried when nothing is settled, since midnight makes room too."""


@dataclass(slots=True)
class _Waiter:
    commit: Commit
    receipt: asyncio.Future[Receipt]
    blocked: Blocked


class LedgerService:
    def __init__(self, transactions: Transactions) -> None:
        self._transactions = transactions
        self._waiters: dict[str, _Waiter] = {}
        """By attempt, in order of arrival."""
        self._changes: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._recheck: asyncio.TimerHandle | None = None

    async def commit(self, commit: Commit) -> Receipt:
        """Apply a commit. Its hold is granted or refused, after a wait if only other holds are in the way."""
        receipt = self._transactions.commit(commit, behind=self._behind())
        if commit.hold is None or not isinstance(receipt.hold, Blocked):
            self._changed(commit.task_id)
            return receipt
        future = asyncio.get_running_loop().create_future()
        # A repeated commit keeps the place of the first.
        waiter = self._waiters.setdefault(
            commit.hold.attempt_id,
            _Waiter(replace(commit, settlements=(), events=()), future, receipt.hold),
        )
        self._changed(commit.task_id)
        return await asyncio.shield(waiter.receipt)

    async def commit_all(self, commits: Sequence[Commit]) -> list[Receipt]:
        """Never waits. A commit whose hold is blocked is then sent again alone, to wait its turn."""
        receipts = self._transactions.commit_all(commits, self._behind())
        self._changed(*(commit.task_id for commit in commits))
        return receipts

    async def claim(self, task_id: str, loop: str) -> Claim | None:
        claim = self._transactions.claim(task_id, loop)
        self._dismiss(task_id)
        self._changed(task_id)
        return claim

    async def fail(self, task_id: str, reason: str) -> None:
        self._transactions.fail(task_id, reason)
        self._dismiss(task_id)
        self._changed(task_id)

    async def submit(
        self,
        task_id: str,
        request: TaskRequest,
        plan: Planned,
        idempotency_key: str | None,
        key: Key | None = None,
        origin: Origin = PERSON,
        along: Change[None] | None = None,
    ) -> TaskPlacement:
        key_id, models = (key.id, key.models) if key else (None, None)
        stored = self._transactions.submit(
            task_id, request, plan, idempotency_key, key_id=key_id, models=models, origin=origin, along=along
        )
        return self._transactions.placement(stored)

    async def delegate(
        self, task_id: str, request: TaskRequest, plan: Planned, share: float
    ) -> TaskPlacement:
        self._transactions.delegate(task_id, request, plan, share)
        return self._transactions.placement(task_id)

    async def subagents(self, task_id: str) -> list[str]:
        return self._transactions.subagents(task_id)

    async def cancel(self, task_id: str) -> TaskPlacement:
        placement = self._transactions.cancel(task_id)
        self._dismiss(task_id)
        self._changed(task_id)
        return placement

    async def cancel_batch(self, batch_id: str) -> list[TaskPlacement]:
        placements = self._transactions.cancel_batch(batch_id)
        for placement in placements:
            self._dismiss(placement.id)
        self._changed(*(placement.id for placement in placements))
        return placements

    async def resume(self, task_id: str, request: ResumeRequest, request_id: str) -> TaskPlacement:
        self._transactions.resume(task_id, request, request_id)
        self._changed(task_id)
        return self._transactions.placement(task_id)

    async def answer(
        self, task_id: str, approved: bool, request: ApprovalRequest, request_id: str
    ) -> TaskPlacement:
        self._transactions.answer(task_id, approved, request, request_id)
        self._changed(task_id)
        return self._transactions.placement(task_id)

    async def respond(
        self, task_id: str, request: AnswerRequest, request_id: str, down: bool
    ) -> TaskPlacement:
        placement = self._transactions.respond(task_id, request, request_id, down)
        self._changed(placement.id)
        return placement

    async def presume_abandoned(self, before: float) -> None:
        for task_id in self._transactions.presume_abandoned(before):
            self._changed(task_id)

    async def wake_due(self) -> list[TaskPlacement]:
        return self._transactions.wake_due()

    async def has_waves(self) -> bool:
        """Whether any parked call is still to be sent, collected or cleared away."""
        return self._transactions.has_waves()

    async def form_wave(
        self, wave_id: str, lane: str, basis: str, most_calls: int, most_bytes: int
    ) -> Wave | None:
        return self._transactions.form_wave(wave_id, lane, basis, most_calls, most_bytes)

    async def end_wave(
        self, wave_id: str, outcome: WaveOutcome, reason: str, results: Sequence[CallResult]
    ) -> None:
        self._transactions.end_wave(wave_id, outcome, reason, results)
        self._admit()

    async def return_unsendable(self) -> None:
        self._transactions.return_unsendable()

    async def override(self, request: OverrideRequest) -> None:
        self._transactions.override(request)
        self._admit()

    async def set_caps(self, caps: Caps) -> None:
        self._transactions.set_caps(caps)
        self._admit()

    async def remember(self, name: str, value: str, alerts: Sequence[NewAlert] = ()) -> None:
        self._transactions.remember(name, value, alerts)

    async def reconcile(self, invoice: Invoice, models: Sequence[str], request_id: str) -> Reconciled:
        return self._transactions.reconcile(invoice, models, request_id)

    async def change(self, *changes: Change[T]) -> list[T]:
        return self._transactions.change(changes)

    async def recall(self, name: str) -> str | None:
        return self._transactions.recall(name)

    async def check_writable(self) -> None:
        self._transactions.check_writable()

    async def placement(self, task_id: str) -> TaskPlacement:
        return self._transactions.placement(task_id)

    async def unfinished(self) -> list[TaskPlacement]:
        return self._transactions.unfinished()

    async def wait_for_events(self, task_id: str, after_seq: int, timeout_s: float) -> None:
        await self._wait(task_id, timeout_s, lambda: self._transactions.last_seq(task_id) > after_seq)

    async def wait_while_active(self, task_id: str, timeout_s: float) -> None:
        await self._wait(task_id, timeout_s, lambda: not self._transactions.is_active(task_id))

    def _changed(self, *task_ids: str) -> None:
        """Wake whoever watches these tasks, and admit the holds for which there is now room."""
        for task_id in task_ids:
            if event := self._changes.pop(task_id, None):
                event.set()
        self._admit()

    async def _wait(self, task_id: str, timeout_s: float, ready: Callable[[], bool]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not ready():
                    event = self._changes.setdefault(task_id, asyncio.Event())
                    await event.wait()

    def _behind(self) -> int | None:
        return next((each.blocked.after for each in self._waiters.values() if each.blocked.shared), None)

    def _admit(self) -> None:
        """Retry the waiting holds in order of arrival. One that fits passes those that do not."""
        behind, recheck_s = None, RECHECK_S
        smallest: dict[str, int] = {}
        for attempt_id, waiter in list(self._waiters.items()):
            assert waiter.commit.hold is not None
            worst = waiter.commit.hold.worst_nanousd(waiter.commit.hold.max_output_tokens)
            if worst >= smallest.get(waiter.blocked.queue, worst + 1) or self._retry(attempt_id, behind):
                continue
            smallest[waiter.blocked.queue] = worst
            recheck_s = min(recheck_s, waiter.blocked.recheck_s or RECHECK_S)
            if behind is None and waiter.blocked.shared:
                behind = waiter.blocked.after
        if self._recheck:
            self._recheck.cancel()
        if self._waiters:
            self._recheck = asyncio.get_running_loop().call_later(recheck_s, self._admit)

    def _dismiss(self, task_id: str) -> None:
        """Answer the waiting holds of a task that was cancelled or taken over, wherever they are in the queue."""
        for attempt_id, waiter in list(self._waiters.items()):
            if waiter.commit.task_id == task_id:
                self._retry(attempt_id, self._behind())

    def _retry(self, attempt_id: str, behind: int | None) -> bool:
        """Try a waiting hold again, and say whether the wait is over."""
        waiter = self._waiters[attempt_id]
        try:
            receipt = self._transactions.commit(waiter.commit, behind=behind)
        except Unavailable as error:
            waiter.receipt.set_exception(error)
        else:
            if isinstance(receipt.hold, Blocked):
                waiter.blocked = replace(receipt.hold, after=waiter.blocked.after or receipt.hold.after)
                return False
            waiter.receipt.set_result(receipt)
        del self._waiters[attempt_id]
        return True
