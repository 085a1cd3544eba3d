"""Errors in each protocol's own shape, so that a caller's SDK reads them as it would the provider's."""

import math

from tuppence.core.messages import Json
from tuppence.core.text import well_formed

_ANTHROPIC_PATH = "/v1/messages"
_PATHS = ("/v1/chat/completions", "/v1/responses", "/v1/embeddings", "/v1/models", _ANTHROPIC_PATH)
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_OPENAI_TYPES = {402: "insufficient_quota", 429: "rate_limit_error"}


class Refusal(Exception):
    """An error for the caller. The SDKs retry it only if it is `retryable`."""

    def __init__(
        self,
        status: int,
        type_: str,
        message: str,
        *,
        retryable: bool = False,
        retry_after_s: float | None = None,
        original: Json | None = None,
    ) -> None:
        """`original` is the provider's own error, whose codes the caller may depend on."""
        super().__init__(message)
        self.status, self.type, self.original = status, type_, original
        self.headers = {"x-should-retry": str(retryable).lower()}
        if retry_after_s is not None:
            self.headers["retry-after"] = str(math.ceil(min(retry_after_s, 10**8)))

    def body(self, path: str) -> Json:
        own = error_body(path, self.status, self.type, str(self))
        return own | {"error": own["error"] | (self.original or {})}


def bad_request(message: str, type_: str = "invalid_request") -> Refusal:
    return Refusal(400, type_, message)


def is_compatible(path: str) -> bool:
    return any(_is_under(path, root) for root in _PATHS)


def error_body(path: str, status: int, type_: str, message: str) -> Json:
    """`type_` is Tuppence's own name for the cause, which goes where the protocol keeps its finer codes."""
    message = well_formed(message)
    if _is_under(path, _ANTHROPIC_PATH):
        kind = _ANTHROPIC_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        error = {"type": kind, "message": message, "details": {"error_code": type_}}
        return {"type": "error", "error": error}
    kind = _OPENAI_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": type_}}


def _is_under(path: str, root: str) -> bool:
    return path == root or path.startswith(f"{root}/")
