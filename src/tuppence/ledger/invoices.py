"""Correcting presumed charges against a provider's invoice."""

import json
import sqlite3
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from tuppence.core.errors import InvalidRequest
from tuppence.core.holds import Settlement
from tuppence.core.money import show_nanousd, to_nanousd, to_usd
from tuppence.ledger.holds import Holds
from tuppence.ledger.views import Invoice, Reconciled
from tuppence.store.calendar import Calendar, stored_zone
from tuppence.store.journal import Journal

ROUNDING_NANOUSD = to_nanousd("0.01")
"""Invoices are in cents."""
_COVERED = "day BETWEEN ? AND ? AND role != 'tool' AND model IN (SELECT value FROM json_each(?))"


def reconcile(
    db: sqlite3.Connection,
    holds: Holds,
    invoice: Invoice,
    models: Sequence[str],
    request_id: str,
    now: float,
) -> Reconciled:
    """Share what the reported charges leave unexplained among the presumed ones, in proportion."""
    totals = "SELECT count(*), sum(presumed), sum(cost) FROM corrections WHERE request_id = ?"
    if not db.execute(totals, (request_id,)).fetchone()[0]:
        covered = (str(invoice.since), str(invoice.until), json.dumps(models))
        query = f"SELECT id, task_id, cost FROM attempts WHERE state = 'presumed' AND cost AND {_COVERED}"
        carried = _carried_in(db, covered)
        attempts = [each for each in db.execute(query, covered) if each["id"] not in carried]
        presumed = sum(cost for _, _, cost in attempts)
        query = f"SELECT coalesce(sum(cost - presumed), 0) FROM spending WHERE {_COVERED}"
        reported = db.execute(query, covered).fetchone()[0]
        reported -= sum(each["cost"] for each in carried.values() if each["state"] == "settled")
        left = _unexplained(invoice, reported, presumed, sum(each["cost"] for each in carried.values()))
        for attempt_id, task_id, was in attempts:
            cost = left * was // presumed
            left, presumed = left - cost, presumed - was
            db.execute(
                "INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (request_id, now, attempt_id, was, cost, invoice.note),
            )
            if charge := holds.resolve(Settlement(attempt_id, "settled", cost), now):
                Journal(db).append(task_id, [charge], now)
    calls, presumed, cost = db.execute(totals, (request_id,)).fetchone()
    return Reconciled(calls=calls, presumed_usd=to_usd(presumed), cost_usd=to_usd(cost))


def _carried_in(db: sqlite3.Connection, covered: tuple[str, str, str]) -> dict[str, sqlite3.Row]:
    """The calls of waves that were sent before the first day. This invoice may have them, or the one before."""
    calendar = Calendar(ZoneInfo(stored_zone(db) or "UTC"))
    query = f"SELECT id, state, cost, held_at FROM attempts WHERE carried_at AND {_COVERED}"
    return {row["id"]: row for row in db.execute(query, covered) if calendar.day(row["held_at"]) < covered[0]}


def _unexplained(invoice: Invoice, reported: int, presumed: int, carried: int) -> int:
    span = f"{invoice.provider} from {invoice.since} to {invoice.until}"
    if not presumed:
        raise InvalidRequest(
            f"nothing is presumed for {span}, for which the ledger has {show_nanousd(reported)}"
        )
    left = to_nanousd(invoice.billed_usd) - reported
    if not -ROUNDING_NANOUSD < left < presumed + carried + ROUNDING_NANOUSD:
        raise InvalidRequest(
            f"billed_usd: presumed charges cannot explain it, since the ledger has between {show_nanousd(reported)} "
            f"and {show_nanousd(reported + presumed + carried)} for {span}; check the days and their time zone, "
            "the prices, and whether anything else uses that account"
        )
    return max(0, min(left, presumed))
