"""`tuppence batch`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tuppence.cli.options import (
    AsJson,
    Checks,
    Config,
    Deadline,
    Effort,
    Kind,
    MaxSteps,
    Preset,
    Profile,
    Schema,
    Tier,
    Workspace,
    dollars,
)
from tuppence.cli.submission import checked_submission, read_schema
from tuppence.core.checks import parse_check
from tuppence.service import operations


def batch(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="CSV, TSV, JSON Lines or xlsx, with one task a row; or a folder, with one a file.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the results go, in any of those formats.")],
    template: Annotated[
        str | None,
        typer.Option(
            "--template",
            "--prompt",
            metavar="TEXT",
            help="The prompt, with {heading} for each cell to put in it.",
        ),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="USD", callback=dollars, help="The most that all the rows may cost, over all runs."
        ),
    ] = None,
    row_budget: Annotated[
        str | None, typer.Option(metavar="USD", callback=dollars, help="The most that one row may cost.")
    ] = None,
    profile: Profile = None,
    kind: Kind = None,
    tier: Tier = None,
    effort: Effort = None,
    max_steps: MaxSteps = None,
    workspace: Workspace = None,
    check: Checks = None,
    schema: Schema = None,
    preset: Preset = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet to read, in a workbook with several.")
    ] = None,
    at_once: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=1000,
            help="How many rows run at the same time; by default 32, besides those that wait for a cheaper route.",
        ),
    ] = None,
    deadline: Deadline = None,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Cancel the unfinished rows of the batch that writes --out.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Run every row again, and pay again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask after the quote.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Run one task for each row of a file, or each file in a folder. Run it again to go on where it stopped."""
    from tuppence.batch.terminal import BatchJob, cancel_job, run_job

    if cancel:
        raise typer.Exit(cancel_job(out, as_json))
    options = operations.TaskOptions(
        profile=profile,
        kind=kind,
        tier=tier,
        effort=effort,
        budget_usd=row_budget,
        max_steps=max_steps,
        workspace=workspace,
        checks=[parse_check(text) for text in check or ()],
        output_schema=read_schema(schema) if schema else None,
        preset=preset,
    )
    checked_submission({**options, "deadline_s": deadline})
    asks = not yes and sys.stdin.isatty() and sys.stderr.isatty()
    own = tuple(filter(None, (schema, config)))
    job = BatchJob(file, out, template, sheet, options, budget, at_once, fresh, asks, own, deadline)
    raise typer.Exit(run_job(job, as_json))
