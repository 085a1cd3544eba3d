"""`tuppence quote`."""

from tuppence.cli.connection import connect
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table
from tuppence.cli.submission import takes_a_task
from tuppence.core.money import show_usd
from tuppence.core.views import Task
from tuppence.quotes.views import Quote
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
    if quoted.note:
        put(f"\n{quoted.note}")
