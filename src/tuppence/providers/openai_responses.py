"""OpenAI's Responses protocol."""

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Reply, Stop
from tuppence.core.messages import AssistantMessage, Json, Message, ToolCall, ToolResult
from tuppence.providers.base import Attempt, Wire
from tuppence.providers.fields import arguments_text, cache_marks
from tuppence.providers.images import responses_parts
from tuppence.providers.usage import openai_bill

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def render(attempt: Attempt) -> Json:
    prompt, (mark, last_mark) = attempt.prompt, cache_marks(attempt)
    # The system prompt leads the input, because some models never cache `instructions`.
    items: list[Json] = [{"role": "system", "content": [_text(prompt.system) | mark]}]
    for message in prompt.messages:
        items += _items(message, marks=bool(last_mark))
    items[1]["content"][-1] |= mark
    if last_mark:
        (items[-1].get("content") or items[-1]["output"])[-1] |= last_mark
    body: Json = {"model": attempt.model.id}
    if prompt.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in prompt.tools
        ]
    return body | {"input": items}


def _text(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _items(message: Message, marks: bool) -> list[Json]:
    if isinstance(message, ToolResult):
        parts = [*responses_parts(message.images), _text(message.content)]
        output = parts if marks or message.images else message.content
        return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
    if not isinstance(message, AssistantMessage):
        return [{"role": "user", "content": [*responses_parts(message.images), _text(message.text)]}]
    calls: list[Json] = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments_text(call.arguments),
        }
        for call in message.tool_calls
    ]
    if not message.native:
        return ([{"role": "assistant", "content": message.text}] if message.text.strip() else []) + calls
    return [item | calls.pop(0) if item["type"] == "function_call" else item for item in message.native]


class ResponsesReader:
    def __init__(self, model: Model, attempt: Attempt | None = None) -> None:
        self.model = model
        self.error: Json | None = None
        self.begun: Bill | None = None
        self._response: Json = {}
        self._items: list[Json] = []

    def feed(self, event: Json) -> str:
        type_ = event.get("type")
        if type_ == "response.output_text.delta":
            return str(event["delta"])
        if type_ == "response.output_item.done":
            self._items.append(event["item"])
        elif type_ in _LAST_EVENTS:
            self.feed_whole({"status": type_.removeprefix("response."), **event["response"]})
        elif type_ == "error" or event.get("error"):
            self.error = event.get("error") or event
        return ""

    def feed_whole(self, body: Json) -> None:
        self._response = body
        self.error = body.get("error") or self.error

    def end(self) -> None:
        """This protocol ends with an event of its own."""

    def bill(self) -> Bill | None:
        usage = self._response.get("usage") or {}
        return openai_bill(usage, "input_tokens", "output_tokens", self._response.get("service_tier"))

    def reply(self) -> Reply | None:
        if self._response.get("status") not in ("completed", "incomplete"):
            return None
        stop: Stop = "end"
        if self._response["status"] == "incomplete":
            reason = (self._response.get("incomplete_details") or {}).get("reason")
            stop = "refusal" if reason == "content_filter" else "length"
        texts, calls, native = [], [], []
        for item in self._response.get("output") or self._items:
            if item["type"] == "function_call":
                calls.append(ToolCall(item.get("call_id") or "", item["name"], item.get("arguments") or ""))
                native.append({name: item[name] for name in ("type", "id") if name in item})
            elif item["type"] == "message":
                texts += [part.get("text") or part.get("refusal") or "" for part in item["content"]]
                stop = "refusal" if any(part["type"] == "refusal" for part in item["content"]) else stop
                native.append(item)
            elif item["type"] == "reasoning" and (item.get("encrypted_content") or item.get("content")):
                native.append({name: value for name, value in item.items() if name != "status"})
        # A reasoning item is accepted only with the item that followed it.
        while native and native[-1]["type"] == "reasoning":
            native.pop()
        thinks = any(item["type"] == "reasoning" for item in native)
        return Reply(
            AssistantMessage("".join(texts), tuple(calls), tuple(native) if thinks else ()), stop, self.bill()
        )


WIRE = Wire("/responses", "/responses/input_tokens", render, {"stream": True}, ResponsesReader)
