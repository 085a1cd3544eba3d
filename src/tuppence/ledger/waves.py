"""Parked calls, from their queue to their settlement. Every method runs in its caller's transaction.

A wave is stored with its holds before anything is sent, so that a crash cannot lose what may be billed.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tuppence.core.durations import DAY_S
from tuppence.core.holds import Granted, HoldRequest, Refused
from tuppence.core.journal.events import Decided
from tuppence.core.parking import CallEnd, CallResult, ParkedCall, Wave, WaveOutcome
from tuppence.core.text import count
from tuppence.ledger.holds import Holds
from tuppence.store import named_values, parking
from tuppence.store.journal import Journal

POLICY = "deadline"
MAX_TRIES = 3
"""The most waves that one call joins."""
TRIM_AFTER, TRIM_FACTOR, TRIM_FLOOR_TOKENS = 5, 4, 1024
"""Once a batch has had so many replies, its rows that found no room are limited to so many times the longest.

More of them then fit in a wave. One that meets this limit is sent again without it.
"""
KEPT_S = 7 * DAY_S
"""How long a closed wave is remembered."""


@dataclass(frozen=True, slots=True)
class NoteWave:
    """Stores what has been learned of a wave. Gives False if its outcome was other than the sender knew."""

    wave: Wave
    is_closed: bool = False

    def apply(self, db: sqlite3.Connection, now: float) -> bool:
        wave, before = self.wave, parking.wave(db, self.wave.id)
        if before is None or before.outcome != wave.outcome:
            return False
        db.execute(
            "UPDATE waves SET mark = ?, remote_ids = ?, is_sure = ?, trouble_since = ?, is_closed = ? WHERE id = ?",
            (
                wave.mark,
                json.dumps(wave.remote_ids),
                wave.is_sure,
                wave.trouble_since,
                self.is_closed,
                wave.id,
            ),
        )
        if wave.is_sure and not before.is_sure:
            where = f"{wave.remote_ids[0]} at {wave.provider}, a wave of {count(wave.size, 'call')}"
            for call in db.execute(
                "SELECT task_id FROM parked_calls WHERE wave_id = ?", (wave.id,)
            ).fetchall():
                _tell(Journal(db), call["task_id"], f"it waits for {where}", now)
        if self.is_closed:
            db.execute("DELETE FROM waves WHERE is_closed AND ended_at < ?", (now - KEPT_S,))
        return True


class Waves:
    def __init__(self, db: sqlite3.Connection, holds: Holds, now: float) -> None:
        self._db, self._holds, self._now = db, holds, now
        self._journal = Journal(db)

    def park(self, task: sqlite3.Row, call: ParkedCall) -> None:
        hold = call.hold
        lane = json.dumps([hold.model, hold.route, task["batch"], task["key_id"]])
        self._db.execute(
            "INSERT INTO parked_calls (id, task_id, provider, lane, parked_at, send_by, give_up_at, hold,"
            " body_bytes, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(call.id, task["id"], hold.provider, lane, call.at, call.send_by, call.give_up_at),
                *(parking.hold_requests().dump_json(hold).decode(), len(call.body), call.body),
            ),
        )

    def wake_if_ended(self, task_id: str, call_id: str) -> None:
        """For a call that ended while its task was being deferred."""
        if parking.end_of(self._db, call_id):
            self._wake(task_id)

    def return_unsendable(self) -> None:
        for call_id, task_id, is_wanted in parking.unsendable(self._db, self._now):
            why = "it found no room in a wave in time" if is_wanted else "it was never sent"
            self._end_call(call_id, task_id, CallEnd(why, hurry=bool(is_wanted)))

    def return_queued(self, reason: str, lane: str | None = None) -> None:
        """Give calls that have not been sent back to their tasks, which choose again."""
        query = "SELECT id, task_id FROM parked_calls WHERE state = 'queued' AND lane = coalesce(?, lane)"
        for call_id, task_id in self._db.execute(query, (lane,)).fetchall():
            self._end_call(call_id, task_id, CallEnd(reason, hurry=False))

    def form(self, wave_id: str, lane: str, basis: str, most_calls: int, most_bytes: int) -> Wave | None:
        """Hold for as many of a lane's calls as fit. `basis` is that of the model as it is configured now."""
        if (known := parking.wave(self._db, wave_id)) or named_values.overrides(self._db, self._now).paused:
            return known
        held: list[tuple[str, bool, str]] = []
        longest, since = self._longest_reply(lane)
        for call in self._candidates(lane, most_calls):
            request = parking.hold_requests().validate_json(call["hold"])
            if request.basis != basis:
                self._end_call(
                    call["id"], call["task_id"], CallEnd("its model's config changed", hurry=False)
                )
                continue
            if (most_bytes := most_bytes - call["body_bytes"]) < 0 and held:
                break
            asked = replace(request, attempt_id=f"{wave_id}-{call['number']}")
            asked = _trimmed(asked, longest) if call["parked_at"] < since and not call["tries"] else asked
            verdict = self._holds.hold_for_wave(call["task_id"], asked, self._now)
            if isinstance(verdict, Refused):
                self._end_call(call["id"], call["task_id"], CallEnd("too little money is left for a wave"))
            elif isinstance(verdict, Granted):
                is_trimmed = verdict.output_tokens == asked.max_output_tokens < request.max_output_tokens
                held.append((asked.attempt_id, is_trimmed, call["id"]))
            else:
                break
        if held:
            self._db.execute(
                "INSERT INTO waves (id, provider, model, route, lane, size, made_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
                (wave_id, request.provider, request.model, request.route, lane, len(held), self._now),
            )
            self._db.executemany(
                "UPDATE parked_calls SET state = 'sent', wave_id = ?, attempt_id = ?, is_trimmed = ? WHERE id = ?",
                [(wave_id, *each) for each in held],
            )
        return parking.wave(self._db, wave_id)

    def end(self, wave_id: str, outcome: WaveOutcome, reason: str, results: Sequence[CallResult]) -> None:
        """Settle a wave, once. There is a result for each of its calls."""
        wave = self._db.execute("SELECT outcome, lane FROM waves WHERE id = ?", (wave_id,)).fetchone()
        if wave["outcome"]:
            return
        by_attempt = {result.settlement.attempt_id: result for result in results}
        query = (
            f"SELECT id, task_id, attempt_id, send_by, tries, is_trimmed, {parking.WANTED} AS is_wanted"
            " FROM parked_calls WHERE wave_id = ?"
        )
        for call in self._db.execute(query, (wave_id,)).fetchall():
            self._settle(call, by_attempt[call["attempt_id"]], call["tries"] + (outcome != "unsent"))
        outputs = [usage.output for result in results if (usage := result.settlement.usage)]
        self._db.execute(
            "UPDATE waves SET outcome = ?, ended_at = ?, replies = ?, most_output = ? WHERE id = ?",
            (outcome, self._now, len(outputs), max(outputs, default=0), wave_id),
        )
        if outcome == "refused":
            self.return_queued(reason, wave["lane"])

    def _settle(self, call: sqlite3.Row, result: CallResult, tries: int) -> None:
        task_id, end = call["task_id"], result.end
        if charge := self._holds.resolve(result.settlement, self._now):
            self._journal.append(task_id, [charge], self._now)
        if is_cut := bool(call["is_trimmed"] and end.reply and end.reply.stop == "length"):
            end = CallEnd("its reply needed more room than its batch's others")
        has_time = call["is_wanted"] and tries < MAX_TRIES and self._now < call["send_by"]
        if has_time and (result.may_repeat or is_cut):
            self._db.execute(
                "UPDATE parked_calls SET state = 'queued', wave_id = NULL, attempt_id = NULL, tries = ? WHERE id = ?",
                (tries, call["id"]),
            )
            _tell(self._journal, task_id, f"{end.reason}, so it waits for the next wave", self._now)
        else:
            self._end_call(call["id"], task_id, end)

    def _end_call(self, call_id: str, task_id: str, end: CallEnd) -> None:
        """A cancelled task's reply is kept, in case the task is resumed."""
        self._db.execute(
            "UPDATE parked_calls SET state = 'ended', wave_id = NULL, body = NULL, result = ? WHERE id = ?",
            (parking.call_ends().dump_json(end).decode(), call_id),
        )
        if not self._db.execute(
            "DELETE FROM parked_calls WHERE id = ? AND NOT is_wanted", (call_id,)
        ).rowcount:
            self._wake(task_id)

    def _wake(self, task_id: str) -> None:
        self._db.execute(
            "UPDATE tasks SET wake_at = ? WHERE id = ? AND status = 'deferred'", (self._now, task_id)
        )

    def _candidates(self, lane: str, limit: int) -> list[sqlite3.Row]:
        """The most urgent call, and those with at most twice as long. One call's deadline cancels its whole wave."""
        query = (
            "SELECT number, id, task_id, hold, parked_at, give_up_at, tries, body_bytes"
            f" FROM parked_calls WHERE state = 'queued' AND lane = ? AND send_by > ? AND {parking.WANTED}"
            " ORDER BY give_up_at LIMIT ?"
        )
        calls = self._db.execute(query, (lane, self._now, limit)).fetchall()
        return [call for call in calls if call["give_up_at"] <= 2 * calls[0]["give_up_at"] - self._now]

    def _longest_reply(self, lane: str) -> tuple[int, float]:
        """Of a batch's earlier waves, and when the last of them ended: 0 if they show too little."""
        model, route, batch, _ = json.loads(lane)
        query = (
            "SELECT max(most_output), max(ended_at) FROM waves WHERE model = ? AND route = ? AND lane = ?"
            " GROUP BY lane HAVING sum(replies) >= ?"
        )
        row = batch and self._db.execute(query, (model, route, lane, TRIM_AFTER)).fetchone()
        return (row[0], row[1]) if row else (0, 0)


def _trimmed(request: HoldRequest, longest_tokens: int) -> HoldRequest:
    limit = max(TRIM_FLOOR_TOKENS, TRIM_FACTOR * longest_tokens, request.min_output_tokens)
    return replace(request, max_output_tokens=min(limit, request.max_output_tokens))


def _tell(journal: Journal, task_id: str, reason: str, now: float) -> None:
    """Journal what a task waits for, and show it on the task."""
    if journal.row(task_id)["status"] == "deferred":
        journal.append(task_id, [Decided(POLICY, reason)], now, reason=reason)
