"""`tuppence console`."""

import webbrowser
from typing import Annotated

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, say
from tuppence.console.views import SignIn
from tuppence.core.errors import Unavailable
from tuppence.service.operations import Operation
from tuppence.service.record import Record


def console(
    browser: Annotated[bool, typer.Option(help="Open the link in a browser, as well as printing it.")] = True,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Open the web console, signed in. The service then stays up."""
    client = reach()
    ticket = client.send(Operation("POST", "/v1/console/tickets", SignIn))
    if (record := Record.read(client.home)) is None:
        raise Unavailable("the service has stopped")
    record.keep(client.home)
    url = f"{record.url}/console/#ticket={ticket.secret}"
    if as_json:
        put_json({"url": url})
        return
    put(url)
    say("The link signs in one browser, within five minutes.")
    if browser:
        webbrowser.open(url)
