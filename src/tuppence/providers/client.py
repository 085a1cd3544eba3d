"""Sending an attempt through a provider's official SDK.

The SDKs do the authentication, versioning and connections. Replies are read as raw events, because their
typed streams drop the usage of a chunk that also holds an error, and cost more time than the rest of a step.
"""

import json
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx2

from tuppence.config.loader import merge
from tuppence.config.network import client_options, proxy_for
from tuppence.config.settings import Endpoint, Model
from tuppence.config.values import Api
from tuppence.core.calls import Failure, Meter, OnProgress, Reply, TextDelta
from tuppence.core.messages import Json, ToolCall
from tuppence.core.text import redact, well_formed
from tuppence.providers import anthropic_messages, openai_chat, openai_responses
from tuppence.providers.base import Attempt, ReplyReader, Wire
from tuppence.providers.failures import status_failure, stream_failure, transport_failure
from tuppence.providers.fields import sampling_fields, trait_fields
from tuppence.providers.quirks import accepted
from tuppence.providers.window import was_cut, would_be_cut

WIRES: dict[Api, Wire] = {
    "anthropic": anthropic_messages.WIRE,
    "openai-responses": openai_responses.WIRE,
    "openai-chat": openai_chat.WIRE,
}
PLAIN_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version", "x-stainless-")
CONNECT_TIMEOUT_S = 10
MAX_REPLY_BYTES = 64_000_000

