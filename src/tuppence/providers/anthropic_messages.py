"""Anthropic's Messages protocol."""

import json

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Reply, Stop
from tuppence.core.messages import AssistantMessage, Json, Message, ToolCall, ToolResult
from tuppence.providers.base import Attempt, Wire
from tuppence.providers.fields import arguments_object, cache_marks
from tuppence.providers.images import anthropic_parts, anthropic_result
from tuppence.providers.stops import stop_for, unfinished
from tuppence.providers.usage import anthropic_bill

_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


def render(attempt: Attempt) -> Json:
    prompt, (mark, last_mark) = attempt.prompt, cache_marks(attempt)
    turns: list[Json] = []
    for message in prompt.messages:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message)
    opening = len(_blocks(prompt.messages[0])) - 1  # Its text, which follows its images.
    turns[0]["content"][opening] = turns[0]["content"][opening] | mark
    turns[-1]["content"][-1] = turns[-1]["content"][-1] | last_mark
    body: Json = {"model": attempt.model.id}
    if prompt.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    return body | {"system": [{"type": "text", "text": prompt.system, **mark}], "messages": turns}


def _blocks(message: Message) -> list[Json]:
    if isinstance(message, ToolResult) and message.images:
        return [anthropic_result(message)]
    if isinstance(message, ToolResult):
        error = {"is_error": True} if message.is_error else {}
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.content, **error}]
    text: list[Json] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if not isinstance(message, AssistantMessage):
        return anthropic_parts(message.images) + text
    calls: list[Json] = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call.arguments)}
        for call in message.tool_calls
    ]
    if not message.native:
        return text + calls
    return [calls.pop(0) if block["type"] == "tool_use" else block for block in message.native]


class MessagesReader:
    def __init__(self, model: Model, attempt: Attempt | None = None) -> None:
        self.model = model
        self.error: Json | None = None
        self.begun: Bill | None = None
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: Json = {}
        self._final_usage = False
        self._stop: Stop | None = None

    def feed(self, event: Json) -> str:
        match event.get("type"):
            case "message_start":
                self._usage = event["message"].get("usage") or {}
                self.begun = anthropic_bill({"output_tokens": 0} | self._usage)
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for name in _DELTA_FIELDS:
                    if piece := event["delta"].get(name):
                        self._pieces.setdefault((event["index"], name), []).append(piece)
                return str(event["delta"].get("text") or "")
            case "message_delta":
                # Counts here are totals so far, and a null leaves the earlier one standing.
                counts = {
                    name: value for name, value in (event.get("usage") or {}).items() if value is not None
                }
                self._usage = self._usage | counts
                self._note_finish(event["delta"].get("stop_reason"))
                self._final_usage = bool(self._stop or self.error) and "output_tokens" in counts
            case "error":
                self.error = event.get("error") or event
        return ""

    def feed_whole(self, body: Json) -> None:
        self.error = body.get("error")
        self._blocks = dict(enumerate(body.get("content") or ()))
        self._usage, self._final_usage = body.get("usage") or {}, True
        self._note_finish(body.get("stop_reason"))

    def end(self) -> None:
        """This protocol ends with an event of its own."""

    def bill(self) -> Bill | None:
        return anthropic_bill(self._usage) if self._final_usage else None

    def reply(self) -> Reply | None:
        if self._stop is None:
            return None
        for (index, name), pieces in self._pieces.items():
            self._blocks[index][name] = (self._blocks[index].get(name) or "") + "".join(pieces)
        texts, calls, native = [], [], []
        for block in self._blocks.values():
            if block["type"] == "tool_use":
                arguments = block.get("partial_json") or json.dumps(
                    block.get("input") or {}, ensure_ascii=False
                )
                calls.append(ToolCall(block.get("id") or "", block["name"], arguments))
                native.append({"type": "tool_use"})
            elif block["type"] == "text":
                texts.append(block["text"])
                native += [{"type": "text", "text": block["text"]}] if block["text"].strip() else []
            elif block["type"] == "redacted_thinking" or block.get("signature"):
                native.append(block)
        thinks = any("thinking" in block["type"] for block in native)
        message = AssistantMessage("".join(texts), tuple(calls), tuple(native) if thinks else ())
        return Reply(message, self._stop, self.bill())

    def _note_finish(self, reason: str | None) -> None:
        if reason:
            self._stop = stop_for(reason, self.model.traits)
            self.error = self.error or (None if self._stop else unfinished(reason))


WIRE = Wire("/v1/messages", "/v1/messages/count_tokens", render, {"stream": True}, MessagesReader)
