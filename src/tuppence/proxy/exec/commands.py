"""`tuppence exec`."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Annotated

import typer

from tuppence.cli.connection import connect
from tuppence.cli.options import Config, dollars
from tuppence.cli.output import say
from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest, Unavailable
from tuppence.core.keys import ExecKeyRequest, Key, NewKey
from tuppence.core.money import show_usd
from tuppence.core.text import count
from tuppence.ledger.conversations import notices_of
from tuppence.ledger.reports import line, report
from tuppence.ledger.views import Line
from tuppence.service.operations import Operation, body_of
from tuppence.service.record import Record
from tuppence.store.database import open_for_reading
from tuppence.store.keys import find_key
from tuppence.store.reader import Reader

SETTINGS = {"allow_interspersed_args": False}
"""All that follows the program's name is the program's."""
PASSED_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
TERMINAL_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
"""The terminal sends these to the child too."""


def exec_(
    command: Annotated[
        list[str], typer.Argument(metavar="-- PROGRAM…", help="Such as claude, codex or opencode.")
    ],
    daily: Annotated[
        str | None,
        typer.Option(
            "--daily",
            "--daily-usd",
            metavar="USD",
            callback=dollars,
            help="The key's cap a day, which is kept for later runs; at first, the day's whole cap.",
        ),
    ] = None,
    key: Annotated[str, typer.Option(metavar="NAME", help="The key that it spends under.")] = "exec",
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A coding agent's model; by default the standard tier's."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIABLE", help="Pass on a variable that looks like a provider's key; repeatable."
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Run a coding agent, or any program that calls a model, under the cap, and print what it cost."""
    from tuppence.proxy.exec.clients import Target, prepare
    from tuppence.proxy.exec.environment import inherited
    from tuppence.service.variables import settings_in_use

    body = body_of(ExecKeyRequest, name=key, daily_usd=daily)
    if shutil.which(command[0]) is None:
        raise InvalidRequest(f"there is no program {command[0]!r} to run")
    settings = settings_in_use(home := Home.default())
    env = inherited(os.environ, settings, keep or ())
    prepare(
        command, Target("", settings, model, env)
    )  # What cannot work is refused before the service starts.
    with connect() as client:
        made = client.send(Operation("POST", "/v1/keys/exec", NewKey, body))
    if (record := Record.read(home)) is None:
        raise Unavailable("the service has stopped")
    record.keep(home)  # A client cannot start it again, and its user may be away for a while.

    command, setup = prepare(command, Target(record.url, settings, model, env))
    env |= setup.variables | dict.fromkeys(setup.key_variables, made.secret)
    began, before = time.time(), _spent(home, made)
    code = _run(command, env)

    after, db = _spent(home, made), open_for_reading(home.database)
    for notice in notices_of(db, made.id, began):
        say(f"notice: {notice}")
    today = Reader(db).budget(settings.config.budget.caps, find_key(db, made.id))
    cost = f"{show_usd(after.cost_usd - before.cost_usd)} for {count(after.calls - before.calls, 'call')}"
    held = f", and {show_usd(today.held_usd)} is held for calls in flight" if today.held_usd else ""
    spent = f"{show_usd(today.spent_usd)} of {show_usd(today.cap_usd)}"
    say(f"Cost: {cost}. The key {made.name} has spent {spent} today{held}.")
    raise typer.Exit(code)


def _spent(home: Home, key: Key) -> Line:
    """Over all days, since a run can pass midnight."""
    lines = report(open_for_reading(home.database), "key", date.min, date.max).lines
    return next((each for each in lines if each.name == key.name), line(key.name))


def _run(command: Sequence[str], env: Mapping[str, str]) -> int:
    """The child has the terminal, and decides for itself what Ctrl-C means. Returns its code as a shell would."""
    # A handler, since the child would inherit an order to ignore them.
    handlers = {number: signal.signal(number, lambda *_: None) for number in TERMINAL_SIGNALS}
    try:
        child = subprocess.Popen(command, env=env, close_fds=False)
        for number in PASSED_SIGNALS:
            handlers[number] = signal.signal(number, lambda number, _: child.send_signal(number))
        code = child.wait()
    except OSError as error:
        raise InvalidRequest(f"cannot run {command[0]}: {error.strerror}") from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 128 - code if code < 0 else code
