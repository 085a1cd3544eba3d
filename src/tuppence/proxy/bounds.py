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
from tuppence.proxy.request import LIMIT_FIELDS, ProxyRequest, blocks_in, digest, is_file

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
        share_picousd = FAIR_SHARE * day_nanousd(request, config) * PICO_PER_NANO
        wanted = min(wanted, max(usual, int(share_picousd / float(rate))))
    return bounds.Output(wanted, 0, least_tokens, wanted)


def day_nanousd(request: ProxyRequest, config: Config) -> int:
    """The lower of the day's cap and the key's."""
    day = config.budget.daily_usd
    return to_nanousd(min(day, request.key.daily_usd) if request.key else day)


def size_of(request: ProxyRequest, model: Model, counted: Counted | None) -> bounds.Size:
    """By bytes, or by the provider's count of the request that this one extends and the bytes of the rest."""
    if counted:
        added = _items_size(request.items[counted.messages :], request, model)
        return bounds.Size(counted.tokens + added.bound, counted.tokens + added.estimate)
    traits, tools = model.traits, request.tools
    items, rest = _items_size(request.items, request, model), _bytes(_without_history(request))
    allowance = traits.allowance_tokens + traits.tool_allowance_tokens * bool(tools)
    allowance += BUILT_IN_TOOL_TOKENS * sum(tool.get("type") not in (None, *_OWN_TOOLS) for tool in tools)
    return bounds.Size(items.bound + rest + allowance, items.estimate + rest // bounds.BYTES_PER_TOKEN)


def extends(request: ProxyRequest, counted: Counted) -> bool:
    return counted.digest == prefix_digest(request, counted.messages)


def new_files(request: ProxyRequest, counted: Counted | None) -> list[str]:
    """The type of each file that `size_of` leaves out."""
    blocks = blocks_in(request.items[counted.messages :]) if counted else request.blocks
    return [block["type"] for block in blocks if is_file(block)]


def prefix_digest(request: ProxyRequest, messages: int) -> str:
    return digest([_without_history(request), request.items[:messages]])


def has_images(request: ProxyRequest) -> bool:
    return any(block.get("type") in _IMAGES for block in blocks_in(request.items))


def _without_history(request: ProxyRequest) -> Json:
    """All but the history, and the fields that do not reach the model."""
    return {
        k: v
        for k, v in request.body.items()
        if k not in (request.history_field, "stream", "metadata", "client_metadata", *LIMIT_FIELDS)
    }


def _items_size(items: Sequence[Json], request: ProxyRequest, model: Model) -> bounds.Size:
    blocks = [*blocks_in([*items])]
    media = [
        block for block in blocks if block.get("type") in (*_IMAGES, "file", "input_file", "input_audio")
    ]
    media += (b for b in blocks if b.get("type") == "document" and b["source"]["type"] == "base64")
    text = _bytes(items) - sum(
        _bytes(block[name]) for block in media for name in MEDIA_FIELDS if name in block
    )
    # Each reference to a deferred tool stands for its whole definition.
    references = [block.get("tool") or block for block in blocks]
    if names := [
        each.get("tool_name") or each.get("name")
        for each in references
        if each.get("type") == "tool_reference"
    ]:
        sizes = {tool.get("name"): _bytes(tool) for tool in request.tools}
        text += sum(sizes.get(name, 0) for name in names)
    images = sum(block["type"] in _IMAGES for block in media) * model.traits.image_tokens
    return bounds.Size(text + bounds.FRAMING_TOKENS * len(items) + images, text // bounds.BYTES_PER_TOKEN)


def _bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())
