"""`tuppence quote`."""

from itertools import count

from tuppence.cli.connection import connect
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table
from tuppence.cli.submission import takes_a_task
from tuppence.core.money import show_usd
from tuppence.core.views import Task
from tuppence.features.verification.own_tests import offer
from tuppence.quotes.views import Quote, QuotedRung
from tuppence.service.operations import Operation, quote_for


@takes_a_task
def quote(submission: Operation[Task], as_json: AsJson = False, config: Config = None) -> None:
    """Show a task's route and likely cost, and spend nothing. The options are those of `run`."""
    (put_json if as_json else _show)(connect().send(quote_for(submission)))


def _show(quoted: Quote) -> None:
    put_table(
        [
            ("Route", f"{quoted.model}, in the {quoted.tier} tier"),
            ("Why", quoted.reason),
            ("Expected", show_usd(quoted.expected_usd)),
            ("High (90%)", show_usd(quoted.high_usd)),
            ("At most", show_usd(quoted.max_usd)),
            ("Similar tasks", f"{quoted.similar_tasks:,}"),
        ]
    )
    if quoted.ladder:
        put("")
        put_table(
            [("Rung", "Model", "Effort", "Passes", "Costs", "Outcomes"), *map(_row, count(1), quoted.ladder)]
        )
    if quoted.waiting:
        put(f"\n{quoted.waiting.sentence(quoted.waiting.saving_usd)}")
    for note in filter(None, (quoted.note, quoted.suggested_verify and offer(quoted.suggested_verify))):
        put(f"\n{note}")


def _row(number: int, rung: QuotedRung) -> tuple[object, ...]:
    return (
        number,
        rung.model,
        rung.effort or "-",
        f"{rung.chance:.0%}",
        show_usd(rung.expected_usd),
        rung.outcomes,
    )
