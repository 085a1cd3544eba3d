"""`tuppence alerts` and `tuppence places`."""

from typing import Annotated

import typer

from tuppence.cli.connection import connect, reach
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.cli.sources import Source
from tuppence.core.errors import InvalidRequest
from tuppence.core.text import shorten
from tuppence.messaging.views import Outbox
from tuppence.service.operations import Operation


def places(
    test: Annotated[str | None, typer.Option(metavar="PLACE", help="Send this place a message now.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the places to which messages can be sent, or test one."""
    if test is not None:
        tried = connect().test_place(test)
        if as_json:
            put_json(tried)
        elif tried.delivered:
            put(f"A test message was delivered to {test}.")
        else:
            say(f"error: not delivered: {tried.problem}")
        raise typer.Exit(0 if tried.delivered else 1)
    listed = connect().places()
    if as_json:
        put_json(listed)
    elif listed.places:
        rows = ((each.name, each.service, "yes" if each.default else "") for each in listed.places)
        put_table([("Name", "Service", "Default"), *rows])
    else:
        say("There are no places. Add one under `notify` in the config.")


def alerts(
    retry: Annotated[
        bool, typer.Option("--retry", help="Try again now the messages that have failed.")
    ] = False,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Drop the messages that were given up.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show the last day's alerts that still stand, and undelivered messages."""
    if retry and dismiss:
        raise InvalidRequest("give --retry or --dismiss, not both")
    if retry or dismiss:
        reach().send(Operation("POST", f"/v1/outbox/{'retry' if retry else 'dismiss'}", Outbox))
    source = Source()
    raised, outbox = source.budget().alerts, source.outbox()
    if as_json:
        put_json(
            {"alerts": [alert.model_dump(mode="json") for alert in raised]} | outbox.model_dump(mode="json")
        )
        return
    put("\n".join(f"{a.at.astimezone():%H:%M}  {a.message}" for a in raised) or "No alert stands.")
    for each in outbox.undelivered:
        state = "given up" if each.given_up else "still being tried"
        problem = each.problem or "it waits its turn"
        put(f"Not delivered to {each.channel}, {state} ({problem}): {shorten(each.text, 80)}")
