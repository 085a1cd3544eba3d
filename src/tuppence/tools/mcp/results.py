"""Converts an MCP call's result or exception into a `ToolOutcome`."""

import json
from collections.abc import Sequence
from http import HTTPStatus

import httpx2
from mcp import types
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from pydantic import ValidationError

from tuppence.tools.base import ToolOutcome

REFUSED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
_BAD_CALL = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
_NO_ANSWER = (types.PARSE_ERROR, types.INVALID_REQUEST, types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT)


def outcome_of_result(result: types.CallToolResult) -> ToolOutcome:
    parts = [_text_of(block) for block in result.content]
    # Servers are asked to repeat structured content as text, and it should not be paid for twice.
    if result.structured_content is not None and not any(b.type == "text" and b.text for b in result.content):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False, separators=(",", ":")))
    return ToolOutcome("\n".join(filter(None, parts)) or "[No output.]", "error" if result.is_error else "ok")


def _text_of(block: types.ContentBlock) -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"[Link: {block.name} {block.uri}]"
    if block.type != "resource":
        return _left_out(block.mime_type, block.data)
    if isinstance(resource := block.resource, types.TextResourceContents):
        return f"[{resource.uri}]\n{resource.text}"
    return _left_out(f"{resource.uri}, {resource.mime_type or 'binary'}", resource.blob)


def _left_out(what: str, base64: str) -> str:
    return f"[{what}, {len(base64.rstrip('=')) * 3 // 4:,} bytes: left out, since only text is shown]"


def outcome_of_failure(server: str, error: Exception, statuses: Sequence[int], cause: str) -> ToolOutcome:
    """The outcome is `unknown` unless the server answered, or provably did not take the call."""
    status = statuses[-1] if statuses else None
    unreached = status is None and isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
    if unreached or status in REFUSED or isinstance(error, SessionNotFoundError):
        return ToolOutcome(f"The MCP server {server} did not take the call: {cause}.", "not_run")
    if type(error) is MCPError and error.code not in _NO_ANSWER:
        if error.code in _BAD_CALL:
            return ToolOutcome(error.message, "error")
        if (status or HTTPStatus.OK) < HTTPStatus.BAD_REQUEST:
            return ToolOutcome(f"The MCP server {server} failed: {error.message}", "broken")
    return ToolOutcome(
        f"The MCP server {server} gave no result, and may have run the call: {cause}.", "unknown"
    )


def first_leaf_error(error: BaseException) -> BaseException:
    return first_leaf_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def describe(error: BaseException, statuses: Sequence[int]) -> str:
    error = first_leaf_error(error)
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
