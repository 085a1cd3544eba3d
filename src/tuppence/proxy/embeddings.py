"""OpenAI's embeddings under the cap. A caller's requests to one model in a day are one task, which keeps no text."""

import base64
import struct
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar

from tuppence.config.loader import merge
from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Failure, Meter, OnProgress, Prompt, Reply
from tuppence.core.conversations import Proxied
from tuppence.core.holds import Granted
from tuppence.core.journal import events as ev
from tuppence.core.keys import Key
from tuppence.core.messages import Json
from tuppence.gateway import bounds
from tuppence.gateway.model_calls import Bound
from tuppence.gateway.spend import Overridden
from tuppence.gateway.surcharges import Surcharges
from tuppence.providers.base import Attempt
from tuppence.providers.client import HttpProvider
from tuppence.providers.fields import filled
from tuppence.providers.usage import openai_bill
from tuppence.proxy.allow_list import price_of, unknown_fields
from tuppence.proxy.errors import bad_request
from tuppence.proxy.models import ModelCatalogue
from tuppence.proxy.payer import Output, ProxyPayer, ProxyPeers, UnlessCallerLeft, WholeReply
from tuppence.proxy.plain_reader import PlainReader
from tuppence.proxy.refusals import paused
from tuppence.proxy.request import digest, read_body
from tuppence.store import named_values

MAX_INPUTS = 2048
MAX_FLOAT_INPUTS = 512
"""More are fetched in base64, since as text their numbers could pass the limit on a reply's size."""
FRAMING_TOKENS = 16
"""For the marks and the instruction that a model may put around each input."""
PATH = "/embeddings"


@dataclass(frozen=True, slots=True)
class EmbeddingRequest:
    api: ClassVar[str] = "openai-embeddings"
    body: Json
    lengths: list[int]
    """Of each input: a text's UTF-8 size, which bounds its tokens, or the length of a list of tokens."""
    key: Key | None


def read_embedding(raw: bytes, key: Key | None) -> EmbeddingRequest:
    body = read_body(raw)
    given = body.get("input")
    inputs = given if isinstance(given, list) and not _is_tokens(given) else [given]
    if not all(isinstance(each, str) or _is_tokens(each) for each in inputs) or not inputs:
        raise bad_request("input: should be a text, a list of tokens, or a list of either")
    if len(inputs) > MAX_INPUTS:
        raise bad_request(f"input: has {len(inputs):,} items, and the limit is {MAX_INPUTS:,}")
    lengths = [len(each.encode() if isinstance(each, str) else each or ()) for each in inputs]
    return EmbeddingRequest(body, lengths, key)


