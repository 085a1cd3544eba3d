"""A server behind the SDK's own authorization server, which rotates refresh tokens and punishes their reuse."""

import secrets
import time

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations


class Accounts:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued = []
        """Every token, whether or not it still works."""
        self.refreshes = 0
        self.lifetime_s = 3600
        self.consents = True

    def revoke_all(self):
        self.access.clear()
        self.refresh.clear()

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        if not self.consents:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex(16)
        asked = dict(params) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(client, code.scopes, code.resource)

    async def load_refresh_token(self, client, token):
        if token not in self.refresh:
            self.revoke_all()
        return self.refresh.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        self.refreshes += 1
        return self._issue(client, scopes, token.resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke_all()

    def _issue(self, client, scopes, resource):
        access, refresh = f"at.{secrets.token_hex(8)}", f"rt.{secrets.token_hex(8)}"
        held = {"client_id": client.client_id, "scopes": scopes, "resource": resource}
        self.access[access], self.refresh[refresh] = (
            AccessToken(token=access, **held),
            RefreshToken(token=refresh, **held),
        )
        self.issued += [access, refresh]
        return OAuthToken(
            access_token=access, refresh_token=refresh, expires_in=self.lifetime_s, scope=" ".join(scopes)
        )


def build(accounts, url, kept, registers=True):
    auth = AuthSettings(
        issuer_url=url.rpartition("/")[0],
        resource_server_url=url,
        validate_token_resource=True,
        required_scopes=["notes"],
        client_registration_options=ClientRegistrationOptions(enabled=registers),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("guarded", auth=auth, auth_server_provider=accounts, log_level="CRITICAL")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def whoami() -> str:
        """Say which token was sent."""
        return f"You sent {get_access_token().token}."

    @server.tool()
    def add(text: str) -> str:
        """Keep a note."""
        kept.append(text)
        return "Kept."

    return server.sse_app() if url.endswith("/sse") else server.streamable_http_app()
