"""The size of a caller's request, and the output limit that it gets."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.conversations import Counted
from tuppence.core.messages import Json
from tuppence.core.money import to_nanousd
from tuppence.core.prices import PICO_PER_NANO
from tuppence.gateway import bounds
from tuppence.proxy.allow_list import ALLOWED
from tuppence.proxy.request import LIMIT_FIELDS, ProxyRequest, blocks_in, digest

BUILT_IN_TOOL_TOKENS = 5000
"""For the schema and instructions that a provider supplies for a tool of its own design."""
MEDIA_FIELDS = ("source", "image_url", "file", "file_data", "input_audio")
FAIR_SHARE = 0.06
"""The share of the day's cap, or the key's, for one reply. Clients ask for the highest limit and use little.

If such a reply breaks off, its retries still leave what is presumed under a tenth of the day.
"""

_IMAGES, _OWN_TOOLS = ALLOWED["blocks"]["images"], ALLOWED["tools"]["known"]


def output_of(request: ProxyRequest, model: Model, least_tokens: int, config: Config) -> bounds.Output:
    usual = config.proxy.output_tokens
    wanted = usual if request.output_tokens is None else request.output_tokens
    if rate := model.price.dearest(0, datetime.now(UTC)).output * request.choices * model.traits.hold_factor:
        day = min(config.budget.daily_usd, request.key.daily_usd if request.key else config.budget.daily_usd)
        wanted = min(wanted, max(usual, int(FAIR_SHARE * to_nanousd(day) * PICO_PER_NANO / float(rate))))
    return bounds.Output(wanted, 0, least_tokens, wanted)


def size_of(request: ProxyRequest, model: Model, counted: Counted | None) -> bounds.Size:
    """By bytes, or by the provider's count of the request that this one extends and the bytes of the rest."""
    if counted and counted.digest == prefix_digest(request, counted.messages):
        added = _items_size(request.items[counted.messages :], model)
        return bounds.Size(counted.tokens + added.bound, counted.tokens + added.estimate)
    traits, tools = model.traits, request.body.get("tools") or ()
    items, rest = _items_size(request.items, model), _bytes(_without_history(request))
    allowance = traits.allowance_tokens + traits.tool_allowance_tokens * bool(tools)
    allowance += BUILT_IN_TOOL_TOKENS * sum(tool.get("type") not in (None, *_OWN_TOOLS) for tool in tools)
    return bounds.Size(items.bound + rest + allowance, items.estimate + rest // bounds.BYTES_PER_TOKEN)


def prefix_digest(request: ProxyRequest, messages: int) -> str:
    return digest([_without_history(request), request.items[:messages]])


def has_images(request: ProxyRequest) -> bool:
    return any(block.get("type") in _IMAGES for block in blocks_in(request.items))


def _without_history(request: ProxyRequest) -> Json:
    """All but the history, and the fields that do not reach the model."""
    return {
        k: v
        for k, v in request.body.items()
        if k not in (request.history_field, "stream", "metadata", *LIMIT_FIELDS)
    }


def _items_size(items: Sequence[Json], model: Model) -> bounds.Size:
    blocks = [*blocks_in([*items])]
    media = [
        block for block in blocks if block.get("type") in (*_IMAGES, "file", "input_file", "input_audio")
    ]
    media += (b for b in blocks if b.get("type") == "document" and b["source"]["type"] == "base64")
    text = _bytes(items) - sum(
        _bytes(block[name]) for block in media for name in MEDIA_FIELDS if name in block
    )
    images = sum(block["type"] in _IMAGES for block in media) * model.traits.image_tokens
    return bounds.Size(text + bounds.FRAMING_TOKENS * len(items) + images, text // bounds.BYTES_PER_TOKEN)


def _bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())
