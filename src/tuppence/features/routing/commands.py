"""`tuppence feedback` and `router stats`."""

import json
from typing import Annotated, Literal

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config, TaskId
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.cli.sources import Source
from tuppence.core.money import show_usd
from tuppence.features.routing.views import ModelRecord, RungRecord
from tuppence.service import operations

HEADING = ("Kind", "Model", "Tier", "Tasks", "Checked", "Accepted", "Quality", "Cost per accepted", "Proven")
RUNG_HEADING = ("Kind", "Rung", "Effort", "Checked", "Passed", "Cost each")


def stats(as_json: AsJson = False, config: Config = None) -> None:
    """Show outcomes by kind and model, and the rules that they suggest."""
    report = Source().router_stats()
    if as_json:
        put_json(report)
        return
    if report.records:
        put_table([HEADING, *map(_row, report.records)])
    else:
        put("No outcomes yet. They come from checked tasks, tool use, and `tuppence feedback ID good|bad`.")
    if report.rungs:
        put("")
        put_table([RUNG_HEADING, *map(_rung_row, report.rungs)])
    for rule in report.suggestions:
        put(f"\nSuggested rule, because {rule.reason}:")
        put(f"  kinds: {{{json.dumps(rule.kind, ensure_ascii=False)}: {{tier: {rule.tier}}}}}")
    put(f"\nExploration today: {show_usd(report.exploration_usd)} of {show_usd(report.exploration_cap_usd)}.")


def _row(record: ModelRecord) -> tuple[object, ...]:
    cost = "-" if record.usd_per_accepted is None else show_usd(record.usd_per_accepted)
    counts = (record.tasks, record.outcomes, record.accepted, f"{record.quality:.1f}")
    return (record.kind, record.model, record.tier, *counts, cost, "yes" if record.proven else "no")


def _rung_row(rung: RungRecord) -> tuple[object, ...]:
    return rung.kind, rung.model, rung.effort or "-", rung.outcomes, rung.passed, show_usd(rung.mean_usd)


def feedback(
    task_id: TaskId,
    rating: Annotated[
        Literal["good", "bad"],
        typer.Argument(metavar="RATING", case_sensitive=False, help="How it was done."),
    ],
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="Kept in the task's journal.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Say whether a task was done well, which the router learns from."""
    operation = operations.feedback(task_id, rating == "good", comment)
    Source().task(task_id)  # A wrong id is not worth starting the service for.
    with reach() as client:
        task = client.send(operation)
    if as_json:
        put_json(task)
    else:
        say(f"Task {task.id} is rated {rating}.")
