"""The command's entry point, and how its errors are shown."""

import os
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from tuppence.cli import (
    backup,
    batch,
    budget,
    chat,
    console,
    doctor,
    drill,
    errands,
    feedback,
    keys,
    lessons,
    override,
    profiles,
    quote,
    replay,
    report,
    reviews,
    router,
    router_stats,
    service,
    shadow,
    tasks,
    tools,
)
from tuppence.cli.options import Config
from tuppence.cli.output import put, say
from tuppence.config.network import proxy_variables
from tuppence.core.errors import TuppenceError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
COMMANDS: tuple[Callable[..., None], ...] = (
    *(tasks.run, quote.quote, tasks.tasks, tasks.show, tasks.cancel, tasks.resume, tasks.approve, tasks.deny),
    *(feedback.feedback, budget.budget, override.override, profiles.profiles, reviews.reviews, shadow.shadow),
    *(chat.chat, batch.batch),
    *(console.console, report.report, report.reconcile, report.alerts, backup.backup, backup.restore),
    *(service.up, service.down, service.status, service.reload, service.init),
    *(doctor.doctor, drill.drill, errands.errands, replay.replay),
)
router.app.command()(router_stats.stats)
for command in COMMANDS:
    app.command()(command)
for group in (keys.app, tools.app, lessons.app, router.app):
    app.add_typer(group)


@app.callback(invoke_without_command=True)
def tuppence(
    context: typer.Context,
    config: Config = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Run LLM agents on a budget that they cannot exceed."""
    if version:
        put(f"tuppence {metadata.version('tuppence')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> None:
    os.environ.update(proxy_variables(os.environ))
    try:
        code = app(prog_name="tuppence", standalone_mode=False)
    except TuppenceError as error:
        say(f"error: {error}")
        code = 2 if error.status < 500 and error.status != 429 else 1
    except typer.TyperException as error:
        say(f"error: {error.format_message()}")
        code = 2
    except (typer.Abort, KeyboardInterrupt):
        code = 1
    sys.exit(code)
