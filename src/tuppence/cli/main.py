"""The command's entry point, and how its errors are shown."""

import os
import sqlite3
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from tuppence.batch.commands import batch
from tuppence.cli import chat, profiles, service, settings, tasks
from tuppence.cli.options import Config
from tuppence.cli.output import put, say, use_utf8
from tuppence.config.network import proxy_variables
from tuppence.console.commands import console
from tuppence.core.errors import TuppenceError
from tuppence.doctor.commands import doctor
from tuppence.drill.commands import drill
from tuppence.errands.commands import errands
from tuppence.features.lessons.commands import app as lessons
from tuppence.features.memory.commands import app as memory
from tuppence.features.overrides.commands import override
from tuppence.features.review.commands import reviews
from tuppence.features.routing.classifier.commands import app as router
from tuppence.features.routing.commands import feedback, stats
from tuppence.features.shadow.commands import shadow
from tuppence.files.commands import diff, download, files, undo
from tuppence.ledger.commands import budget, reconcile, report
from tuppence.ledger.keys.commands import app as keys
from tuppence.messaging.commands import alerts, places
from tuppence.proxy.exec import commands as execution
from tuppence.quotes.commands import quote
from tuppence.replay.commands import replay
from tuppence.schedules.commands import app as schedules
from tuppence.schedules.commands import remind
from tuppence.toolbox.commands import app as tools
from tuppence.tools.mcp.commands import app as mcp
from tuppence.upkeep.commands import backup, restore
from tuppence.webhooks.commands import hooks

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
COMMANDS: tuple[Callable[..., None], ...] = (
    *(tasks.run, quote, tasks.tasks, tasks.show, tasks.cancel, tasks.resume, tasks.approve, tasks.deny),
    *(tasks.answer, files, diff, download, undo),
    *(feedback, budget, override, profiles.profiles, reviews, shadow, chat.chat, batch),
    *(console, report, reconcile, alerts, places, hooks, remind, backup, restore),
    *(service.up, service.down, service.status, service.reload, service.init, settings.config),
    *(doctor, drill, errands, replay),
)
router.command()(stats)
for command in COMMANDS:
    app.command()(command)
app.command("exec", context_settings=execution.SETTINGS)(execution.exec_)
for group in (schedules, keys, tools, mcp, lessons, memory, router):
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
    use_utf8()
    os.environ.update(proxy_variables(os.environ))
    try:
        code = app(prog_name="tuppence", standalone_mode=False)
    except TuppenceError as error:
        say(f"error: {error}")
        code = 2 if error.status < 500 and error.status != 429 else 1
    except sqlite3.DatabaseError as error:
        say(f"error: the database cannot be read: {error}; run `tuppence doctor`")
        code = 1
    except PermissionError as error:
        say(f"error: {error}")
        code = 1
    except typer.TyperException as error:
        say(f"error: {error.format_message()}")
        code = 2
    except (typer.Abort, KeyboardInterrupt):
        code = 1
    sys.exit(code)
