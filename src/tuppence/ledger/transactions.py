"""Every change to the database. Each method is one transaction, and is safe to repeat."""

import json
import math
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from tuppence.core.commits import Claim, Commit, NewAlert, Receipt
from tuppence.core.errors import Conflict, LedgerUnusable
from tuppence.core.holds import Blocked, Caps, Settlement
from tuppence.core.journal import events as ev
from tuppence.core.origins import PERSON, Origin
from tuppence.core.parking import CallResult, Wave, WaveOutcome
from tuppence.core.requests import AnswerRequest, ApprovalRequest, OverrideRequest, ResumeRequest, TaskRequest
from tuppence.core.views import ACTIVE, UNFINISHED, Status
from tuppence.ledger.alerts import alert, alert_run_ended
from tuppence.ledger.conversations import Conversations, in_flight
from tuppence.ledger.exposure import Exposure
from tuppence.ledger.holds import Holds, left_open
from tuppence.ledger.invoices import reconcile
from tuppence.ledger.replies import Replies, open_ask
from tuppence.ledger.views import Invoice, Reconciled
from tuppence.ledger.waves import Waves
from tuppence.store import named_values, parking, threads
from tuppence.store.accounts import balance
from tuppence.store.attachments import as_sent
from tuppence.store.changes import Change
from tuppence.store.database import transaction
from tuppence.store.journal import Journal
from tuppence.store.keys import find_key

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class TaskPlacement:
    """A task's status, the loop that last had it, and its parent."""

    id: str
    status: Status
    loop: str | None
    parent_id: str | None = None
    asks: bool = False
    """It waits for the answer to an Ask, which no clock ends."""


