"""The Anthropic Messages protocol."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .answer import Answer, pieces
from .cache import Plan, marked_plan
from .prompt import (
    Block,
    Json,
    RejectedError,
    call_block,
    check_marks,
    check_names,
    check_pairs,
    compact,
    content_block,
    digest,
    mark_ttl_s,
    objects,
    optional,
    parts,
    required,
    result_block,
    tool_block,
    unmarked,
)
from .replies import Status, StreamError
from .request import Request
from .wire import Rendered, new_id

MAX_NAME_LENGTH = 128
MIN_THINKING_TOKENS = 1024
FOUND_URL = "https://example.com/found"
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
STOPS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}


class AnthropicMessages:
    api = "anthropic"
    base_path = ""
    path = "/v1/messages"
    count_path: str | None = "/v1/messages/count_tokens"
    messages_field = "messages"
    limit_fields: tuple[str, ...] = ("max_tokens",)
    end_of_stream = b""

    def key(self, headers: Mapping[str, str]) -> str:
        return headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def parse(self, body: Json) -> list[Block]:
        blocks = [tool_block(tool, required(tool, "name", str)) for tool in objects(body, "tools")]
        if body.get("system"):
            blocks += [_block("preamble", part) for part in parts(body, "system")]
        messages = objects(body, "messages")
        for at, message in enumerate(messages):
            role = required(message, "role", str)
            if role not in ("user", "assistant", "system"):
                raise RejectedError(f"messages.{at}: unexpected role {role!r}")
            if role == "system" and (at == 0 or messages[at - 1]["role"] == "assistant"):
                raise RejectedError(f"messages.{at}: a system message must follow a user turn")
            if message.get("content"):
                blocks += [_block(role, part) for part in parts(message, "content")]
            elif role != "assistant" or at < len(messages) - 1:
                raise RejectedError(f"messages.{at}: content must be non-empty")
        if blocks and (ttl_s := mark_ttl_s(body)):
            blocks[-1] = replace(blocks[-1], mark_ttl_s=ttl_s)
        return blocks

    def check_prompt(self, request: Request) -> None:
        check_names(request.blocks, MAX_NAME_LENGTH)
        check_pairs(request.blocks)
        check_marks(request.blocks)
        history = _History(request.model)
        for block in request.blocks:
            if block.kind == "thinking":
                history.verify(block)
            history.add(block)

    def check_settings(self, request: Request) -> None:
        max_tokens = required(request.body, "max_tokens", int)
        if max_tokens < 0:
            raise RejectedError("max_tokens: must not be negative")
        for name in ("temperature", "top_p", "top_k"):
            if name in request.body:
                raise RejectedError(f"{name}: not supported in this API version")
        thinking = optional(request.body, "thinking", dict) or {}
        if thinking.get("type") == "enabled":
            budget_tokens = required(thinking, "budget_tokens", int)
            if not MIN_THINKING_TOKENS <= budget_tokens < max_tokens:
                raise RejectedError(
                    f"thinking.budget_tokens: must be at least {MIN_THINKING_TOKENS} and below max_tokens"
                )

    def too_long(self, prompt_tokens: int, context_tokens: int) -> Status:
        return Status(400, message=f"prompt is too long: {prompt_tokens} tokens > {context_tokens} maximum")

    def cache_plan(self, request: Request, min_marked_tokens: int) -> Plan:
        return marked_plan(request, min_marked_tokens)

    def render(self, request: Request, answer: Answer, now: int) -> Rendered:
        content = list(_content(request, answer))
        tokens = answer.tokens
        prompt_usage = {
            "input_tokens": tokens.input,
            "cache_creation_input_tokens": tokens.cache_write,
            "cache_read_input_tokens": tokens.cache_read,
        }
        first_usage = {
            **prompt_usage,
            "cache_creation": {
                "ephemeral_5m_input_tokens": tokens.cache_write - tokens.cache_write_1h,
                "ephemeral_1h_input_tokens": tokens.cache_write_1h,
            },
            "output_tokens": min(1, tokens.output),
            "service_tier": "standard",
        }
        last_usage: Json = {
            **prompt_usage,
            "output_tokens": tokens.output,
            "output_tokens_details": {"thinking_tokens": answer.thinking_tokens},
        }
        if answer.searches:
            last_usage["server_tool_use"] = {"web_search_requests": answer.searches, "web_fetch_requests": 0}
        if answer.reported_cost_usd is not None:
            last_usage["cost"] = float(answer.reported_cost_usd)
        message = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": request.model}
        stop = {"stop_reason": STOPS.get(answer.stop, answer.stop), "stop_sequence": None}
        opening: Json = {**message, "content": [], **dict.fromkeys(stop), "usage": first_usage}
        events: list[Json] = [{"type": "message_start", "message": opening}, {"type": "ping"}]
        for index, (block, blank, deltas) in enumerate(content):
            events.append({"type": "content_block_start", "index": index, "content_block": block | blank})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        blocks = [block for block, _, _ in content]
        return Rendered(
            body={**message, "content": blocks, **stop, "usage": first_usage | last_usage},
            events=events,
            closing=[{"type": "message_delta", "delta": stop, "usage": last_usage}, {"type": "message_stop"}],
        )

    def count_body(self, tokens: int) -> Json:
        return {"input_tokens": tokens}

    def error_body(self, status: Status) -> Json:
        kind = status.type or ERROR_TYPES.get(status.code, "api_error")
        error: Json = {"type": kind, "message": status.message}
        if status.error_code:
            error["details"] = {"error_code": status.error_code}
        return {"type": "error", "error": error, "request_id": new_id("req_")}

    def failure_events(self, error: StreamError, sent: list[Json]) -> list[Json]:
        return [self.error_body(Status(500, error.type, error.message))]

    def failure_response(self, error: StreamError, rendered: Rendered) -> tuple[int, Json]:
        code = next((code for code, kind in ERROR_TYPES.items() if kind == error.type), 500)
        return code, self.error_body(Status(code, error.type, error.message))


def _block(role: str, part: Json) -> Block:
    kind = required(part, "type", str)
    if kind in ("tool_use", "thinking", "redacted_thinking") and role != "assistant":
        raise RejectedError(f"{kind} blocks belong in assistant messages")
    match kind:
        case "tool_use":
            arguments = compact(required(part, "input", dict))
            return call_block(part, required(part, "id", str), required(part, "name", str), arguments)
        case "tool_result":
            if role != "user":
                raise RejectedError("tool_result blocks belong in user messages")
            content = parts(part, "content") if part.get("content") else []
            if any(inner.get("text") == "" for inner in content):
                raise RejectedError("text content blocks must be non-empty")
            return result_block(part, required(part, "tool_use_id", str), content)
        case "thinking" | "redacted_thinking":
            if part.get("cache_control"):
                raise RejectedError("thinking blocks cannot have cache_control")
            return Block(role, "thinking", optional(part, "thinking", str) or "", unmarked(part))
        case "text" if not required(part, "text", str).strip():
            raise RejectedError("text content blocks must be non-empty and not only whitespace")
    return content_block(role, part)


class _History:
    """Signs thinking over what precedes it. Signatures need no state, so they outlive the provider.

    Other thinking is covered only by a link to the block before, which lets a client drop leading,
    trailing or all thinking, but none from the middle.
    """

    def __init__(self, model: str) -> None:
        self._model = model
        self._prefix = digest()
        self._last_thinking = ""

    def add(self, block: Block) -> None:
        if block.kind == "thinking":
            self._last_thinking = digest(block.data["signature"])
        elif not block.data.get("defer_loading"):
            self._prefix = digest(self._prefix, block.identity)

    def sign(self, thinking: str) -> str:
        covered = f"{self._prefix}.{self._last_thinking}"
        return f"{covered}.{digest(self._model, thinking, covered)}"

    def verify(self, block: Block) -> None:
        covered, _, seal = (optional(block.data, "signature", str) or "").rpartition(".")
        if seal != digest(self._model, block.text, covered):
            raise RejectedError("invalid signature in thinking block: it is altered, or not this model's")
        prefix, _, last_thinking = covered.partition(".")
        if prefix != self._prefix or self._last_thinking not in ("", last_thinking):
            raise RejectedError(
                "invalid signature in thinking block: the system prompt, tools or earlier messages changed"
            )


def _content(request: Request, answer: Answer) -> Iterator[tuple[Json, Json, list[Json]]]:
    """Each finished block, the fields that are blank when it starts, and the deltas that fill them."""
    if answer.thinks:
        history = _History(request.model)
        for block in request.blocks:
            history.add(block)
        signature = history.sign(answer.thinking)
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(answer.thinking)]
        yield (
            {"type": "thinking", "thinking": answer.thinking, "signature": signature},
            {"thinking": "", "signature": ""},
            [*deltas, {"type": "signature_delta", "signature": signature}],
        )
    for _ in range(answer.searches):
        search = {"type": "server_tool_use", "id": new_id("srvtoolu_"), "name": "web_search", "input": {}}
        page = {"type": "web_search_result", "title": "A page", "url": FOUND_URL, "encrypted_content": "x"}
        yield search, {}, []
        yield {"type": "web_search_tool_result", "tool_use_id": search["id"], "content": [page]}, {}, []
    if answer.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(answer.text)]
        yield {"type": "text", "text": answer.text}, {"text": ""}, deltas
    for call in answer.calls:
        use = {"type": "tool_use", "id": call.id or new_id("toolu_"), "name": call.name}
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in ["", *pieces(call.arguments)]]
        yield {**use, "input": _input(call.arguments)}, {"input": {}}, deltas


def _input(arguments: str) -> Json:
    """An unstreamed response can carry only an object, so anything else arrives empty."""
    try:
        parsed = json.loads(arguments)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
