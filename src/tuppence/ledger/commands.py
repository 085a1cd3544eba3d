"""`tuppence budget`, `report` and `reconcile`."""

import csv
import sys
from datetime import date
from decimal import Decimal
from typing import Annotated

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config, dollars
from tuppence.cli.output import put, put_json, put_table
from tuppence.cli.sources import Source
from tuppence.core.money import show_usd
from tuppence.core.text import count, inert_cell
from tuppence.core.views import Period
from tuppence.ledger.views import Grouping, Invoice, Line, Reconciled
from tuppence.service.descriptions import saving
from tuppence.service.operations import Operation, body_of

HEADINGS = ("Cost", "Presumed", "Calls", "Input", "Cache write", "Cache read", "Output", "Hit rate")


def _day(text: str) -> date:
    try:
        return date(*map(int, text.replace("/", "-").split("-", 2)))
    except (ValueError, TypeError, OverflowError):
        raise typer.BadParameter("write it year first, such as 2026-01-31") from None


Since = Annotated[
    date | None,
    typer.Option(
        metavar="DAY", parser=_day, help="The first day, such as 2026-01-31; by default the 1st of the month."
    ),
]
Until = Annotated[
    date | None, typer.Option(metavar="DAY", parser=_day, help="The last day; by default today.")
]


def report(
    by: Annotated[Grouping, typer.Option(case_sensitive=False, help="What each line is.")] = "day",
    since: Since = None,
    until: Until = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show where the money went: by default, each day of this month."""
    source = Source()
    until = until or source.today()
    found = source.report(by, since or until.replace(day=1), until)
    if as_json:
        put_json(found)
    elif as_csv:
        writer = csv.writer(sys.stdout)
        writer.writerow([by, *[*Line.model_fields][1:]])
        for line in found.lines:
            writer.writerow((line.model_dump(mode="json") | {"name": inert_cell(line.name)}).values())
    elif found.lines:
        put(f"From {found.since} to {found.until}")
        put_table([(by.capitalize(), *HEADINGS), *map(_row, (*found.lines, found.total))])
        for sentence in saving(found.estimated_saving):
            put(f"\n{sentence}")
    else:
        put(f"No call was made from {found.since} to {found.until}.")


def reconcile(
    provider: Annotated[str, typer.Argument(metavar="PROVIDER", help="Its name in the config.")],
    billed: Annotated[
        str, typer.Argument(metavar="USD", callback=dollars, help="What it billed for those days.")
    ],
    since: Annotated[date, typer.Option(metavar="DAY", parser=_day, help="The invoice's first day.")],
    until: Annotated[date, typer.Option(metavar="DAY", parser=_day, help="The invoice's last day.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Such as the invoice's number.")] = "",
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Correct presumed charges against a provider's invoice."""
    body = body_of(Invoice, provider=provider, since=since, until=until, billed_usd=billed, note=note)
    done = reach().send(Operation("POST", "/v1/invoices", Reconciled, body, repeatable=False))
    if as_json:
        put_json(done)
    else:
        put(
            f"{count(done.calls, 'presumed call')}: {show_usd(done.presumed_usd)} became {show_usd(done.cost_usd)}."
        )


def _row(line: Line) -> tuple[str, ...]:
    numbers = (line.calls, line.input, line.cache_write, line.cache_read, line.output)
    rate = "unknown" if line.cache_hit_rate is None else f"{line.cache_hit_rate:.0%}"
    return (
        line.name,
        show_usd(line.cost_usd),
        show_usd(line.presumed_usd),
        *(f"{n:,}" for n in numbers),
        rate,
    )


_USED_UP = {
    "day": "Today's budget is used up",
    "month": "The month's budget is used up",
    "calls": "Today's allowance of paid calls is used up",
}


def budget(as_json: AsJson = False, config: Config = None) -> None:
    """Show what is spent, held and left, today and this month."""
    today = Source().budget()
    if as_json:
        put_json(today)
        return
    heading = ("", "Cap", "Spent", "Presumed", "Held", "Left", f"Resets ({today.timezone})")
    put_table([heading, _period_row("Today", today), _period_row("Month", today.month)])
    if today.month.presumed_usd:
        put("\nPresumed is the part of Spent that was charged at its worst case, because no usage came back.")
    if today.paused:
        put("Everything is paused, until `tuppence override --unpause`.")
    if today.used_up:
        put(f"{_USED_UP[today.used_up]}, so no paid call is made until it resets.")
    for alert in today.alerts:
        put(f"Alert at {alert.at.astimezone():%H:%M}: {alert.message}")


def _period_row(name: str, period: Period) -> tuple[str, ...]:
    left = max(period.cap_usd - period.spent_usd - period.held_usd, Decimal(0))
    amounts = (period.cap_usd, period.spent_usd, period.presumed_usd, period.held_usd, left)
    return (name, *map(show_usd, amounts), f"{period.resets_at:%Y-%m-%d %H:%M}")
