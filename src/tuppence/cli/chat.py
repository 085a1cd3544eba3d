"""`tuppence chat`."""

import secrets
import shlex
import sys
from contextlib import suppress
from decimal import Decimal

import typer

from tuppence.cli.connection import connect
from tuppence.cli.options import AsJson, Budget, Config, MaxSteps, Profile, Thread, Tier, Workspace
from tuppence.cli.output import put, say
from tuppence.cli.submission import checked_submission
from tuppence.cli.tasks import EXIT_CODES
from tuppence.client import Client
from tuppence.core.errors import TuppenceError
from tuppence.core.money import show_usd
from tuppence.core.views import Task, TaskPage
from tuppence.service import descriptions, operations

HELP = "/NAME uses a skill, /budget shows what is left, /new begins afresh, and /exit or Ctrl-D ends."


def chat(
    thread: Thread = None,
    profile: Profile = None,
    tier: Tier = None,
    budget: Budget = None,
    max_steps: MaxSteps = None,
    workspace: Workspace = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Hold a conversation. Each turn is a task, with its own limits; Ctrl-C cancels one."""
    options = operations.TaskOptions(
        profile=profile,
        tier=tier,
        budget_usd=budget,
        max_steps=max_steps,
        workspace=workspace,
        thread=thread or _new_name(),
    )
    checked_submission(options)
    with connect() as client:
        say(HELP)
        spent, task = Decimal(0), None
        if thread and (task := _take_up_question(client, thread)):
            spent = _show(client, task, spent, as_json)
        # A question that is still open here met the end of input, and no later turn could start before it.
        while not (task and task.question) and (words := _read()) not in ("/exit", "/quit"):
            if words == "/new":
                options["thread"], spent = _new_name(), Decimal(0)
            elif words == "/budget":
                today = client.budget()
                say(f"{show_usd(today.spent_usd)} of today's {show_usd(today.cap_usd)} is spent.")
            elif words == "/help":
                say(HELP)
            elif words and (task := _turn(client, words, options)):
                spent = _show(client, task, spent, as_json)
    say(f"To go on: tuppence chat --thread {shlex.quote(options['thread'] or '')}")
    if task and task.question:
        raise typer.Exit(EXIT_CODES[task.status])


def _show(client: Client, task: Task, spent: Decimal, as_json: bool) -> Decimal:
    """Returns the conversation's cost with this turn's."""
    from tuppence.cli.follower import files_summary

    put(task.model_dump_json() if as_json else task.answer or "")
    total = f"{descriptions.summary(task)} · {show_usd(spent + task.cost_usd)} so far"
    say("\n".join((total, *files_summary(client, task), *task.notices, *descriptions.advice(task), "")))
    return spent + task.cost_usd


def _take_up_question(client: Client, thread: str) -> Task | None:
    """Ask again what the thread was left waiting for, so that the next line is its answer."""
    from tuppence.cli.follower import follow

    query = {"thread": thread, "status": "waiting"}
    waiting = client.send(operations.Operation("GET", "/v1/tasks", TaskPage, params=query)).tasks
    asking = next((task for task in waiting if task.question and task.question.type == "ask"), None)
    return asking and follow(client, asking, asks=True)


def _turn(client: Client, words: str, options: operations.TaskOptions) -> Task | None:
    from tuppence.cli.follower import follow

    try:
        return follow(client, client.submit(words, **options), asks=True)
    except TuppenceError as error:
        say(f"error: {error}")
        return None


def _read() -> str:
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401, for editing and history
    try:
        return input("> " if sys.stdin.isatty() and sys.stdout.isatty() else "").strip()
    except (EOFError, KeyboardInterrupt):
        return "/exit"


def _new_name() -> str:
    return f"chat-{secrets.token_hex(3)}"