_NOT_THE_PROTOCOL = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class ProviderError(Exception):
    """A request of a slow route has failed."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.detail)
        self.failure = failure


@contextmanager
def protocol_errors() -> Iterator[None]:
    """Around code that takes apart what a provider has sent."""
    try:
        yield
    except _NOT_THE_PROTOCOL as error:
        raise ProviderError(_off_protocol(error)) from error


class HttpProvider:
    def __init__(self, endpoint: Endpoint) -> None:
        self._wire = WIRES[endpoint.api]
        self._sdk, self._client = _sdk_client(endpoint)
        self._headers = _header_overrides(endpoint, self._sdk, self._client)

    async def complete(self, attempt: Attempt, on_progress: OnProgress) -> Reply | Failure:
        body = request_body(self._wire, attempt)
        reader = self._wire.reader(attempt.model, attempt)
        return await self._exchange(body, reader, on_progress, {}, attempt.meter)

    async def send(
        self,
        body: Json,
        reader: ReplyReader,
        on_progress: OnProgress,
        headers: Mapping[str, str],
        meter: Meter,
        path: str | None = None,
    ) -> Reply | Failure:
        """Send a body that a caller wrote. An error's body is left in `reader.error`.

        `path` is for a route that generates nothing, such as that of embeddings.
        """
        refusal = None if path else would_be_cut(body, reader.model)
        return refusal or await self._exchange(body, reader, on_progress, headers, meter, path)

    async def _exchange(
        self,
        body: Json,
        reader: ReplyReader,
        on_progress: OnProgress,
        headers: Mapping[str, str],
        meter: Meter,
        path: str | None = None,
    ) -> Reply | Failure:
        try:
            outcome = await self._send(path or self._wire.path, body, reader, on_progress, headers)
        finally:
            meter.begun = reader.begun
        if isinstance(outcome, Reply):
            return outcome
        # Some servers quote the key that they refuse.
        return replace(outcome, detail=redact(outcome.detail, [self._client.api_key]))

    async def _send(
        self, path: str, body: Json, reader: ReplyReader, on_progress: OnProgress, headers: Mapping[str, str]
    ) -> Reply | Failure:
        traits = reader.model.traits
        try:
            response = await self._post(path, accepted(body, traits), headers)
        except self._sdk.APIStatusError as error:
            reader.error = error.body if isinstance(error.body, dict) else None
            failure = status_failure(error.status_code, error.body, error.response.headers, traits)
            return replace(failure, status=error.status_code)
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            return transport_failure(error)
        try:
            return await read_reply(response, reader, on_progress, self._sdk.APIError)
        finally:
            await response.aclose()

    async def count_tokens(self, attempt: Attempt) -> int | None:
        return await self.count(self._wire.render(attempt), {}) if attempt.model.traits.count_tokens else None

    async def count(self, body: Json, headers: Mapping[str, str]) -> int | None:
        if self._wire.count_path is None:
            return None
        try:
            response = await self._post(self._wire.count_path, body, headers)
            return int(json.loads(await response.aread())["input_tokens"])
        except (self._sdk.APIError, httpx2.HTTPError, *_NOT_THE_PROTOCOL):
            return None

    async def ask(
        self, method: str, path: str, content: bytes | None = None, query: Json | None = None
    ) -> Json:
        """One request whose reply is JSON. This, `lines` and `upload` raise `ProviderError`."""
        headers = {**self._headers, "Content-Type": "application/json"} if content else self._headers
        given: Json = {"options": {"headers": headers, "params": query or {}}}
        given |= {"content": content} if content else {}
        with self._errors():
            response = await getattr(self._client, method.lower())(path, cast_to=httpx2.Response, **given)
        return dict(json.loads(response.content or b"{}"))

    async def lines(self, path: str) -> AsyncGenerator[Json, None]:
        """A file of JSON Lines. Only a line feed ends a line, since JSON's text may hold the other breaks."""
        with self._errors():
            options, line = {"headers": self._headers}, bytearray()
            response = await self._client.get(path, cast_to=httpx2.Response, options=options, stream=True)
            async with aclosing(response):
                async for piece in response.aiter_bytes():
                    *ends, rest = piece.split(b"\n")
                    for end in ends:
                        if (whole := line + end).strip():
                            yield json.loads(whole)
                        line.clear()
                    line += rest
                    _check_size(len(line))
            if line.strip():
                yield json.loads(line)

    async def upload(self, name: str, content: bytes, purpose: str) -> Json:
        with self._errors():
            file = (name, content, "application/jsonl")
            stored = await self._client.files.create(file=file, purpose=purpose, extra_headers=self._headers)
        return dict(stored.to_dict())

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
            return
        except self._sdk.APIStatusError as error:
            failure = status_failure(error.status_code, error.body, error.response.headers)
            failure = replace(failure, status=error.status_code)
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            failure = transport_failure(error)
        raise ProviderError(replace(failure, detail=redact(failure.detail, [self._client.api_key])))

    async def close(self) -> None:
        await self._client.close()

    async def _post(self, path: str, body: Json, headers: Mapping[str, str]) -> httpx2.Response:
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        try:
            content = text.encode()
        except UnicodeEncodeError:
            content = well_formed(text).encode()
        options = {"headers": {**self._headers, **headers, "Content-Type": "application/json"}}
        response: httpx2.Response = await self._client.post(
            path, cast_to=httpx2.Response, content=content, options=options, stream=True
        )
        return response


def request_body(wire: Wire, attempt: Attempt) -> Json:
    fields = merge(attempt.fields | sampling_fields(attempt), trait_fields(attempt))
    return wire.render(attempt) | fields | wire.stream_fields


def unstreamed_body(attempt: Attempt) -> Json:
    assert attempt.model.endpoint is not None
    wire = replace(WIRES[attempt.model.endpoint.api], stream_fields={})
    return accepted(request_body(wire, attempt), attempt.model.traits)


def whole_reply(body: Json, model: Model) -> Reply | Failure:
    assert model.endpoint is not None
    reader = WIRES[model.endpoint.api].reader(model)
    try:
        reader.feed_whole(body)
        return outcome_of(reader)
    except _NOT_THE_PROTOCOL as error:
        return _off_protocol(error)


def outcome_of(reader: ReplyReader) -> Reply | Failure:
    """The outcome of a stream that has ended."""
    if reader.error:
        return stream_failure(reader.error, reader.bill(), reader.model.traits)
    if (reply := reader.reply()) is None:
        return Failure("malformed", "the reply broke off before its end", True, reader.bill())
    return was_cut(reply.bill, reader.model) or _well_formed(reply)


