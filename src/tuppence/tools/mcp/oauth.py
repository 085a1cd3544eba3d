"""A remote server's OAuth sign-in. The SDK keeps the tokens and refreshes them, one process at a time."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import httpx2
from mcp.client.oauth import FileOAuthStore, OAuthApp, RegisteredClient, ServerSettings, UserAuth

from tuppence.config.home import Home, stored_secret
from tuppence.config.mcp_servers import McpServer
from tuppence.config.network import client_options
from tuppence.core.durations import DAY_S

TOKENS_MASKED = 16
REMIND_S = DAY_S

SignInAlert = Callable[[str, str | None], None]
"""Takes a server's name, and what is wrong with its sign-in, or None once it works."""


class SignIn:
    """For a server's connections. It never asks a person: only `tuppence mcp login` does."""

    def __init__(self, server: McpServer, home: Home, alert: SignInAlert) -> None:
        self.tokens_sent: deque[str] = deque(maxlen=TOKENS_MASKED)
        """The latest, to be masked in whatever the server says."""
        self._server, self._home, self._alert = server, home, alert
        self._told, self._told_at = "", 0.0

    def auth(self) -> UserAuth | None:
        return user_auth(self._server, self._home) if self._server.oauth else None

    def note(self, request: httpx2.Request) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.tokens_sent:
            self.tokens_sent.append(token)

    def needed(self, why: str) -> None:
        """Tell the operator, and remind them each day until the server has connected."""
        if why != self._told or time.time() - self._told_at > REMIND_S:
            self._told, self._told_at = why, time.time()
            self._alert(self._server.name, f"MCP server {self._server.name}: {why}")

    def worked(self) -> None:
        if self._told or self._server.oauth:
            self._alert(self._server.name, None)
        self._told = ""

    def stamp(self) -> int:
        """Changes when any process stores tokens, since SQLite makes and removes a file at each write."""
        with suppress(OSError):
            return (self._home.sign_ins / self._server.label).stat().st_mtime_ns
        return 0


def user_auth(server: McpServer, home: Home) -> UserAuth:
    """Tokens belong to a server's name and address, so another address is never sent them."""
    home.create()
    home.sign_ins.mkdir(mode=0o700, exist_ok=True)
    (folder := home.sign_ins / server.label).mkdir(mode=0o700, exist_ok=True)
    # The key lies beside them, but a filesystem server or a search that reaches the folder still shows no token.
    store = FileOAuthStore(folder, encryption_key=stored_secret(folder / "key"))
    app = OAuthApp(
        "Tuppence",
        store=store,
        server_settings={server.url: _settings(server)},
        http_client_factory=lambda: httpx2.AsyncClient(transport=_ByAddress(), trust_env=False),
    )
    return app.auth(server.url, user_id="operator", account=server.label)


def _settings(server: McpServer) -> ServerSettings:
    oauth, client = server.oauth, None
    assert oauth is not None
    if oauth.client_id and oauth.issuer:
        client = RegisteredClient(
            issuer=oauth.issuer, client_id=oauth.client_id, client_secret=oauth.client_secret or None
        )
    # A redirect address that does not name the issuer is safe where there can be only one.
    return ServerSettings(client=client, scopes=oauth.scopes, allow_fixed_redirect_uri=client is not None)


class _ByAddress(httpx2.AsyncBaseTransport):
    """Chooses the proxy by each request's address, since the MCP server names the hosts that sign in."""

    def __init__(self) -> None:
        self._used: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._used.append(transport := httpx2.AsyncHTTPTransport(**client_options(str(request.url))))
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._used:
            await transport.aclose()
