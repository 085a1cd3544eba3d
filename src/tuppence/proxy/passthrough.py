"""A request that goes to a provider of its own protocol: only its model, limit and cache marks change."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tuppence.config.loader import merge
from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Failure, Meter, Prompt, Reply
from tuppence.core.holds import Granted
from tuppence.core.messages import AssistantMessage, Json
from tuppence.gateway import bounds
from tuppence.providers.base import Attempt
from tuppence.providers.client import WIRES, HttpProvider
from tuppence.providers.fields import filled
from tuppence.proxy.bounds import BUILT_IN_TOOL_TOKENS
from tuppence.proxy.plain_reader import PlainReader
from tuppence.proxy.request import LIMIT_FIELDS, SHAPE_ERRORS, SYSTEM_ROLES, ProxyRequest, as_history
from tuppence.proxy.search import SearchCounter, is_search

COUNTED_FIELDS = (
    *("system", "messages", "instructions", "input", "tools", "tool_choice"),
    *("thinking", "text", "output_config", "output_format", "reasoning", "context_management"),
)
NO_SUCH_ROUTE = (404, 405, 501)
ENCRYPTED = "reasoning.encrypted_content"
_MARKS = {"cache_control", "prompt_cache_breakpoint", "prompt_cache_options"}
_LAST_EVENTS = ("message_delta", "response.completed", "response.incomplete", "response.failed", "error")


class Passthrough:
    """A reader that wraps the protocol's own, and passes on each event. The last few wait for `finish`."""

    def __init__(
        self,
        request: ProxyRequest,
        model: Model,
        provider: HttpProvider,
        config: Config,
        emit: Callable[[Json], None],
    ) -> None:
        self._request, self._model, self._provider, self._emit = request, model, provider, emit
        self._body: Json = request.body | {"model": model.id}
        if config.proxy.cache_marks:
            self._body |= _with_marks(request, model)
        self._reader = WIRES[request.api].reader(model)
        self._wants_usage = request.wants_usage
        self._thinking_tokens = int((request.body.get("thinking") or {}).get("budget_tokens") or 0)
        self._outside_tokens = int(request.body.get("thinking_budget") or 10**9) * bool(
            request.body.get("enable_thinking")
        )
        self._spare_tokens = config.loop.min_output_tokens
        self._included = [*map(str, request.body.get("include") or ()), ENCRYPTED]
        self._ending: list[Json] = []
        self._whole: Json | None = None
        self._items: list[Json] = []
        self._searches = SearchCounter()
        self.model = model
        self.error: Json | None = None
        self.count_error: Json | None = None
        self.begun: Bill | None = None
        self.least_tokens = self._spare_tokens + model.traits.min_thinking_tokens * bool(
            self._thinking_tokens
        )

    async def count(self) -> int | None:
        tokens = await self.count_or_fail() if self._model.traits.count_tokens else None
        return None if isinstance(tokens, Failure) else tokens

    async def count_or_fail(self) -> int | Failure | None:
        """None where the provider has no count to give. A search tool is allowed for, since Anthropic counts none."""
        if (path := WIRES[self._request.api].count_path) is None:
            return None
        fields = {name: self._body[name] for name in ("model", *COUNTED_FIELDS) if name in self._body}
        if searches := sum(map(is_search, fields.get("tools") or ())):
            tools = [tool for tool in fields.pop("tools") if not is_search(tool)]
            fields.pop("tool_choice", None)
            fields |= {"tools": tools} if tools else {}
        reader = PlainReader(self._model)
        outcome = await self._provider.send(
            fields, reader, lambda _: None, self._request.headers, Meter(), path
        )
        if isinstance(outcome, Failure) and outcome.status not in NO_SUCH_ROUTE:
            self.count_error = reader.error
            return outcome
        tokens = reader.body.get("input_tokens")
        return tokens + searches * BUILT_IN_TOOL_TOKENS if type(tokens) is int and tokens > 0 else None

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        return await self._provider.send(
            self._outgoing_body(size, hold.output_tokens), self, lambda _: None, self._request.headers, meter
        )

    def finish(self, reply: Reply, account: Json) -> Json | None:
        """Emit the stream's end, or return the whole reply, with Tuppence's cost fields in it."""
        if self._whole is not None:
            return self._whole | account
        for event in self._ending:
            if event is self._ending[-1] or event.get("type") == "message_delta":
                event.get("response", event).update(account)
            self._emit(event)
        return None

    def as_history(self, reply: Reply) -> AssistantMessage:
        """The protocol's reader keeps only the kinds of call that our own loop makes."""
        with suppress(*SHAPE_ERRORS):
            if self._items:
                return as_history(self._items)
        return reply.message

    def feed(self, event: Json) -> str:
        # A copy, since the reader builds its reply in the blocks that it is given.
        self._reader.feed(copy.deepcopy(event) if "content_block" in event else event)
        self._searches.feed(event)
        self._items += [event["item"]] if event.get("type") == "response.output_item.done" else []
        self.error, self.begun, choices = self._reader.error, self._reader.begun, event.get("choices")
        if self.error or (choices == [] and event.get("usage") and not self._wants_usage):
            return ""
        if (
            self._ending
            or event.get("type") in _LAST_EVENTS
            or any(c.get("finish_reason") for c in choices or ())
        ):
            self._ending.append(event)
        else:
            self._emit(event)
        return ""

    def feed_whole(self, body: Json) -> None:
        self._reader.feed_whole(body)
        self._searches.feed(body)
        self.error, self._whole, self._items = self._reader.error, body, body.get("output") or []

    def end(self) -> None:
        self._reader.end()

    def bill(self) -> Bill | None:
        bill = self._reader.bill()
        return bill and replace(bill, searches=self._searches.uses)

    def reply(self) -> Reply | None:
        reply = self._reader.reply()
        return reply and replace(reply, bill=reply.bill and replace(reply.bill, searches=self._searches.uses))

    def _outgoing_body(self, size: bounds.Size, output_tokens: int) -> Json:
        traits, api = self._model.traits, self._request.api
        body: Json = {name: value for name, value in self._body.items() if name not in LIMIT_FIELDS}
        ours = filled(traits.body, Attempt(self._model, Prompt("", ()), size.bound, output_tokens))
        theirs = {
            name: body[name] for name in ("store", "service_tier") if body.get(name) not in (None, "auto")
        }
        body = merge(body, ours) | theirs
        if self._thinking_tokens >= output_tokens and output_tokens != self._request.output_tokens:
            budget = max(traits.min_thinking_tokens, output_tokens * 3 // 4)
            body["thinking"] = body["thinking"] | {"budget_tokens": budget}
        if traits.thinking_outside_limit:
            apart = min(self._outside_tokens, output_tokens // 2)
            body |= {"enable_thinking": True, "thinking_budget": apart} if apart else traits.thinking_off
            output_tokens -= apart
        if api == "openai-responses" and traits.thinking_on:
            # So that the caller can send its reasoning back whole, and not by reference.
            body["include"] = [*dict.fromkeys(self._included)]
        if api == "openai-chat" and self._request.streams:
            body["stream_options"] = {**(body.get("stream_options") or {}), "include_usage": True}
        return body | {traits.output_field: output_tokens}


def _with_marks(request: ProxyRequest, model: Model) -> Json:
    """Add cache marks to the system prompt and the last block. Responses caches by itself."""
    body, mark = request.body, model.traits.cache_mark
    is_marked = any(_MARKS & block.keys() for block in request.markable)
    if not mark or request.api == "openai-responses" or is_marked:
        return {}
    # Only a list of blocks can carry a mark. All take that form, so that none changes as the mark moves on.
    messages = [
        m if m.get("role") == "assistant" else m | {"content": _blocks(m.get("content"))}
        for m in request.items
    ]
    places = {0} if messages[0].get("role") in SYSTEM_ROLES else set()
    places |= (
        {len(messages) - 1} if model.traits.marks_last and messages[-1].get("role") != "assistant" else set()
    )
    for at in places:
        messages[at]["content"] = _marked(messages[at]["content"], mark)
    return {"messages": messages} | (
        {"system": _marked(_blocks(body["system"]), mark)} if body.get("system") else {}
    )


def _blocks(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) and content.strip() else content


def _marked(content: Any, mark: Json) -> Any:
    return [*content[:-1], content[-1] | mark] if content and isinstance(content, list) else content
