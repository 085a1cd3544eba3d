"""Describes what went wrong with an MCP server, and converts a call's exception into a `ToolOutcome`."""

import re
import shlex
from collections.abc import Sequence
from http import HTTPStatus

import httpx2
from mcp import types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from pydantic import ValidationError

from tuppence.tools.base import ToolOutcome
from tuppence.tools.mcp.http_transport import UNANSWERED
from tuppence.tools.mcp.tool_list import LOG_IN

REFUSED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
MAX_SCOPES_NAMED = 5
_SCOPE = re.compile(r"\w[\w.:/-]{0,99}", re.ASCII)
"""A server's words go into a command for a person to run only if they have this form."""
_BAD_CALL = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
_NO_ANSWER = (types.PARSE_ERROR, types.INVALID_REQUEST, types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT)


def outcome_of_failure(server: str, error: Exception, statuses: Sequence[int], cause: str) -> ToolOutcome:
    """The outcome is `unknown` unless the server answered, or provably did not take the call."""
    status = statuses[-1] if statuses else UNANSWERED
    # A call is sent again after a refused token, so one refusal does not show that it was never taken.
    taken = [each for each in statuses if each not in REFUSED and not httpx2.codes.is_redirect(each)]
    is_unreached = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
    is_refused = not taken and (status in REFUSED or isinstance(error, OAuthError))
    if (
        is_refused
        or (is_unreached and taken in ([], [UNANSWERED]))
        or isinstance(error, SessionNotFoundError)
    ):
        return ToolOutcome(f"The MCP server {server} did not take the call: {cause}.", "not_run")
    if type(error) is MCPError and error.code not in _NO_ANSWER:
        if error.code in _BAD_CALL:
            return ToolOutcome(error.message, "error")
        if status < HTTPStatus.BAD_REQUEST:
            return ToolOutcome(f"The MCP server {server} failed: {error.message}", "broken")
    return ToolOutcome(
        f"The MCP server {server} gave no result, and may have run the call: {cause}.", "unknown"
    )


def first_leaf_error(error: BaseException) -> BaseException:
    return first_leaf_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def sign_in_needed(server: str, error: BaseException) -> str | None:
    """What to tell a person, if the cause is one that a sign-in mends."""
    if not isinstance(error := first_leaf_error(error), AuthorizationRequiredError):
        return None
    command = f"{LOG_IN} {shlex.quote(server)}"
    if error.reason == "insufficient_scope":
        scopes = [*filter(_SCOPE.fullmatch, error.challenge.scopes if error.challenge else ())]
        options = "".join(f" --scope {scope}" for scope in scopes[:MAX_SCOPES_NAMED])
        return f"it needs more rights than its sign-in gave; run `{command}{options}`"
    if error.reason == "no_tokens":
        return f"it needs a sign-in or a key (HTTP 401); run `{command}`"
    return f"its sign-in has expired or was revoked; run `{command}`"


def describe(server: str, error: BaseException, statuses: Sequence[int]) -> str:
    if isinstance(error := first_leaf_error(error), OAuthError):
        return sign_in_needed(server, error) or f"its sign-in cannot be used just now ({error})"
    if isinstance(error.__cause__, httpx2.HTTPError):
        error = error.__cause__
    if isinstance(error, httpx2.HTTPStatusError):
        statuses = [error.response.status_code]
    if statuses and statuses[-1] >= HTTPStatus.BAD_REQUEST:
        return f"it answered HTTP {statuses[-1]} {httpx2.codes.get_reason_phrase(statuses[-1])}".strip()
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return f"it cannot be reached ({str(error) or 'timed out'})"
    if isinstance(error, ValidationError):
        return "its reply is not valid MCP"
    if isinstance(error, TimeoutError):
        return str(error) or "it did not answer in time"
    return str(error).rstrip(".") or type(error).__name__
