"""OpenAI's Chat Completions protocol, which most other providers and local servers speak too."""

import json
from dataclasses import dataclass, field

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Reply, Stop
from tuppence.core.messages import AssistantMessage, Json, Message, ToolCall, ToolResult
from tuppence.providers.base import Attempt, Wire
from tuppence.providers.fields import arguments_text, cache_marks
from tuppence.providers.usage import openai_bill

_STOPS: dict[str, Stop] = {"length": "length", "content_filter": "refusal"}


def render(attempt: Attempt) -> Json:
    prompt, (mark, last_mark) = attempt.prompt, cache_marks(attempt)
    messages: list[Json] = [{"role": "system", "content": prompt.system}]
    messages += [_message(message, attempt.model) for message in prompt.messages]
    if mark:
        # Only a list of parts can carry a mark. All take that form, so that none changes as the mark moves on.
        for message in messages:
            if message["role"] != "assistant":
                message["content"] = [{"type": "text", "text": message["content"]}]
        for message in messages[:2]:
            message["content"][0] |= mark
        messages[-1]["content"][0] |= last_mark
    body: Json = {"model": attempt.model.id}
    if prompt.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in prompt.tools
        ]
    return body | {"messages": messages}


def _message(message: Message, model: Model) -> Json:
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
    if not isinstance(message, AssistantMessage):
        return {"role": "user", "content": message.text}
    turn: Json = {"role": "assistant", "content": message.text or None, **model.traits.assistant_defaults}
    if message.tool_calls:
        turn["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call.arguments)},
            }
            for call in message.tool_calls
        ]
    return turn | (message.native[0] if message.native else {})


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ChatReader:
    def __init__(self, model: Model) -> None:
        self.error: Json | None = None
        self.begun: Bill | None = None
        self._replay_fields = model.traits.replay_fields
        self._text: list[str] = []
        self._thoughts: dict[str, list[str]] = {}
        self._details: dict[str, list[Json]] = {}
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._usage: Json = {}
        self._tier: str | None = None
        self._stop: str | None = None

    def feed(self, event: Json) -> str:
        self.error = event.get("error") or self.error
        self._tier = event.get("service_tier") or self._tier
        choice = (event.get("choices") or [{}])[0]
        self.error = choice.get("error") or self.error
        self._stop = choice.get("finish_reason") or self._stop
        # Some servers send a running count with every chunk. Only one sent at the end is the bill.
        if event.get("usage") and (self._stop or self.error or not choice):
            self._usage = event["usage"]
        delta = choice.get("delta") or choice.get("message") or {}
        for name in self._replay_fields:
            if isinstance(value := delta.get(name), str):
                self._thoughts.setdefault(name, []).append(value)
            elif value:
                self._add_details(self._details.setdefault(name, []), value)
        for piece in delta.get("tool_calls") or ():
            self._add_call(piece, whole="message" in choice)
        self._text.append(text := delta.get("content") or delta.get("refusal") or "")
        return text

    def feed_whole(self, body: Json) -> None:
        self.feed(body)

    def bill(self) -> Bill | None:
        return openai_bill(self._usage, "prompt_tokens", "completion_tokens", self._tier)

    def reply(self) -> Reply | None:
        if self._stop in (None, "error"):
            return None
        calls = tuple(ToolCall(call.id, call.name, "".join(call.arguments)) for call in self._calls)
        native: Json = {name: "".join(pieces) for name, pieces in self._thoughts.items()} | self._details
        message = AssistantMessage("".join(self._text), calls, (native,) if native else ())
        return Reply(message, _STOPS.get(self._stop or "", "end"), self.bill())

    def _add_call(self, piece: Json, whole: bool) -> None:
        call = self._by_index.get(piece.get("index"))
        # Some servers give every call the same index, and only a new id tells them apart.
        if call is None or whole or (call.id and piece.get("id") not in (None, "", call.id)):
            call = self._by_index[piece.get("index")] = _Call()
            self._calls.append(call)
        function = piece.get("function") or {}
        call.id = piece.get("id") or call.id
        call.name = function.get("name") or call.name
        arguments = function.get("arguments") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    @staticmethod
    def _add_details(details: list[Json], pieces: list[Json]) -> None:
        """Join OpenRouter's streamed thinking back into the blocks that were signed."""
        for piece in pieces:
            last = details[-1] if details else None
            if (
                last is None
                or "data" in piece
                or any(last.get(key) != piece.get(key) for key in ("type", "index"))
            ):
                details.append(piece)
                continue
            for name, value in piece.items():
                if value:
                    last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value


WIRE = Wire(
    "/chat/completions", None, render, {"stream": True, "stream_options": {"include_usage": True}}, ChatReader
)
