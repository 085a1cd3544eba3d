"""`tuppence mcp`."""

import asyncio
import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.cli.options import Config
from tuppence.cli.output import say
from tuppence.config.home import Home
from tuppence.core.errors import ConfigError, NotFound, TuppenceError, suggest
from tuppence.core.text import count

if TYPE_CHECKING:
    from tuppence.config.settings import Settings

app = typer.Typer(
    name="mcp", help="Sign in to remote MCP servers, and out.", no_args_is_help=True, rich_markup_mode=None
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The server's name under mcp_servers.")]


@app.command()
def login(
    name: Name,
    scope: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further right to ask for; repeatable.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    config: Config = None,
) -> None:
    """Sign in to a server by OAuth. The browser may be on another machine."""
    from tuppence.tools.mcp.hub import listed_once
    from tuppence.tools.mcp.login import log_in
    from tuppence.tools.mcp.tool_list import NOT_CONNECTED

    settings = _with_only(name)
    scopes = [word for each in scope or () for word in each.split()]
    if not asyncio.run(log_in(settings.mcp.servers[name], settings.home, scopes, not no_browser, say)):
        say(f"warning: {name} gave no refresh token, so you must sign in again when this one expires")
    listing = asyncio.run(listed_once(settings))
    if (problem := listing.problems.get(name, "")).startswith(NOT_CONNECTED):
        raise TuppenceError(f"you are signed in, but {name} is {problem}")
    say(f"Signed in to {name}, which offers {count(len(listing.tools), 'tool')}.")


@app.command()
def logout(name: Name, config: Config = None) -> None:
    """Delete a server's tokens, and ask it to revoke them."""
    from tuppence.tools.mcp.login import log_out

    settings = _with_only(name)
    say(asyncio.run(log_out(settings.mcp.servers[name], settings.home)))


def _with_only(name: str) -> "Settings":
    """Needs no provider's key. The server's variables must be this shell's, since no value leaves the service."""
    from tuppence.config.resolver import mcp_settings
    from tuppence.service.variables import config_in_use

    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    settings = mcp_settings(home := Home.default(), config_in_use(home))
    if problem := settings.mcp.skipped.get(name):
        raise ConfigError(f"mcp_servers.{name}: {problem}")
    if (server := settings.mcp.servers.get(name)) is None:
        raise NotFound(f"there is no MCP server {name!r}; {suggest(name, settings.mcp.servers)}")
    if server.oauth is None:
        why = "it runs as a command" if server.argv else "its entry gives it a key, or turns oauth off"
        raise ConfigError(f"{name} takes no sign-in, since {why}")
    return replace(settings, mcp=replace(settings.mcp, servers={name: server}, skipped={}))