async def read_reply(
    response: httpx2.Response, reader: ReplyReader, on_progress: OnProgress, *sdk_errors: type[Exception]
) -> Reply | Failure:
    """Read a 200 to its end. Whatever goes wrong from here on may have been billed."""
    # Anthropic's SDK puts errors of its own even on a raw stream.
    broken: tuple[type[Exception], ...] = (httpx2.HTTPError, *sdk_errors)
    try:
        try:
            await _feed(response, reader, on_progress)
        except broken as error:
            if reader.bill() is None and not reader.error:
                return _well_formed(reply) if (reply := reader.reply()) else transport_failure(error)
        return outcome_of(reader)
    except _NOT_THE_PROTOCOL as error:
        return _off_protocol(error)


def _off_protocol(error: Exception) -> Failure:
    return Failure("malformed", f"the reply does not follow the protocol: {error!r:.200}", maybe_billed=True)


async def _feed(response: httpx2.Response, reader: ReplyReader, on_progress: OnProgress) -> None:
    if "text/event-stream" not in response.headers.get("content-type", ""):
        # Some servers answer a request for a stream with a whole body, an error above all.
        body = bytearray()
        async for piece in response.aiter_bytes():
            body += piece
            _check_size(len(body))
        reader.feed_whole(json.loads(body))
        return
    async for event in httpx2.EventSource(response, MAX_REPLY_BYTES):
        _check_size(response.num_bytes_downloaded)
        if (data := event.data.strip()) == "[DONE]":
            reader.end()
        elif data and (text := reader.feed(json.loads(data))):
            on_progress(TextDelta(well_formed(text)))


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_REPLY_BYTES:
        raise ValueError(f"it is over {MAX_REPLY_BYTES:,} bytes")


def _well_formed(reply: Reply) -> Reply:
    message = reply.message
    calls = tuple(
        ToolCall(*map(well_formed, (call.id, call.name, call.arguments))) for call in message.tool_calls
    )
    native = tuple(json.loads(well_formed(json.dumps(message.native, ensure_ascii=False))))
    return replace(
        reply, message=replace(message, text=well_formed(message.text), tool_calls=calls, native=native)
    )


def _sdk_client(endpoint: Endpoint) -> tuple[Any, Any]:
    """The SDK's module and a client. Each takes seconds to import, so only one that is used is."""
    from tuppence.providers.transport import KEEPALIVE_S, Transport

    connect_s = min(CONNECT_TIMEOUT_S, endpoint.timeout_s)
    options: Json = {
        "base_url": endpoint.base_url,
        # With no key the SDKs would look for one in the environment, and send it to the wrong server.
        "api_key": endpoint.api_key or "none",
        "max_retries": 0,
        "timeout": httpx2.Timeout(endpoint.timeout_s, connect=connect_s),
    }
    url = urlsplit(endpoint.base_url)
    if proxy_for(endpoint.base_url):
        limits = httpx2.Limits(
            max_connections=None, max_keepalive_connections=100, keepalive_expiry=KEEPALIVE_S
        )
        http = httpx2.AsyncClient(limits=limits, **client_options(endpoint.base_url))
    else:
        transport = Transport(url.scheme == "https", endpoint.timeout_s, connect_s)
        http = httpx2.AsyncClient(transport=transport, trust_env=False)
    if endpoint.api == "anthropic":
        import anthropic

        return anthropic, anthropic.AsyncAnthropic(**options, http_client=http, open_telemetry=False)
    import openai

    return openai, openai.AsyncOpenAI(**options, http_client=http)


def _header_overrides(endpoint: Endpoint, sdk: Any, client: Any) -> Json:
    """The SDKs take account ids and extra headers from the environment. They go only where that maker's key goes."""
    if endpoint.api_key_env == f"{sdk.__name__.upper()}_API_KEY":
        return {}
    others = {name for name in client.default_headers if not name.lower().startswith(PLAIN_HEADERS)}
    # Ours comes last, so that omitting another spelling of it does not take it out.
    return dict.fromkeys(others - {"Authorization"}, sdk.omit) | {"Authorization": f"Bearer {client.api_key}"}
