"""The routes of the compatible endpoints: Chat Completions, Responses, Messages, embeddings and models."""

import json
from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from tuppence.config.values import Api
from tuppence.core.keys import Key
from tuppence.core.messages import Json
from tuppence.proxy.embeddings import read_embedding
from tuppence.proxy.errors import Refusal
from tuppence.proxy.payer import Output, WholeReply
from tuppence.proxy.request import PATHS, ProxyRequest, read_request
from tuppence.serve.api.backend import Backend, Caller, Service

PASSED_HEADERS = ("anthropic-version", "anthropic-beta")
_SCHEMA = {"type": "object", "required": ["model"], "properties": {"model": {"type": "string"}}}
_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": _SCHEMA}}}}

v1 = APIRouter()


@v1.post("/chat/completions", openapi_extra=_BODY)
async def chat_completions(request: Request, service: Service, key: Caller) -> Response:
    """OpenAI's Chat Completions. The model may be `auto` or a tier's name."""
    return await _answer("openai-chat", request, service, key)


@v1.post("/responses", openapi_extra=_BODY)
async def responses(request: Request, service: Service, key: Caller) -> Response:
    """OpenAI's Responses, with the history sent whole."""
    return await _answer("openai-responses", request, service, key)


@v1.post("/messages", openapi_extra=_BODY)
async def messages(request: Request, service: Service, key: Caller) -> Response:
    """Anthropic's Messages."""
    return await _answer("anthropic", request, service, key)


@v1.post("/messages/count_tokens", openapi_extra=_BODY)
async def count_tokens(request: Request, service: Service, key: Caller) -> Json:
    """It spends nothing."""
    return await service.proxy.count_tokens(await _read("anthropic", request, key))


@v1.post("/embeddings", openapi_extra=_BODY)
async def embeddings(request: Request, service: Service, key: Caller) -> Response:
    """OpenAI's embeddings, of texts or lists of tokens."""
    output = await anext(
        service.proxy.answer(read_embedding(await request.body(), key), request.is_disconnected)
    )
    if isinstance(output, Refusal):
        raise output
    assert isinstance(output, WholeReply)
    return _whole(output)


@v1.get("/models")
async def list_models(service: Service, key: Caller) -> Json:
    """In a shape that both makers' SDKs read."""
    names = service.proxy.catalogue.names(key)
    page = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    return {"object": "list", "data": [*map(_described, names)], **page}


@v1.get("/models/{name:path}")
async def get_model(service: Service, key: Caller, name: str) -> Json:
    if name not in service.proxy.catalogue.names(key):
        raise Refusal(404, "model_not_found", "there is no such model")
    return _described(name)


def refusal_response(refusal: Refusal, path: str) -> Response:
    return Response(json.dumps(refusal.body(path)), refusal.status, refusal.headers, "application/json")


async def _read(api: Api, request: Request, key: Key | None) -> ProxyRequest:
    given = {name: request.headers.get(name, "") for name in PASSED_HEADERS if api == "anthropic"}
    headers = {
        name: value for name, value in given.items() if value and value.isascii() and value.isprintable()
    }
    return read_request(api, await request.body(), key, headers)


async def _answer(api: Api, request: Request, service: Backend, key: Key | None) -> Response:
    outputs = service.proxy.answer(await _read(api, request, key), request.is_disconnected)
    first = await anext(outputs)
    if isinstance(first, Refusal):
        raise first
    if isinstance(first, WholeReply):
        return _whole(first)
    frames = _frames(api, first, outputs)
    return StreamingResponse(frames, media_type="text/event-stream", headers={"Cache-Control": "no-store"})


def _whole(reply: WholeReply) -> Response:
    account = reply.body["tuppence"]
    headers = {
        f"x-tuppence-{name.replace('_', '-')}": account[name] for name in ("cost_usd", "left_usd", "task_id")
    }
    return Response(json.dumps(reply.body), headers=headers, media_type="application/json")


async def _frames(api: Api, first: Json, rest: AsyncIterator[Output]) -> AsyncIterator[str]:
    yield _frame(api, first)
    async for output in rest:
        if isinstance(output, Refusal):
            body = output.body(PATHS[api])
            # Responses has the error's fields at the top, and its SDK raises only if they are under `error` too.
            yield _frame(api, body["error"] | body | {"type": "error"} if api == "openai-responses" else body)
            return
        yield _frame(api, output.body if isinstance(output, WholeReply) else output)
    if api == "openai-chat":
        yield "data: [DONE]\n\n"


def _frame(api: Api, event: Json) -> str:
    name = "" if api == "openai-chat" else f"event: {' '.join(str(event.get('type')).split())}\n"
    return f"{name}data: {json.dumps(event)}\n\n"


def _described(name: str) -> Json:
    openai = {"id": name, "object": "model", "created": 0, "owned_by": "tuppence"}
    return openai | {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
