"""Spending reports. They read the ledger's running totals, and never its entries."""

import sqlite3
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from tuppence.core.calls import Usage
from tuppence.core.errors import InvalidRequest
from tuppence.core.money import to_nanousd, to_usd
from tuppence.ledger.views import Grouping, Line, Report
from tuppence.store.saving import NOT_CHAT, estimate_saving

QUARTER_S = 900
NONE = "(none)"
_SUMS = ("cost", "presumed", "calls", "input", "cache_write", "cache_read", "output", "known")
_NAMES: dict[Grouping, str] = {
    "day": "day",
    "model": "model",
    "role": "role",
    "profile": f"iif(profile = '', '{NONE}', profile)",
    "key": "coalesce((SELECT name FROM keys WHERE id = key_id), '(operator)')",
}
_PERIOD = "FROM spending WHERE day BETWEEN ? AND ? AND calls"


class ModelUse(NamedTuple):
    model: str
    is_free: bool
    calls: int
    usage: Usage
    settled_nanousd: int


def report(db: sqlite3.Connection, by: Grouping, since: date, until: date) -> Report:
    return with_saving(db, spending(db, by, since, until), model_usage(db, since, until))


def with_saving(db: sqlite3.Connection, found: Report, used: Iterable[ModelUse]) -> Report:
    chats = ((use.usage, use.settled_nanousd) for use in used)
    saving = estimate_saving(db, chats, to_nanousd(found.total.cost_usd))
    return found.model_copy(update={"estimated_saving": saving})


def spending(db: sqlite3.Connection, by: Grouping, since: date, until: date) -> Report:
    if since > until:
        raise InvalidRequest(f"since: {since} is after {until}")
    sums = ", ".join(f"sum({name})" for name in _SUMS)
    order = "1" if by == "day" else "2 DESC, 1"
    query = f"SELECT {_NAMES[by]}, {sums} {_PERIOD} GROUP BY 1 ORDER BY {order}"
    rows = db.execute(query, (str(since), str(until))).fetchall()
    total = line("Total", *(sum(row[at + 1] for row in rows) for at in range(len(_SUMS))))
    return Report(by=by, since=since, until=until, lines=[line(*row) for row in rows], total=total)


def line(name: str, *sums: int) -> Line:
    """With no sums, a line of zeros."""
    fields = dict.fromkeys(_SUMS, 0) | dict(zip(_SUMS, sums, strict=False))
    cost, presumed, known = fields.pop("cost"), fields.pop("presumed"), fields.pop("known")
    hit_rate = min(1, fields["cache_read"] / known) if known else None
    return Line(
        name=name, cost_usd=to_usd(cost), presumed_usd=to_usd(presumed), cache_hit_rate=hit_rate, **fields
    )


def model_usage(db: sqlite3.Connection, since: date, until: date) -> Iterator[ModelUse]:
    query = (
        "SELECT model, free, sum(calls), sum(cost - presumed),"
        f" sum(input), sum(cache_write), sum(cache_read), sum(output) {_PERIOD}"
        f" AND role NOT IN {NOT_CHAT} GROUP BY model, free"
    )
    for model, free, calls, cost, *tokens in db.execute(query, (str(since), str(until))).fetchall():
        yield ModelUse(model, bool(free), calls, Usage(*tokens), cost)


def quarters(db: sqlite3.Connection, since: float, until: float) -> list[int]:
    """What each quarter of an hour cost, the one that holds `until` included."""
    span = range(int(since // QUARTER_S), int(until // QUARTER_S) + 1)
    query = "SELECT quarter, cost FROM spending_by_quarter WHERE quarter >= ? AND quarter < ?"
    costs = dict(db.execute(query, (span.start, span.stop)).fetchall())
    return [costs.get(quarter, 0) for quarter in span]


def done_since(db: sqlite3.Connection, since: float) -> tuple[int, int]:
    """Of the tasks begun since then, how many are done, and how many of those verified."""
    done, verified = db.execute(
        "SELECT count(*), total(verified) FROM tasks INDEXED BY tasks_done"
        " WHERE status = 'done' AND parent_id IS NULL AND created_at >= ?",
        (since,),
    ).fetchone()
    return done, int(verified)
