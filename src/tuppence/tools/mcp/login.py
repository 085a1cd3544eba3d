"""Takes a person through a server's sign-in. The browser may be on this machine or on any other."""

import asyncio
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from aiohttp import web
from mcp.client.oauth import OAuthError, PreRegistrationRequiredError, UserAuth

from tuppence.config.home import Home
from tuppence.config.mcp_servers import McpServer
from tuppence.config.network import is_loopback
from tuppence.core.errors import ConfigError, TuppenceError
from tuppence.core.text import shorten
from tuppence.tools.mcp.oauth import user_auth

WAIT_S = 900
DESCRIPTION_CHARS = 300
ANY_PORT = "http://127.0.0.1:0/{issuer_hash}/callback"
INSTRUCTIONS = """\
Open this address in a browser, on any machine, and allow access:

{url}

If the browser ends on a page that does not load, paste that page's address here and press Enter."""


async def log_in(
    server: McpServer, home: Home, scopes: Sequence[str], use_browser: bool, say: Callable[[str], None]
) -> bool:
    """Whether the sign-in can be renewed without a person."""
    assert server.oauth is not None
    auth, session = user_auth(server, home), secrets.token_hex(16)
    answers: asyncio.Queue[str] = asyncio.Queue()
    try:
        await _check_issuer(server, auth)
        wanted = server.oauth.redirect_uri if server.oauth.client_id else ANY_PORT
        async with _listening(wanted, answers, say) as redirect_uri:
            request = await auth.start_authorization(
                session_id=session, additional_scopes=scopes, redirect_uri=redirect_uri
            )
            say(INSTRUCTIONS.format(url=request.url))
            _read_pasted(answers)
            if use_browser and _has_browser():
                threading.Thread(target=webbrowser.open, args=(request.url,), daemon=True).start()
            async with asyncio.timeout(WAIT_S):
                while _state_in(address := await answers.get()) != request.state:
                    say(
                        "That is not where this sign-in ended. Paste the whole address, which has `state=` in it."
                    )
        await auth.finish_authorization(address, session_id=session)
        tokens = await auth.get_tokens()
    except TimeoutError:
        raise TuppenceError(f"nobody finished the sign-in in {WAIT_S // 60} minutes") from None
    except PreRegistrationRequiredError as error:
        raise ConfigError(
            f"{server.name} lets in only apps that you register. Register one at {error.issuer} with the redirect "
            f"address {server.oauth.redirect_uri}, and give the server `oauth: {{client_id: …, client_secret: …, "
            f"issuer: {error.issuer}}}` in the config. Or give it a key in its headers"
        ) from None
    except OAuthError as error:
        said = f" ({shorten(error.description, DESCRIPTION_CHARS)})" if error.description else ""
        raise TuppenceError(f"cannot sign in to {server.name}: {_reason(error)}{said}") from None
    return tokens is not None and (tokens.refresh_token is not None or tokens.expires_at is None)


async def log_out(server: McpServer, home: Home) -> str:
    """Says what was done."""
    auth = user_auth(server, home)
    try:
        if await auth.get_tokens() is None:
            await auth.delete_tokens(revoke=False)
            return f"You were not signed in to {server.name}."
        revoked = await auth.delete_tokens()
    except OAuthError as error:
        raise TuppenceError(f"cannot sign out of {server.name}: {error}") from None
    more = (
        ""
        if revoked
        else " It did not confirm that the tokens are revoked, so remove Tuppence's access there."
    )
    return f"Signed out of {server.name}.{more}"


async def _check_issuer(server: McpServer, auth: UserAuth) -> None:
    """The server names who signs you in, and that one would get the app's secret. So a person must confirm it."""
    if server.oauth and server.oauth.client_id and not server.oauth.issuer:
        issuer = (await auth.discover()).authorization_server.issuer
        raise ConfigError(
            f"{server.name} signs you in at {issuer}. If that is where you registered your app, "
            f"set mcp_servers.{server.name}.oauth.issuer to it"
        )


def _reason(error: OAuthError) -> str:
    """Without the SDK's advice to programmers."""
    if error.reason == "access_denied":
        return "access was denied"
    if error.reason == "insecure_server_url":
        return "tokens are sent only over HTTPS, or to this machine"
    return ". ".join(each for each in str(error).split(". ") if "ServerSettings" not in each) or error.reason


@asynccontextmanager
async def _listening(uri: str, answers: asyncio.Queue[str], say: Callable[[str], None]) -> AsyncIterator[str]:
    """Yields the redirect address with its port. Where nothing can listen at it, the address can still be pasted."""

    async def arrived(request: web.BaseRequest) -> web.Response:
        if "state" not in request.query:
            return web.Response(status=404)
        answers.put_nowait(f"{parts.scheme}://{parts.netloc}{request.raw_path}")
        return web.Response(text="You can close this page, and go back to the terminal.")

    parts = urlsplit(uri)
    await (runner := web.ServerRunner(web.Server(arrived, access_log=None), shutdown_timeout=1)).setup()
    try:
        if parts.scheme == "http" and parts.port is not None and is_loopback(uri):
            try:
                listener = socket.create_server(("127.0.0.1", parts.port))
            except OSError as error:
                say(f"warning: cannot listen at {parts.netloc}: {os.strerror(error.errno or 0)}")
            else:
                await web.SockSite(runner, listener).start()
                uri = uri.replace(":0/", f":{listener.getsockname()[1]}/", 1)
        yield uri
    finally:
        await runner.cleanup()


def _read_pasted(answers: asyncio.Queue[str]) -> None:
    """On a thread that may be left waiting, so it takes none of `sys.stdin`'s locks."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        with (
            suppress(OSError, ValueError, RuntimeError, AttributeError),
            open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pasted,
        ):
            for line in pasted:
                if text := line.decode(errors="replace").strip().strip("'\"<>"):
                    loop.call_soon_threadsafe(answers.put_nowait, text)

    threading.Thread(target=read, daemon=True).start()


def _state_in(address: str) -> str | None:
    with suppress(ValueError, KeyError):
        return parse_qs(urlsplit(address).query)["state"][0]
    return None


def _has_browser() -> bool:
    """Without a screen, Python would start a text browser in this terminal."""
    has_screen = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(os.environ.get("BROWSER") or (has_screen and not os.environ.get("SSH_CONNECTION")))
