"""The OpenAI Responses protocol, without stored conversations."""

from collections.abc import Iterator
from itertools import pairwise

from .answer import Answer, SentCall, pieces
from .cache import Plan, openai_plan
from .openai_common import MAX_NAME_LENGTH, STOPS, OpenAIWire, check_limit, message_role, usage
from .prompt import (
    Block,
    Json,
    RejectedError,
    call_block,
    check_names,
    check_pairs,
    content_block,
    digest,
    objects,
    optional,
    parts,
    required,
    result_block,
    tool_block,
)
from .replies import StreamError
from .request import Request
from .wire import Rendered, new_id

MIN_OUTPUT_TOKENS = 16
CALL_FIELDS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
"""For each type of call, the field that holds what the model wrote, and the name of its events."""
INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}


class OpenAIResponses(OpenAIWire):
    api = "openai-responses"
    path = "/v1/responses"
    count_path: str | None = "/v1/responses/input_tokens"
    messages_field = "input"
    limit_fields: tuple[str, ...] = ("max_output_tokens",)
    end_of_stream = b""

    def parse(self, body: Json) -> list[Block]:
        blocks = _tool_blocks(body)
        if instructions := optional(body, "instructions", str):
            blocks.append(content_block("preamble", {"type": "input_text", "text": instructions}))
        for item in _input_items(body):
            blocks += _blocks(item, blocks)
        return blocks

    def check_prompt(self, request: Request) -> None:
        if request.body.get("previous_response_id"):
            raise RejectedError("previous_response_id: the simulated provider stores no responses")
        check_names(request.blocks, MAX_NAME_LENGTH)
        check_pairs(request.blocks)
        for item, following in pairwise([*_input_items(request.body), {}]):
            if item.get("type") == "reasoning":
                _check_reasoning(request.model, item, following)

    def check_settings(self, request: Request) -> None:
        check_limit(request.body, "max_output_tokens", MIN_OUTPUT_TOKENS)

    def cache_plan(self, request: Request, min_marked_tokens: int) -> Plan:
        return openai_plan(request)

    def render(self, request: Request, answer: Answer, now: int) -> Rendered:
        reason = INCOMPLETE_REASONS.get(STOPS.get(answer.stop, answer.stop))
        status = "incomplete" if reason else "completed"
        items = _output_items(request, answer, status)
        started = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": now,
            "model": request.model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "max_output_tokens": request.max_output_tokens,
            "output": [],
            "parallel_tool_calls": request.body.get("parallel_tool_calls", True),
            "service_tier": "default",
            "tool_choice": request.body.get("tool_choice", "auto"),
            "tools": objects(request.body, "tools"),
            "usage": None,
        }
        finished = {
            **started,
            "status": status,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": items,
            "usage": usage(answer, "input_tokens", "output_tokens"),
        }
        events = [_event("created", response=started), _event("in_progress", response=started)]
        for index, item in enumerate(items):
            events += [{**event, "output_index": index} for event in _item_events(item)]
        events.append(_event(status, response=finished))
        numbered = [{**event, "sequence_number": number} for number, event in enumerate(events)]
        return Rendered(finished, numbered[:-1], numbered[-1:])

    def failure_events(self, error: StreamError, sent: list[Json]) -> list[Json]:
        details = {"code": error.type, "message": error.message, "param": None}
        return [
            {"type": "error", **details, "sequence_number": len(sent)},
            _event("failed", response=_failed(error, sent[0]["response"]), sequence_number=len(sent) + 1),
        ]

    def failure_response(self, error: StreamError, rendered: Rendered) -> tuple[int, Json]:
        return 200, _failed(error, rendered.events[0]["response"])


def _input_items(body: Json) -> list[Json]:
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else objects(body, "input")


def _tool_blocks(parent: Json) -> list[Block]:
    blocks = []
    for tool in objects(parent, "tools"):
        named = required(tool, "type", str) in ("function", "custom", "namespace")
        blocks.append(tool_block(tool, required(tool, "name" if named else "type", str)))
    return blocks


def _blocks(item: Json, earlier: list[Block]) -> list[Block]:
    match optional(item, "type", str) or "message":
        case "message":
            role = message_role(required(item, "role", str), earlier)
            text_type = "output_text" if role == "assistant" else "input_text"
            return [content_block(role, part) for part in _parts(item, "content", text_type)]
        case "additional_tools":
            return _tool_blocks(item)
        case "agent_message":
            return [content_block("user", part) for part in objects(item, "content")]
        case "configuration_update":
            return []
        case "web_search_call":
            return [content_block("assistant", item)]
        case "function_call" | "custom_tool_call" as kind:
            name, arguments = required(item, "name", str), required(item, CALL_FIELDS[kind][0], str)
            return [call_block(item, required(item, "call_id", str), name, arguments)]
        case "function_call_output" | "custom_tool_call_output":
            return [result_block(item, required(item, "call_id", str), _parts(item, "output", "input_text"))]
        case "reasoning":
            required(item, "summary", list)
            summary = "".join(required(part, "text", str) for part in objects(item, "summary"))
            return [Block("assistant", "thinking", summary, {"sealed": item.get("encrypted_content")})]
        case other:
            raise RejectedError(f"input: the simulated provider has no items of type {other!r}")


