"""`tuppence shadow`."""

from decimal import Decimal
from typing import Annotated

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table
from tuppence.cli.sources import Source
from tuppence.core.money import show_usd
from tuppence.core.text import count
from tuppence.features.shadow.views import MAX_REPORT_DAYS, ShadowReport


def shadow(
    policy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this policy, or `candidate` for router.candidate."),
    ] = None,
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=MAX_REPORT_DAYS, help="How many days to look back.")
    ] = 7,
    limit: Annotated[
        int, typer.Option(metavar="N", min=0, max=1000, help="How many differences to list.")
    ] = 20,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show what policies in shadow mode would have done and cost."""
    report = Source().shadow(days, policy and policy.lower(), limit)
    if as_json:
        put_json(report)
    else:
        _show(report)


def _show(report: ShadowReport) -> None:
    period = f"{count(report.tasks, 'task')} in the last {count(report.days, 'day')}"
    if not report.policies:
        put(f"No shadowed decision differed, over {period}.")
        put(
            "To try a policy, set it to `shadow` under `policies`. To try routing changes, set `router.candidate`."
        )
        return
    put(f"Over {period}{', counting only the latest decisions' if report.truncated else ''}:\n")
    rows = [
        (
            *(each.policy, each.tasks, each.done_tasks_stopped, each.priced_tasks),
            _signed(each.change_usd if each.priced_tasks else None),
        )
        for each in report.policies
    ]
    put_table([("Policy", "Differed on", "Good runs stopped", "Priced", "Change in cost"), *rows])
    for each in report.differences:
        put(
            f"\n{each.at.astimezone():%d %b %H:%M}  task {each.task_id}, {each.status}, {show_usd(each.spent_usd)}"
        )
        put(f"  {each.policy}: {each.reason}\n  {_signed(each.change_usd)}: {each.basis}")


def _signed(usd: Decimal | None) -> str:
    if usd is None:
        return "unknown"
    return f"{'-' if usd < 0 else '+' if usd else ''}{show_usd(abs(usd))}"