class Embedding:
    def __init__(
        self,
        request: EmbeddingRequest,
        catalogue: ModelCatalogue,
        peers: ProxyPeers,
        emit: Callable[[Output], None],
        is_gone: Callable[[], Awaitable[bool]],
    ) -> None:
        self.abandoned = False
        self._request, self._catalogue, self._peers = request, catalogue, peers
        self._emit, self._has_left = emit, is_gone

    async def run(self) -> None:
        request, key = self._request, self._request.key
        model = self._catalogue.find(request.body["model"], "openai-chat", key)
        if model.endpoint is None or model.endpoint.api == "anthropic":
            raise bad_request(f"model: {model.name} has no embeddings; name such a model of another provider")
        bound, sender = (
            self._bound(model),
            _Sender(request, model, await self._peers.provider(model.endpoint)),
        )
        proxied = Proxied(f"Embeddings by {model.name}", key.id if key else None)
        task_id = digest([proxied.opening, proxied.key_id, str(datetime.now(UTC).date())])[:12]
        payer = ProxyPayer(task_id, proxied, self._catalogue.settings, self._peers.ledger)
        payer.health_cache = self._peers.health_cache
        await payer.health_cache.start()
        try:
            await self._call(payer, bound, sender)
        except BaseException as error:
            await payer.end_with(error, is_known=False)
            raise
        payer.record(ev.Ended("done"))
        account = payer.account(model, (await payer.commit()).left_nanousd)
        self._emit(WholeReply(sender.reply_body() | {"tuppence": account}))

    def _bound(self, model: Model) -> Bound:
        request, prices = self._request, self._catalogue.settings.config.proxy.worst_case_usd
        unknown = () if model.price.is_free else unknown_fields(request.body, request.api, prices)
        length = sum(request.lengths)
        size = bounds.Size(length + FRAMING_TOKENS * len(request.lengths), length // bounds.BYTES_PER_TOKEN)
        surcharges = Surcharges(extra_nanousd=price_of(unknown, prices))
        return Bound("embedding", model, size, bounds.Output(0, 0, 0, 0), surcharges)

    async def _call(self, payer: ProxyPayer, bound: Bound, sender: "_Sender") -> None:
        while True:
            payer.overrides = overrides = named_values.overrides(self._peers.db, time.time())
            if overrides.paused:
                raise paused()
            if overrides.tier == "local" and not self._catalogue.settings.is_local(bound.model):
                raise bad_request(
                    f"model: the operator has forced the local tier, and {bound.model.name} is not in it"
                )
            with suppress(Overridden):
                outcome = await payer.call(bound, UnlessCallerLeft(sender, self._is_gone), sender)
                if isinstance(outcome, Reply):
                    return
                raise payer.refusal(outcome, bound.model, sender.reader.error)

    async def _is_gone(self) -> bool:
        return self.abandoned or await self._has_left()


class _Reader(PlainReader):
    def bill(self) -> Bill | None:
        """There is no output, so a total that stands alone is the input."""
        usage = self.body.get("usage") or {}
        tokens = max(usage.get("prompt_tokens") or 0, usage.get("total_tokens") or 0)
        return openai_bill(usage | {"prompt_tokens": tokens, "output": 0}, "prompt_tokens", "output", None)

    def reply(self) -> Reply | None:
        return super().reply() if isinstance(self.body.get("data"), list) else None


class _Sender:
    """Sends the caller's request, and as a provider the gateway's probes."""

    def __init__(self, request: EmbeddingRequest, model: Model, provider: HttpProvider) -> None:
        self._request, self._model, self._provider = request, model, provider
        wants_floats = request.body.get("encoding_format") in (None, "float")
        self._unpacks = wants_floats and len(request.lengths) > MAX_FLOAT_INPUTS
        self.reader = _Reader(model)

    async def count(self) -> int | None:
        return None

    async def count_tokens(self, attempt: Attempt) -> int | None:
        return None

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        body = self._request.body | ({"encoding_format": "base64"} if self._unpacks else {})
        return await self._post(
            body, self.reader, Attempt(self._model, Prompt("", ()), size.bound, 0, meter=meter)
        )

    async def complete(self, attempt: Attempt, on_progress: OnProgress) -> Reply | Failure:
        return await self._post({"input": attempt.prompt.system}, _Reader(self._model), attempt)

    def reply_body(self) -> Json:
        body = self.reader.body
        return body | {"data": [*map(_unpacked, body["data"])]} if self._unpacks else body

    async def _post(self, body: Json, reader: _Reader, attempt: Attempt) -> Reply | Failure:
        # Of the fields that the traits add, only a router's highest price applies here.
        ours = filled(
            {name: value for name, value in self._model.traits.body.items() if name == "provider"}, attempt
        )
        body = merge(body, ours) | {"model": self._model.id}
        return await self._provider.send(body, reader, lambda _: None, {}, attempt.meter, PATH)


def _is_tokens(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(token) is int for token in value)


def _unpacked(item: Json) -> Json:
    if not isinstance(item.get("embedding"), str):
        return item
    packed = base64.b64decode(item["embedding"])
    return item | {"embedding": struct.unpack(f"<{len(packed) // 4}f", packed)}
