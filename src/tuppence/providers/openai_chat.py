"""OpenAI's Chat Completions protocol, which most other providers and local servers speak too."""

from typing import Any

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Reply, Stop
from tuppence.core.messages import AssistantMessage, Json, Message, ToolResult
from tuppence.providers.base import Attempt, Wire
from tuppence.providers.call_pieces import CallPieces
from tuppence.providers.field_pieces import joined, joined_fields
from tuppence.providers.fields import arguments_text, cache_marks
from tuppence.providers.images import chat_parts, with_images_apart
from tuppence.providers.stops import stop_for, unfinished
from tuppence.providers.think_tags import ThinkTags
from tuppence.providers.usage import openai_bill

_OWN_FIELDS = frozenset(
    ("role", "index", "content", "refusal", "tool_calls", "function_call", "annotations", "audio", "usage")
)
"""The fields of a reply's message that are the protocol's. Any other was attached by the provider."""


def render(attempt: Attempt) -> Json:
    prompt, (mark, last_mark) = attempt.prompt, cache_marks(attempt)
    messages: list[Json] = [{"role": "system", "content": prompt.system}]
    messages += [_message(message, attempt.model) for message in with_images_apart(prompt.messages)]
    if mark:
        # Only a list of parts can carry a mark. All take that form, so that none changes as the mark moves on.
        for message in messages:
            if message["role"] != "assistant" and isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
        for message in messages[:2]:
            message["content"][-1] |= mark
        messages[-1]["content"][-1] |= last_mark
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
        parts = [*chat_parts(message.images), {"type": "text", "text": message.text}]
        return {"role": "user", "content": parts if message.images else message.text}
    # `native` holds the message's own fields, and then those of its calls and its content as it was written.
    native: tuple[Json, ...] = (*message.native, {}, {})
    fields, kept = native[:2]
    content = kept.get("written") or message.text or None
    turn: Json = {"role": "assistant", "content": content, **model.traits.assistant_defaults}
    if calls := message.tool_calls:
        attached = kept["calls"] if len(kept.get("calls", ())) == len(calls) else [{}] * len(calls)
        turn["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                **more,
                "function": {
                    "name": call.name,
                    "arguments": arguments_text(call.arguments),
                    **more.get("function", {}),
                },
            }
            for call, more in zip(calls, attached, strict=True)
        ]
    return turn | fields


class ChatReader:
    def __init__(self, model: Model, attempt: Attempt | None = None) -> None:
        self.model = model
        self.error: Json | None = None
        self.begun: Bill | None = None
        self._limit_tokens = attempt.output_tokens if attempt else None
        self._tags = ThinkTags(model.traits.thinking_tags, attempt.prompt if attempt else None)
        self._content: list[Any] = []
        self._refusal: list[str] = []
        self._attached: list[Json] = []
        self._calls = CallPieces()
        self._has_output = False
        self._whole: Json | None = None
        self._usage: Json = {}
        self._usage_is_final = False
        self._tier: str | None = None
        self._stop: Stop | None = None
        self._has_ended = False

    def feed(self, event: Json) -> str:
        choice = (event.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        self._tier = event.get("service_tier") or self._tier
        self._whole = choice.get("message") or self._whole
        text = self._add(delta)
        self._note_finish(choice)
        self.error = event.get("error") or choice.get("error") or self.error
        for holder in (event, choice, delta, event.get("x_groq") or {}):
            if (usage := holder.get("usage")) and any(usage.values()):
                # Some servers send a running count with every chunk. Only one sent at the end is the bill.
                self._usage = usage
                self._usage_is_final = bool(self._stop or self.error or (self._has_output and not choice))
                break
        return self._tags.preview(text) if text else ""

    def feed_whole(self, body: Json) -> None:
        self.feed(body)
        self.end()

    def end(self) -> None:
        self._has_ended = self._usage_is_final = True

    def bill(self) -> Bill | None:
        usage = self._usage if self._usage_is_final else {}
        return openai_bill(usage, "prompt_tokens", "completion_tokens", self._tier)

    def reply(self) -> Reply | None:
        if self._whole and not self._has_output:
            self._add(self._whole, is_whole=True)
        bill = self.bill()
        if self.error or (stop := self._stop or self._unstated_stop(bill)) is None:
            return None
        written, calls = _joined_content(self._content), self._calls.calls()
        text = self._tags.answer_in(_text_in(written))
        if refusal := "".join(self._refusal):
            return Reply(AssistantMessage(text or refusal), "refusal", bill)
        kept: Json = {} if written == text else {"written": written}
        kept |= {"calls": [more for _, more in calls]} if any(more for _, more in calls) else {}
        fields = joined_fields(self._attached)
        native = (fields, kept) if kept else (fields,) if fields else ()
        return Reply(AssistantMessage(text, tuple(call for call, _ in calls), native), stop, bill)

    def _add(self, delta: Json, is_whole: bool = False) -> str:
        """Returns the text that it adds."""
        only = self.model.traits.replay_fields
        others = {name: delta[name] for name in delta if name not in _OWN_FIELDS and delta[name] is not None}
        if attached := others if only is None else {name: others[name] for name in only if name in others}:
            self._attached.append(attached)
        content, calls = delta.get("content") or "", delta.get("tool_calls") or ()
        parts = [] if isinstance(content, str) else _parts(content)
        self._content.append(content := parts or content)
        self._refusal += filter(None, (each.get("refusal") for each in (delta, *parts)))
        for piece in calls:
            self._calls.add(piece, is_whole)
        if content or calls or delta.get("refusal") or any(others.values()):
            self._has_output = True
            if not (is_whole or self._stop):
                self._usage = {}
        return _text_in(content)

    def _note_finish(self, choice: Json) -> None:
        if (reason := choice.get("finish_reason")) in (None, "", "null"):
            return
        if (stop := stop_for(str(reason), self.model.traits)) is None:
            self.error = self.error or unfinished(str(reason))
        elif self._stop in (None, "end"):
            # OpenRouter may give `stop` for a reason of the model's own that is no good.
            own = stop_for(str(choice.get("native_finish_reason") or ""), self.model.traits)
            self._stop = own if own and stop == "end" else stop

    def _unstated_stop(self, bill: Bill | None) -> Stop | None:
        """For a reply that the server closed properly, but gave no reason for."""
        if not (self._has_ended and self._has_output):
            return None
        return "length" if bill and self._limit_tokens and bill.usage.output >= self._limit_tokens else "end"


def _joined_content(pieces: list[Any]) -> Any:
    """A string, unless some part is more than text."""
    parts = [part for piece in pieces if isinstance(piece, list) for part in piece]
    if all(part.get("type", "text") == "text" and part.keys() <= {"type", "text"} for part in parts):
        return "".join(map(_text_in, pieces))
    return joined([_parts(piece) for piece in pieces if piece])


def _parts(content: Any) -> list[Json]:
    parts = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def _text_in(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(p.get("text") or "" for p in content if p.get("type", "text") in ("text", "output_text"))


WIRE = Wire(
    "/chat/completions", None, render, {"stream": True, "stream_options": {"include_usage": True}}, ChatReader
)