def _parts(item: Json, key: str, text_type: str) -> list[Json]:
    if item.get(key) is None:
        raise RejectedError(f"{key}: field required")
    content = parts(item, key, text_type)
    for part in content:
        if "text" in part and part.get("type") != text_type:
            raise RejectedError(f"{key}: text here must have type {text_type!r}, not {part.get('type')!r}")
    return content


def _seal(model: str, following_id: str) -> str:
    return f"{following_id}.{digest(model, following_id)}"


def _check_reasoning(model: str, item: Json, following: Json) -> None:
    sealed = required(item, "encrypted_content", str)
    following_id = sealed.partition(".")[0]
    if sealed != _seal(model, following_id):
        raise RejectedError(
            f"the encrypted content of item {item.get('id')!r} is altered, or not this model's",
            error_code="invalid_encrypted_content",
        )
    from_model = following.get("type") in CALL_FIELDS or following.get("role") == "assistant"
    if not from_model or following.get("id") not in (None, following_id):
        raise RejectedError(
            f"Item {item.get('id')!r} of type 'reasoning' was provided without its required following item."
        )


def _called(request: Request, call: SentCall) -> Json:
    """A call in the form that its tool was declared in."""
    fields = {"type": "function_call", "name": call.name, "arguments": call.arguments}
    for declared in (block.data for block in request.blocks if block.kind == "tool"):
        for tool in declared.get("tools") or [declared]:
            if tool.get("name") == call.name:
                if tool["type"] == "custom":
                    fields = {"type": "custom_tool_call", "name": call.name, "input": call.arguments}
                return fields if tool is declared else fields | {"namespace": declared["name"]}
    return fields


def _output_items(request: Request, answer: Answer, last_status: str) -> list[Json]:
    items: list[Json] = []
    if answer.text:
        part = {"type": "output_text", "text": answer.text, "annotations": [], "logprobs": []}
        items.append({"id": new_id("msg_"), "type": "message", "role": "assistant", "content": [part]})
    for call in answer.calls:
        ids = {"id": new_id("fc_"), "call_id": call.id or new_id("call_")}
        items.append(ids | _called(request, call))
    for item in items:
        item["status"] = last_status if item is items[-1] else "completed"
    if answer.thinks:
        reasoning = {
            "id": new_id("rs_"),
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": answer.thinking}] if answer.thinking else [],
            "encrypted_content": _seal(request.model, items[0]["id"] if items else ""),
        }
        items.insert(0, reasoning)
    search = {"type": "web_search_call", "status": "completed", "action": {"type": "search", "query": "it"}}
    return [*({"id": new_id("ws_"), **search} for _ in range(answer.searches)), *items]


def _item_events(item: Json) -> Iterator[Json]:
    at = {"item_id": item["id"]}
    if item["type"] == "reasoning":
        yield _event("output_item.added", item={**item, "summary": [], "encrypted_content": None})
        for part in item["summary"]:
            where = {**at, "summary_index": 0}
            yield from _text_events("reasoning_summary_part", "reasoning_summary_text", part, where)
    elif item["type"] == "message":
        yield _event("output_item.added", item={**item, "content": [], "status": "in_progress"})
        where = {**at, "content_index": 0}
        yield from _text_events("content_part", "output_text", item["content"][0], where, logprobs=[])
    elif item["type"] in CALL_FIELDS:
        field, name = CALL_FIELDS[item["type"]]
        yield _event("output_item.added", item={**item, field: "", "status": "in_progress"})
        for piece in pieces(item[field]):
            yield _event(f"{name}.delta", delta=piece, **at)
        yield _event(f"{name}.done", **{field: item[field]}, **at)
    else:
        yield _event("output_item.added", item={**item, "status": "in_progress"})
    yield _event("output_item.done", item=item)


def _text_events(part_name: str, text_name: str, part: Json, where: Json, **extra: object) -> Iterator[Json]:
    yield _event(f"{part_name}.added", part={**part, "text": ""}, **where)
    for piece in pieces(part["text"]):
        yield _event(f"{text_name}.delta", delta=piece, **where, **extra)
    yield _event(f"{text_name}.done", text=part["text"], **where, **extra)
    yield _event(f"{part_name}.done", part=part, **where)


def _event(name: str, /, **fields: object) -> Json:
    return {"type": f"response.{name}", **fields}


def _failed(error: StreamError, started: Json) -> Json:
    code = "rate_limit_exceeded" if error.type.startswith("rate_limit") else "server_error"
    return {**started, "status": "failed", "error": {"code": code, "message": error.message}}
