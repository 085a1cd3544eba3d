"""OpenAI's embeddings."""

import base64
import random
import struct
from typing import Any

from .answer import Answer
from .billing import text_of_tokens
from .cache import Plan
from .openai_common import OpenAIWire
from .prompt import Block, Json, RejectedError, compact, optional
from .replies import Status, StreamError
from .request import Request
from .wire import Rendered

DIMENSIONS = 8


class OpenAIEmbeddings(OpenAIWire):
    api = "openai-embeddings"
    path = "/v1/embeddings"
    count_path: str | None = None
    messages_field = "input"
    limit_fields: tuple[str, ...] = ()
    end_of_stream = b""

    def parse(self, body: Json) -> list[Block]:
        given = body.get("input")
        inputs: list[Any] = given if isinstance(given, list) and not _is_tokens(given) else [given]
        if not all(each and (isinstance(each, str) or _is_tokens(each)) for each in inputs):
            raise RejectedError("input: expected texts or lists of tokens, none of them empty")
        return [
            Block("user", "text", each if isinstance(each, str) else text_of_tokens(len(each)), {"is": each})
            for each in inputs
        ]

    def check_prompt(self, request: Request) -> None:
        if unknown := request.body.keys() - {"model", "input", "dimensions", "encoding_format", "user"}:
            raise RejectedError(f"Unrecognized request argument supplied: {min(unknown)}")

    def check_settings(self, request: Request) -> None:
        if optional(request.body, "encoding_format", str) not in (None, "float", "base64"):
            raise RejectedError("encoding_format: expected float or base64")

    def cache_plan(self, request: Request, min_marked_tokens: int) -> Plan:
        return Plan()

    def render(self, request: Request, answer: Answer, now: int) -> Rendered:
        data = [
            {"object": "embedding", "index": index, "embedding": _vector(block, request.body)}
            for index, block in enumerate(request.blocks)
        ]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), answer.tokens.prompt)
        return Rendered({"object": "list", "data": data, "model": request.model, "usage": usage}, [], [])

    def failure_events(self, error: StreamError, sent: list[Json]) -> list[Json]:
        return [self.error_body(Status(500, error.type, error.message))]

    def failure_response(self, error: StreamError, rendered: Rendered) -> tuple[int, Json]:
        return 200, self.error_body(Status(500, error.type, error.message))


def _is_tokens(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(token, int) for token in value)


def _vector(block: Block, body: Json) -> list[float] | str:
    """The same for the same input, and exact in 32 bits."""
    numbers = random.Random(compact(block.data))
    vector = [
        numbers.randint(-256, 256) / 256 for _ in range(optional(body, "dimensions", int) or DIMENSIONS)
    ]
    if body.get("encoding_format") == "base64":
        return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
    return vector