class Transactions:
    def __init__(self, db: sqlite3.Connection, caps: Caps, clock: Callable[[], float] = time.time) -> None:
        self._db = db
        self._clock = clock
        self._journal = Journal(db)
        self._write_failed = False
        self._exposure = Exposure(db)
        self.set_caps(caps)

    def set_caps(self, caps: Caps) -> None:
        with transaction(self._db):
            self._holds = Holds(self._db, caps, self._exposure)

    def submit(
        self,
        task_id: str,
        request: TaskRequest,
        plan: ev.Planned,
        idempotency_key: str | None = None,
        *,
        parent_id: str | None = None,
        key_id: str | None = None,
        models: tuple[str, ...] | None = None,
        origin: Origin = PERSON,
        along: Change[None] | None = None,
    ) -> str:
        """Store a task and return its id, which is an earlier task's if the idempotency key is known.

        `along` is applied with a new task. If it raises, neither is stored.
        """
        submitted = ev.Submitted(request, models, origin)
        # No header holds a line break, so one caller's keys cannot meet another's.
        if idempotency_key:
            idempotency_key = "\n".join(filter(None, (key_id, origin.label, idempotency_key)))
        with self._transaction():
            if earlier := self._journal.find(task_id, idempotency_key):
                if origin.is_person and not _is_same(self._journal.submitted(earlier), submitted):
                    raise Conflict("this Idempotency-Key was already used for a different request")
                return earlier
            if request.thread:
                plan = self._as_next_turn(request, plan, key_id)
            self._journal.create(
                *(task_id, submitted, plan, self._clock()),
                idempotency_key=idempotency_key,
                parent_id=parent_id,
                key_id=key_id,
            )
            if along:
                along.apply(self._db, self._clock())
            return task_id

    def delegate(self, task_id: str, request: TaskRequest, plan: ev.Planned, share: float) -> None:
        """Store a subagent, with at most this share of what its parent has left."""
        assert plan.delegation is not None
        with self._transaction():
            if self._journal.find(task_id, None):
                return
            parent = self._journal.row(plan.delegation.parent_id)
            asked = self._journal.submitted(parent["id"])
            left = max(0, parent["budget"] - balance(self._db, f"task:{parent['id']}").spent)
            plan = replace(plan, budget_nanousd=min(plan.budget_nanousd, int(left * share)))
            self._journal.create(
                *(task_id, replace(asked, request=request), plan, self._clock()),
                idempotency_key=None,
                parent_id=parent["id"],
                key_id=parent["key_id"],
            )

    def claim(self, task_id: str, loop: str) -> Claim | None:
        """Hand a task to a loop under a new epoch. Whatever the last loop still held is presumed spent."""
        with self._transaction():
            task = self._journal.row(task_id)
            if task["status"] not in ACTIVE:
                return None
            if earlier := threads.blocking_turn(self._db, task):
                waits = ev.Ended("deferred", f"it waits for task {earlier}, an earlier turn of its thread")
                self._journal.append(task_id, [waits], self._clock())
                return None
            self._presume_open(task_id)
            epoch, crashes = task["epoch"] + 1, self._journal.starts_without_progress(task_id)
            self._journal.append(task_id, [ev.Started(loop, epoch)], self._clock())
            key_name = find_key(self._db, task["key_id"]).name if task["key_id"] else None
            return Claim(epoch, crashes, self._receipt(task), key_name)

    def fail(self, task_id: str, reason: str) -> None:
        """End a task that no loop can run. This reads none of its journal."""
        with self._transaction():
            if (task := self._journal.row(task_id))["status"] in ACTIVE:
                self._presume_open(task_id)
                self._journal.append(task_id, [ev.Ended("failed", reason, task["answer"])], self._clock())
                self._close_run(task_id, cancelling=False, alerted=False)

    def commit(self, commit: Commit, *, behind: int | None = None) -> Receipt:
        """Settle, journal and hold. `behind` is the `after` of the hold that has waited longest on a shared limit."""
        return self.commit_all([commit], behind)[0]

    def commit_all(self, commits: Sequence[Commit], behind: int | None) -> list[Receipt]:
        """In order, and with one write to the disk."""
        receipts = []
        with self._transaction():
            for commit in commits:
                receipts.append(receipt := self._commit(commit, behind))
                if behind is None and isinstance(receipt.hold, Blocked) and receipt.hold.shared:
                    behind = receipt.hold.after
        return receipts

    def cancel(self, task_id: str) -> TaskPlacement:
        """End a task that no loop has; ask a running one to end. A task that has ended stays as it is."""
        with self._transaction():
            task = self._journal.row(task_id)
            if task["proxied"]:
                raise Conflict(f"task {task_id} is run by its caller; revoke its key, or pause, to stop it")
            return self._cancel(task)

    def cancel_batch(self, batch_id: str) -> list[TaskPlacement]:
        """All at once, so that no wave is formed of those that are left."""
        query = f"SELECT id FROM tasks WHERE batch = ? AND status IN {UNFINISHED} AND NOT proxied"
        with self._transaction():
            rows = self._db.execute(query, (batch_id,)).fetchall()
            return [self._cancel(self._journal.row(task_id)) for (task_id,) in rows]

    def resume(self, task_id: str, request: ResumeRequest, request_id: str) -> None:
        with self._transaction():
            Replies(self._db, self._clock()).resume(task_id, request, request_id)

    def answer(self, task_id: str, approved: bool, request: ApprovalRequest, request_id: str) -> None:
        with self._transaction():
            Replies(self._db, self._clock()).answer(task_id, approved, request, request_id)

    def respond(self, task_id: str, request: AnswerRequest, request_id: str, down: bool) -> TaskPlacement:
        with self._transaction():
            return self.placement(
                Replies(self._db, self._clock()).respond(task_id, request, request_id, down)
            )

    def wake_due(self) -> list[TaskPlacement]:
        """Queue deferred tasks whose time has come, and deny approvals that nobody answered.

        A task is returned until a loop claims it, so that a lost reply strands none.
        """
        now = self._clock()
        with self._transaction():
            self._holds.carry_over(now)
            due = self._journal.due(now)
            for task in due:
                if task["status"] == "deferred":
                    self._journal.append(task["id"], [ev.Woken()], now)
                elif task["status"] == "waiting":
                    denial = ev.Answered(json.loads(task["question"])["id"], approved=False, silent=True)
                    self._journal.append(task["id"], [denial], now)
            return [self.placement(task["id"]) for task in due]

    def override(self, request: OverrideRequest) -> None:
        now = self._clock()
        with self._transaction():
            named_values.change_overrides(self._db, request, now)
            if request.reset:
                self._exposure.forget()
            if request.tier:
                self._waves().return_queued("the operator has changed the tier")
            if not named_values.overrides(self._db, now).paused:
                # What each was waiting for may have changed. One that must still wait is deferred again.
                self._journal.make_deferred_due(now)

    def has_waves(self) -> bool:
        return parking.has_work(self._db)

    def form_wave(self, wave_id: str, lane: str, basis: str, most_calls: int, most_bytes: int) -> Wave | None:
        with self._transaction():
            return self._waves().form(wave_id, lane, basis, most_calls, most_bytes)

    def end_wave(
        self, wave_id: str, outcome: WaveOutcome, reason: str, results: Sequence[CallResult]
    ) -> None:
        with self._transaction():
            self._holds.carry_over(self._clock())
            self._waves().end(wave_id, outcome, reason, results)

    def return_unsendable(self) -> None:
        with self._transaction():
            self._waves().return_unsendable()

    def remember(self, name: str, value: str, alerts: Sequence[NewAlert]) -> None:
        with self._transaction():
            named_values.remember(self._db, name, value)
            for kind, message, cause in alerts:
                alert(self._db, kind, message, self._clock(), cause)

    def reconcile(self, invoice: Invoice, models: Sequence[str], request_id: str) -> Reconciled:
        with self._transaction():
            return reconcile(self._db, self._holds, invoice, models, request_id, self._clock())

    def change(self, changes: Sequence[Change[T]]) -> list[T]:
        with self._transaction():
            return [change.apply(self._db, self._clock()) for change in changes]

    def check_writable(self) -> None:
        """Raise if a write has failed and another fails too. Otherwise this writes nothing."""
        if self._write_failed:
            self.remember("recovered_at", str(self._clock()), ())
            self._write_failed = False

    def recall(self, name: str) -> str | None:
        return named_values.recall(self._db, name)

    def recover(self) -> None:
        """At the service's start no loop is alive: presume every open hold spent, and fence the old epochs."""
        with self._transaction():
            for task in self._journal.with_status("running"):
                self._presume_open(task["id"])
                epoch = self._journal.row(task["id"])["epoch"] + 1
                self._journal.append(task["id"], [], self._clock(), epoch=epoch, loop=None)
        self.presume_abandoned(math.inf)

    def presume_abandoned(self, before: float) -> list[str]:
        """Presume spent the calls that nobody has settled since then: callers' own, and those of cancelled tasks."""
        with self._transaction():
            for task_id in (cancelled := left_open(self._db, before)):
                self._presume_open(task_id)
            for task_id in (ended := in_flight(self._db, before)):
                self._presume_open(task_id)
                self._journal.append(task_id, [ev.Ended("failed", "its call was interrupted")], self._clock())
            return [*cancelled, *ended]

    def placement(self, task_id: str) -> TaskPlacement:
        return _placement(self._journal.row(task_id))

    def is_active(self, task_id: str) -> bool:
        row = self._db.execute("SELECT status FROM tasks WHERE id = ?", (task_id,)).fetchone()
        return row is not None and row[0] in ACTIVE

    def unfinished(self) -> list[TaskPlacement]:
        return [_placement(row) for row in self._journal.with_status(*UNFINISHED)]

    def subagents(self, task_id: str) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT id FROM tasks WHERE parent_id = ?", (task_id,))]

    def last_seq(self, task_id: str) -> int:
        return int(self._journal.row(task_id)["last_seq"])

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with transaction(self._db):
                yield
        except LedgerUnusable:
            self._write_failed = True
            raise

    def _waves(self) -> Waves:
        return Waves(self._db, self._holds, self._clock())

    def _commit(self, commit: Commit, behind: int | None) -> Receipt:
        now = self._clock()
        if commit.proxied:
            return Conversations(self._db, self._holds, now).commit(commit, commit.proxied, behind)
        charges = [charge for item in commit.settlements if (charge := self._holds.resolve(item, now))]
        task = self._journal.row(commit.task_id)
        repeat = commit.number <= task["last_commit"]
        ends = any(isinstance(event, ev.Ended) for event in commit.events)
        superseded = commit.epoch != task["epoch"] or (task["status"] != "running" and not repeat)
        if superseded or repeat:
            if charges:
                self._journal.append(commit.task_id, charges, now)
        else:
            self._journal.append(commit.task_id, [*charges, *commit.events], now, last_commit=commit.number)
            for kind, message, cause in commit.alerts:
                alert(self._db, kind, message, now, cause)
            if commit.parked:
                self._waves().park(task, commit.parked)
            if ends:
                self._close_run(
                    commit.task_id, cancelling=bool(task["cancelling"]), alerted=bool(commit.alerts)
                )
                for parked in (event for event in commit.events if isinstance(event, ev.Parked)):
                    self._waves().wake_if_ended(commit.task_id, parked.call_id)
        if superseded:
            return Receipt(superseded=True)
        receipt = self._receipt(task)
        if commit.hold is None:
            return receipt
        if task["status"] != "running" or (ends and not repeat):
            return Receipt(superseded=True)
        if granted := self._holds.granted(commit.hold.attempt_id):
            return replace(receipt, hold=granted)
        if receipt.cancelled or receipt.overrides.paused or commit.assumed not in (None, receipt.overrides):
            return receipt
        return replace(receipt, hold=self._holds.hold(commit.task_id, commit.hold, now, behind))

    def _receipt(self, task: sqlite3.Row) -> Receipt:
        now = self._clock()
        return Receipt(
            cancelled=bool(task["cancelling"]),
            day_used=self._holds.day_used(now),
            overrides=named_values.overrides(self._db, now),
        )

    def _as_next_turn(self, request: TaskRequest, plan: ev.Planned, key_id: str | None) -> ev.Planned:
        """A thread keeps its tools and its profile once it has them, which keeps its cached prefix valid."""
        assert request.thread is not None
        if threads.count_turns(self._db, request.thread, key_id) >= threads.MAX_TURNS:
            raise Conflict(f"this thread has its limit of {threads.MAX_TURNS} turns; begin another")
        last = threads.last_turn(self._db, request.thread, key_id)
        if last and last[1].stays_local and request.tier is None:
            plan = replace(plan, stays_local=True)  # The new turn carries what was said in the last.
        if last is None or last[0].request.profile != request.profile:
            return plan
        return replace(
            plan,
            text_only=plan.text_only and last[1].text_only,
            needs_tools=plan.needs_tools or last[1].needs_tools,
            profile=last[1].profile,
        )

    def _close_run(self, task_id: str, *, cancelling: bool, alerted: bool) -> None:
        """Close the run's holds, which would block others for ever, and apply a cancellation that a wait would lose."""
        # A cancelled task's reply is left to end, and its loop then settles it.
        if not cancelling:
            self._presume_open(task_id)
        task = self._journal.row(task_id)
        # A refused key is one alert, however many tasks it fails.
        if not cancelling and not (alerted and task["status"] == "failed"):
            alert_run_ended(self._db, task, self._clock())
        if task["status"] not in UNFINISHED:
            threads.wake_next_turn(self._db, task, self._clock())
        if cancelling and task["status"] in UNFINISHED:
            self._end_cancelled(task)
        elif task["status"] == "deferred" and task["wake_at"] is None:
            now = self._clock()
            if not named_values.overrides(self._db, now).paused:
                # The pause ended while the task was being deferred.
                self._journal.append(task_id, [], now, wake_at=now)

    def _cancel(self, task: sqlite3.Row) -> TaskPlacement:
        if task["status"] == "running":
            self._journal.append(task["id"], [], self._clock(), cancelling=True)
        elif task["status"] in (*UNFINISHED, "needs_human"):
            self._end_cancelled(task)
        return self.placement(task["id"])

    def _end_cancelled(self, task: sqlite3.Row) -> None:
        ended = ev.Ended("cancelled", "cancelled by a person", task["answer"])
        self._journal.append(task["id"], [ended], self._clock())
        threads.wake_next_turn(self._db, task, self._clock())

    def _presume_open(self, task_id: str) -> None:
        now = self._clock()
        for attempt_id in self._holds.open_attempts(task_id):
            if charge := self._holds.resolve(Settlement(attempt_id, "presumed"), now):
                self._journal.append(task_id, [charge], now)


def _placement(task: sqlite3.Row) -> TaskPlacement:
    return TaskPlacement(task["id"], task["status"], task["loop"], task["parent_id"], bool(open_ask(task)))


def _is_same(earlier: ev.Submitted, again: ev.Submitted) -> bool:
    """A deadline counts from its request, so one that is sent again may have less time left."""
    request = again.request.model_copy(update={"deadline_s": earlier.request.deadline_s})
    return as_sent(earlier) == as_sent(replace(again, request=request))
