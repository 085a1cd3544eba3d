"""Translating a Chat request, and its reply, for a model that speaks another protocol or runs locally."""

import json
import secrets
import time
from collections.abc import Callable
from dataclasses import replace

from tuppence.agent.ports import LocalPort
from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Failure, Meter, Progress, Prompt, Reply, TextDelta, Usage
from tuppence.core.holds import Granted
from tuppence.core.messages import (
    AssistantMessage,
    Json,
    Message,
    ToolResult,
    ToolSpec,
    UserMessage,
    portable,
)
from tuppence.core.requests import TaskRequest
from tuppence.gateway import bounds
from tuppence.local.job import Job, make_job
from tuppence.providers.base import Attempt, Provider
from tuppence.proxy.request import SYSTEM_ROLES, ProxyRequest, text_of
from tuppence.task.prompt.layers import RULES

_FINISHES = {"length": "length", "refusal": "content_filter"}
_NO_ARGUMENTS: Json = {"type": "object", "properties": {}}


class Translation:
    """Sampling settings and unknown fields are dropped, since they mean nothing in the other protocol."""

    error: Json | None = None

    def __init__(
        self,
        request: ProxyRequest,
        model: Model,
        provider: Provider,
        local: LocalPort,
        config: Config,
        emit: Callable[[Json], None],
    ) -> None:
        self._request, self._model, self._emit = request, model, emit
        self._provider, self._local = provider, local
        self._envelope = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": model.id,
        }
        self._fields, rules = _fields(request.body, model)
        self.prompt = _prompt(request, rules)
        self._fields_bytes = len(json.dumps(self._fields).encode())  # A schema is read by the model too.
        size = bounds.measure(self.prompt, model)
        self.size = replace(size, bound=size.bound + self._fields_bytes)
        self.least_tokens = config.loop.min_output_tokens
        self._job = _job(request, model, self.prompt, config)
        self._wants_usage = request.wants_usage
        self._sent_chars: int | None = None

    async def count(self) -> int | None:
        tokens = await self._provider.count_tokens(Attempt(self._model, self.prompt, 0, 0))
        return tokens and tokens + self._fields_bytes

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        if self._job is None:
            attempt = Attempt(
                self._model, self.prompt, size.bound, hold.output_tokens, fields=self._fields, meter=meter
            )
            return await self._provider.complete(attempt, self._progress)
        job = replace(self._job, max_output_tokens=hold.output_tokens)
        best = await self._local.refine(self._model.name, job, lambda _: None)
        if isinstance(best, Failure):
            return best
        return Reply(AssistantMessage(best.text), best.stop, Bill(best.usage))

    def finish(self, reply: Reply, account: Json) -> Json | None:
        text, usage = reply.message.text, _usage(reply.bill.usage if reply.bill else Usage())
        calls = [
            {
                "id": call.id or secrets.token_hex(8),
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in reply.message.tool_calls
        ]
        finish = _FINISHES.get(reply.stop, "tool_calls" if calls else "stop")
        if not self._request.streams:
            message: Json = {"role": "assistant", "content": text or None} | (
                {"tool_calls": calls} if calls else {}
            )
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return (
                self._envelope | {"object": "chat.completion", "choices": [choice], "usage": usage} | account
            )
        self._say(text[self._sent_chars or 0 :])
        for index, call in enumerate(calls):
            self._chunk({"tool_calls": [{"index": index, **call}]})
        self._chunk({}, finish, account)
        if self._wants_usage:
            self._chunk({}, more={"choices": [], "usage": usage} | account)
        return None

    def as_history(self, reply: Reply) -> AssistantMessage:
        return reply.message

    def _progress(self, progress: Progress) -> None:
        if (
            self._request.streams
            and isinstance(progress, TextDelta)
            and (self._model.endpoint or not self.prompt.tools)
        ):
            self._say(progress.text)

    def _say(self, text: str) -> None:
        self._chunk({"content": text} | ({"role": "assistant"} if self._sent_chars is None else {}))
        self._sent_chars = (self._sent_chars or 0) + len(text)

    def _chunk(self, delta: Json, finish: str | None = None, more: Json | None = None) -> None:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        self._emit(self._envelope | {"object": "chat.completion.chunk", "choices": choices} | (more or {}))


def _prompt(request: ProxyRequest, rules: list[str]) -> Prompt:
    system = [text_of(item.get("content")) for item in request.items if item.get("role") in SYSTEM_ROLES]
    functions = [tool["function"] for tool in request.body.get("tools") or ()]
    tools = tuple(
        ToolSpec(f["name"], f.get("description") or "", f.get("parameters") or _NO_ARGUMENTS)
        for f in functions
    )
    messages: list[Message] = [
        m for m in request.messages if isinstance(m, ToolResult) or m.text.strip() or _calls(m)
    ]
    # The other protocols take neither an empty turn, nor a history that the assistant opens or ends.
    if not (messages and isinstance(messages[0], UserMessage)):
        messages.insert(0, UserMessage("Begin."))
    if isinstance(messages[-1], AssistantMessage):
        messages.append(UserMessage("Go on."))
    text = "\n\n".join(filter(str.strip, (*system, *rules))) or RULES
    return Prompt(text, tuple(portable(messages)), tools, cache=bool(tools) or len(messages) > 1)


def _calls(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and bool(message.tool_calls)


def _fields(body: Json, model: Model) -> tuple[Json, list[str]]:
    """The request's fields in the model's protocol, and as instructions those for which it has none."""
    api = model.endpoint.api if model.endpoint else None
    fields: Json = {}
    rules = []
    form, schema = (body.get("response_format") or {}).get("type"), _schema(body)
    if schema and api == "anthropic":
        fields["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    elif schema and api:
        fields["text"] = {"format": {"type": "json_schema", **body["response_format"]["json_schema"]}}
    elif form in ("json_object", "json_schema"):
        rules.append(
            "Reply with only one JSON object." + (f" Its schema: {json.dumps(schema)}" if schema else "")
        )
    if (stop := body.get("stop")) and api == "anthropic":
        fields["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if not body.get("tools"):
        return fields, rules

    choice, in_turn = body.get("tool_choice") or "auto", body.get("parallel_tool_calls") is False
    name = choice["function"]["name"] if isinstance(choice, dict) else None
    if api == "openai-responses":
        fields["tool_choice"] = {"type": "function", "name": name} if name else choice
        return fields | {"parallel_tool_calls": not in_turn}, rules
    if choice != "auto" and (
        api is None or (choice != "none" and model.traits.thinking_off.get("output_config"))
    ):
        # Claude models whose thinking cannot be disabled refuse to be forced.
        rules.append("Call no tool now." if choice == "none" else f"Reply by calling {name or 'a tool'}.")
        choice, name = "auto", None
    chosen: Json = (
        {"type": "tool", "name": name} if name else {"type": {"required": "any"}.get(choice, choice)}
    )
    one = {"disable_parallel_tool_use": True} if in_turn and choice != "none" else {}
    return fields | {"tool_choice": chosen | one}, rules


def _schema(body: Json) -> Json | None:
    schema: Json | None = ((body.get("response_format") or {}).get("json_schema") or {}).get("schema")
    return schema


def _job(request: ProxyRequest, model: Model, prompt: Prompt, config: Config) -> Job | None:
    """Our own engines can be held to a schema, by generate-score-repair."""
    if model.endpoint or prompt.tools or len(prompt.messages) > 1 or not (schema := _schema(request.body)):
        return None
    return make_job(
        config.refine,
        model_id=model.id,
        kind="general",
        preset=None,
        prompt=prompt,
        max_output_tokens=config.proxy.output_tokens,
        checks=(),
        output_schema=TaskRequest(prompt="-", output_schema=schema).output_schema,
    )


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.output,
        "total_tokens": usage.prompt + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
    }
