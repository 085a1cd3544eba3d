"""The simulated provider: accepts or rejects each request, asks the script, and keeps the bill."""

import asyncio
import inspect
import json
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from types import TracebackType
from typing import Self

from aiohttp import web

from .answer import Answer, generate, with_searches
from .anthropic_batches import AnthropicBatches
from .anthropic_messages import AnthropicMessages
from .billing import SEARCH_USD, Price
from .cache import Cache, Plan
from .delivery import Delivery
from .jobs import Jobs
from .openai_batches import OpenAIBatches
from .openai_chat import OpenAIChat
from .openai_embeddings import OpenAIEmbeddings
from .openai_responses import OpenAIResponses
from .prompt import Json, RejectedError, optional, required
from .replies import DEFAULT_SAY, Hang, Reply, Respond, Say, Status, StreamError
from .request import Request
from .server import Server
from .wire import Wire

_ALL_WIRES: tuple[Wire, ...] = (AnthropicMessages(), OpenAIResponses(), OpenAIChat())
WIRES = {wire.api: wire for wire in _ALL_WIRES}
DEFAULT_PRICE = Price(input=3, output=15, cache_read="0.30", cache_write="3.75")
MAX_REQUEST_BYTES = 32 * 2**20
MODEL_CONTEXT_TOKENS = 200_000
MODEL_OUTPUT_TOKENS = 4096


class SimulatedProvider:
    """A loopback server for the Anthropic Messages, OpenAI Responses and OpenAI Chat protocols.

    `respond` runs on the server's own event loop, so it must not block; it may be async. If it raises,
    the client gets a 500, and the exception is raised again on leaving the `with` block.
    `slow` has its batches and background responses, with their timing and faults.
    Every option but `clock` and `port` is an attribute that may be changed while the server runs.
    """

    def __init__(
        self,
        respond: Respond | Reply = DEFAULT_SAY,
        *,
        price: Price | Mapping[str, Price] = DEFAULT_PRICE,
        clock: Callable[[], float] = time.time,
        api_key: str | None = None,
        context_tokens: int | None = None,
        caching: bool = True,
        min_cache_tokens: int = 512,
        ignores: Collection[str] = (),
        port: int = 0,
    ) -> None:
        self.respond = respond
        self.price = price
        self.api_key = api_key
        self.context_tokens = context_tokens
        self.caching = caching
        self.min_cache_tokens = min_cache_tokens
        self.ignores = ignores
        self.in_flight = 0
        self._clock = clock
        self._port = port
        self._server: Server | None = None
        self._script_error: Exception | None = None
        self.slow = Jobs(self._run_later, clock, lambda: self.api_key)
        self._openai = OpenAIBatches(self.slow, {wire.path: wire for wire in _ALL_WIRES[1:]})
        self.reset()

    def reset(self) -> None:
        """Clear the bill, the log and the cache."""
        self.requests: list[Request] = []
        self.count_requests: list[Request] = []
        self.peak_in_flight = 0
        self._cache = Cache(self._clock)

    @property
    def bill_usd(self) -> Decimal:
        return sum((request.cost_usd for request in self.requests), Decimal(0))

    def base_url(self, api: str) -> str:
        """The address to give that protocol's SDK."""
        if api not in WIRES:
            raise ValueError(f"unknown api {api!r}; use one of {', '.join(WIRES)}")
        if self._server is None:
            raise RuntimeError("the simulated provider is not running; use it in a `with` block")
        return self._server.url + WIRES[api].base_path

    def config(self, api: str = "openai-chat", model: str = "small", tier: str = "budget") -> Json:
        """Tuppence configuration with one model, served here. Its key is read from `SIM_KEY`."""
        price = self._price_of(model)
        if price is None:
            raise ValueError(f"the simulated provider has no price for model {model!r}")
        rates = ("input", "output", "cache_read", "cache_write")
        provider = {"api": api, "base_url": self.base_url(api), "api_key_env": "SIM_KEY"}
        batch = {"api": "anthropic-batch" if api == "anthropic" else "openai-batch"}
        return {
            "providers": {"sim": {**provider, "traits": {"slow_routes": {"batch": batch}}}},
            "models": {
                model: {
                    "provider": "sim",
                    "id": model,
                    "context_tokens": self.context_tokens or MODEL_CONTEXT_TOKENS,
                    "max_output_tokens": MODEL_OUTPUT_TOKENS,
                    "usd_per_mtok": {rate: float(getattr(price, rate)) for rate in rates},
                }
            },
            "tiers": {tier: [model]},
        }

    def __enter__(self) -> Self:
        if self._server is not None:
            raise RuntimeError("the simulated provider is already running")
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        for wire in (*WIRES.values(), OpenAIEmbeddings()):
            app.router.add_post(wire.path, partial(self._generate, wire))
            if wire.count_path:
                app.router.add_post(wire.count_path, partial(self._count, wire))
        app.router.add_routes(
            [*AnthropicBatches(self.slow, WIRES["anthropic"]).routes(), *self._openai.routes()]
        )
        self._server = Server(app, self._port)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._server is not None:
            self._server.stop()
        script_error, self._script_error, self._server = self._script_error, None, None
        if script_error is not None:
            raise script_error

    async def _count(self, wire: Wire, http: web.Request) -> web.StreamResponse:
        raw = await http.read()
        request = Request(wire.api, http.headers)
        delivery = Delivery(http, wire, request)
        try:
            self._admit(wire, request, raw)
            if wire.api == "anthropic" and request.search_limit != 0:
                raise RejectedError("Server tools are not supported in the count_tokens endpoint")
        except RejectedError as error:
            return _reject(delivery, error)
        finally:
            self.count_requests.append(request)
        return delivery.json(200, wire.count_body(request.prompt_tokens))

    async def _generate(self, wire: Wire, http: web.Request) -> web.StreamResponse:
        raw = await http.read()
        if wire.api == "openai-responses" and _is_background(raw):
            return await self._openai.background(http)
        request = Request(wire.api, http.headers, at=self._clock())
        delivery = Delivery(http, wire, request)
        try:
            price = self._admit(wire, request, raw)
            self._admit_generation(wire, request)
            plan = wire.cache_plan(request, self.min_cache_tokens)
        except RejectedError as error:
            return _reject(delivery, error)
        finally:
            self.requests.append(request)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            reply = await self._ask(request)
            return await self._carry_out(reply, delivery, price, plan if self.caching else Plan())
        except ConnectionError:
            # The client left while the response was being written, which changes nothing on the bill.
            return web.Response()
        except Exception as error:
            self._script_error = self._script_error or error
            return delivery.error(Status(500, message=f"the simulated provider's script failed: {error!r}"))
        finally:
            self.in_flight -= 1

    async def _run_later(
        self, wire: Wire, body: Json, headers: Mapping[str, str], route: str, factor: Decimal
    ) -> tuple[int, Json]:
        """One request of a job. It finds nothing in the cache, and any fault is an error that is not billed."""
        self.requests.append(request := Request(wire.api, headers, route=route, at=self._clock()))
        try:
            price = self._admit(wire, request, json.dumps(body).encode())
            self._admit_generation(wire, request)
            if request.streamed:
                raise RejectedError("stream: a request of a batch cannot be streamed")
            plan = wire.cache_plan(request, self.min_cache_tokens)
            reply = await self._ask(request)
        except RejectedError as error:
            request.rejected = str(error)
            reply = Status(error.status, message=str(error), error_code=error.error_code)
        except Exception as error:
            self._script_error, reply = self._script_error or error, Status(500)
        if not isinstance(reply, str | Say):
            failure = reply if isinstance(reply, Status) else Status(500)
            request.status = failure.code
            return failure.code, wire.error_body(failure)
        prompt, _ = Cache(self._clock).read(request, plan if self.caching else Plan())
        answer = generate(_said(reply, request), prompt, request.max_output_tokens)
        _charge(request, answer, price)
        request.status = 200
        if answer.reported_cost_usd is None:
            request.cost_usd *= factor
        return 200, wire.render(request, answer, int(self._clock())).body

    def _admit(self, wire: Wire, request: Request, raw: bytes) -> Price:
        """Fill in `request` from its body, or raise `RejectedError`."""
        if self.api_key is not None and wire.key(request.headers) != self.api_key:
            raise RejectedError("invalid API key", 401)
        try:
            body = json.loads(raw)
            # Half of a surrogate pair gets through the parser as an escape, but is not text.
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
        except ValueError as error:
            raise RejectedError(f"the request body is not valid JSON: {error}") from None
        if not isinstance(body, dict):
            raise RejectedError("the request body must be a JSON object")
        request.body = body
        request.model = required(body, "model", str)
        price = self._price_of(request.model)
        if price is None:
            raise RejectedError(f"model: {request.model} does not exist", 404)
        request.blocks = wire.parse(body)
        if not request.blocks or not body.get(wire.messages_field):
            raise RejectedError("at least one message is required")
        wire.check_prompt(request)
        return price

    def _admit_generation(self, wire: Wire, request: Request) -> None:
        wire.check_settings(request)
        limits = [optional(request.body, name, int) for name in wire.limit_fields if name not in self.ignores]
        unlimited = None if wire.limit_fields else 0  # Embeddings have no output.
        request.max_output_tokens = min((limit for limit in limits if limit is not None), default=unlimited)
        if self.context_tokens is not None and request.prompt_tokens > self.context_tokens:
            status = wire.too_long(request.prompt_tokens, self.context_tokens)
            raise RejectedError(status.message, status.code, status.error_code)

    def _price_of(self, model: str) -> Price | None:
        return self.price if isinstance(self.price, Price) else self.price.get(model)

    async def _ask(self, request: Request) -> Reply:
        pending = self.respond(request) if callable(self.respond) else self.respond
        reply = await pending if inspect.isawaitable(pending) else pending
        if not isinstance(reply, Reply):
            raise TypeError(f"respond must return text, a Say or a fault, not {reply!r}")
        return reply

    async def _carry_out(
        self, reply: Reply, delivery: Delivery, price: Price, plan: Plan
    ) -> web.StreamResponse:
        request, cache = delivery.request, self._cache
        if isinstance(reply, str):
            reply = Say(reply)
        say = _said(reply, request)
        billed = reply.billed if isinstance(reply, Status | Hang | StreamError) else True
        prompt, entries = cache.read(request, plan if billed else Plan())
        answer = generate(say, prompt, request.max_output_tokens)
        answer = with_searches(answer, [*say.searches][: request.search_limit])
        if billed:
            _charge(request, answer, price)
        if isinstance(reply, Status):
            return delivery.error(replace(reply, message=reply.message or f"Simulated error {reply.code}."))
        if isinstance(reply, Hang):
            if reply.after_headers:
                cache.write(entries)
            return await delivery.hang(reply)
        await asyncio.sleep(say.delay_s)
        cache.write(entries)
        return await delivery.answer(
            reply, delivery.wire.render(request, answer, int(self._clock())), say.gap_s
        )


def _is_background(raw: bytes) -> bool:
    with suppress(ValueError, AttributeError):
        return b'"background"' in raw and json.loads(raw).get("background") is True
    return False


def _said(reply: Reply, request: Request) -> Say:
    """What the model produced behind a reply. Where the script does not say, it is the most it could."""
    said = None if isinstance(reply, Status) else reply if isinstance(reply, str | Say) else reply.say
    if said is None:
        limit_tokens = request.max_output_tokens
        return Say(output_tokens=MODEL_OUTPUT_TOKENS if limit_tokens is None else limit_tokens)
    return Say(said) if isinstance(said, str) else said


def _charge(request: Request, answer: Answer, price: Price) -> None:
    reported_usd, fees_usd = answer.reported_cost_usd, answer.searches * SEARCH_USD
    request.cost_usd = price.cost_usd(answer.tokens) + fees_usd if reported_usd is None else reported_usd
    request.tokens = answer.tokens


def _reject(delivery: Delivery, error: RejectedError) -> web.Response:
    delivery.request.rejected = str(error)
    return delivery.error(Status(error.status, message=str(error), error_code=error.error_code))
